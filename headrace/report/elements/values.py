"""Converts query results to JSON values, with no loss of the digits that are shown."""

import math
from decimal import ROUND_HALF_UP, Context, Decimal
from typing import Any

from headrace.dbt.report_meta import MeasureConfig
from loaders.errors import HeadraceError
from loaders.formatting import format_decimal, quote_value
from loaders.warehouses.records import Row

MAX_LABEL_LENGTH = 200
NULL_LABEL = "(none)"
# A JavaScript number holds this many digits exactly. A longer value is sent as text.
EXACT_DIGITS = 15
MAX_EXACT = 10**EXACT_DIGITS
EXACT_CONTEXT = Context(prec=EXACT_DIGITS)
CONTEXT = Context(prec=700, rounding=ROUND_HALF_UP)
DIVISION_CONTEXT = Context(prec=50)

type JsonNumber = int | float | str


def read_measure(row: Row, index: int = 0) -> Decimal | None:
    """The division is done here, since DuckDB divides decimals as floats."""
    numerator = _convert_to_decimal(row[f"chart_numerator_{index}"])
    if numerator is None or (key := f"chart_denominator_{index}") not in row:
        return numerator
    denominator = _convert_to_decimal(row[key])
    return DIVISION_CONTEXT.divide(numerator, denominator) if denominator else None


def _convert_to_decimal(value: object) -> Decimal | None:
    if isinstance(value, float):
        return Decimal(f"{value:.{EXACT_DIGITS}g}") if math.isfinite(value) else None
    if isinstance(value, int | Decimal):
        return Decimal(value)
    if value is not None:
        raise HeadraceError(f"its value must be a number, not {quote_value(value)}.")
    return None


def round_measure(value: Decimal | None, config: MeasureConfig) -> JsonNumber | None:
    """Round once, to the digits that `formatNumber` in format.js shows."""
    if not value:
        return None if value is None else 0
    is_percent = config.format == "percent"
    decimals = (1 if is_percent else 2) if config.decimals is None else config.decimals
    exponent = -decimals - 2 * is_percent
    if config.decimals is None and config.format != "money":
        exponent = min(exponent, value.adjusted() - 1)  # At least two significant digits.
    return encode_number(value.quantize(Decimal((0, (1,), exponent)), context=CONTEXT))


def encode_number(value: int | float | Decimal) -> JsonNumber:
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if EXACT_CONTEXT.plus(value) != value or not -MAX_EXACT < (number := float(value)) < MAX_EXACT:
        return format_decimal(Decimal(value), "")
    return int(number) if number.is_integer() else number


def truncate_text(text: str, max_length: int = MAX_LABEL_LENGTH) -> str:
    return text if len(text) <= max_length else f"{text[: max_length - 1]}…"


def format_label(value: Any, max_length: int = MAX_LABEL_LENGTH) -> str:
    match value:
        case None:
            return NULL_LABEL
        case bool():
            return str(value).lower()
        case Decimal():
            return format_decimal(value, "")
        case float():
            return f"{value:.{EXACT_DIGITS}g}"
        case bytes():
            return truncate_text(value.hex(), max_length)
    return truncate_text(str(value), max_length)
