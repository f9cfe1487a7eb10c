"""Numbers as people and spreadsheets write them."""

import re
from decimal import Context, Decimal
from typing import override

import polars as pl

from loaders.errors import InvalidInputError
from loaders.parsing.base import (
    ColumnParser,
    keep_matching,
    parse_distinct_values,
    parse_remaining_values,
)
from loaders.parsing.batch import DTYPES
from loaders.parsing.format_inference import FormatInference, get_unanimous_format

CURRENCY_CODES = (
    "AUD|BRL|CAD|CHF|CNY|CZK|DKK|EUR|GBP|HKD|HUF|INR|JPY|KRW|MXN|NOK|NZD|PLN|SEK|SGD|USD|ZAR"
)
CURRENCY = rf"(?:[A-Z]{{0,2}}\p{{Sc}}|{CURRENCY_CODES}|kr\.?|zł|Kč|Ft|Fr\.|Rs\.?)"
CURRENCY_CODES_BY_SIGN = {"$": "USD", "US$": "USD", "€": "EUR", "£": "GBP", "₹": "INR"}
MINUS = "[-−–]"
DIGITS = r"[.,]?[0-9](?:[0-9.,'’ \xa0\u202f\u2009]*[0-9.,])?(?:[eE][-+]?[0-9]{1,3})?"
# What may surround the digits (0): one currency (C), and one way of saying "negative".
SHAPES = r"^(?:C?\+?0|\+C0|\+?0C|-C?0|C-0|-0C|C?0-|0-C|0C-|\(C?0\)|\(0C\)|C\(0\)|\(0\)C)$"
FULL_WIDTH = {chr(ord(sign) + 0xFEE0): sign for sign in "0123456789.,-+()"}
DECIMAL_PLACES = 9


class NumberParser(ColumnParser):
    def __init__(self, type_: str, decimal: str | None) -> None:
        self.type = type_
        self.type_description = "a whole number" if type_ == "int64" else "a number"
        self._inference = FormatInference(
            "decimal", {".": "a decimal point", ",": "a decimal comma"}, decimal
        )
        self.currencies: dict[str, str] = {}

    @property
    @override
    def inference(self) -> FormatInference:
        return self._inference

    @override
    def parse_values(self, text: pl.Series) -> pl.Series:
        return parse_remaining_values(
            text,
            self._parse_canonical(text),
            lambda remaining: parse_distinct_values(remaining, self._parse_localized),
        )

    def _parse_canonical(self, text: pl.Series) -> pl.Series:
        """Parse plain digits, and plain decimals once the column's mark is known."""
        dtype, inference = DTYPES[self.type], self._inference
        if self.type == "int64":
            values = text.cast(dtype, strict=False)
            has_point = (inference.fixed_format or inference.proven_format) == "."
            if not has_point or values.null_count() == text.null_count():
                return values
            inference.use_current_format()
            # pandas writes 50.0 for 50 in any column that has an empty cell.
            return text.str.strip_suffix(".0").cast(dtype, strict=False)
        for value in filter(None, text.head(20) if not inference.proven_format else []):
            if match := re.fullmatch(r"-?[0-9]+([.,])[0-9]{1,2}", value):
                inference.exclude_format("," if match[1] == "." else ".", value)
                break
        if not (inference.fixed_format or inference.proven_format):
            return keep_matching(text, "^-?[0-9]+$").cast(dtype, strict=False)
        mark = inference.use_current_format()
        plain = keep_matching(text, rf"^-?[0-9]+(?:[{mark}][0-9]{{1,{DECIMAL_PLACES}}})?$")
        if mark == ",":
            plain = plain.str.replace(",", ".", literal=True)
        return plain.cast(dtype, strict=False)

    def _parse_localized(self, text: pl.Series) -> pl.Series:
        narrow = text.str.replace_many(FULL_WIDTH)
        digits = narrow.str.extract(f"({DIGITS})")
        template = narrow.str.replace(DIGITS, "0")
        sign = parse_distinct_values(
            template, lambda templates: self._parse_signs(templates, text, template)
        )
        candidates = pl.DataFrame({"text": text, "digits": digits, "sign": sign}).select(
            "text",
            **{mark: pl.col("sign") + _normalize_digits(pl.col("digits"), mark) for mark in ".,"},
        )
        plain = self._inference.select_values(candidates)
        if self.type == "float64":
            values = plain.cast(pl.Float64, strict=False)
            return values.set(values.is_infinite().fill_null(False), None)
        if (
            long_indices := plain.str.contains(rf"[eE]|\.[0-9]{{{DECIMAL_PLACES + 1}}}").arg_true()
        ).len():
            exact = pl.Series(map(_expand_exactly, plain.gather(long_indices)), dtype=pl.String)
            plain = plain.clone().scatter(long_indices, exact)
        if self.type == "int64":
            plain = plain.str.replace(r"\.0*$", "")
        return plain.cast(DTYPES[self.type], strict=False)

    def _parse_signs(self, templates: pl.Series, text: pl.Series, template: pl.Series) -> pl.Series:
        """Return the sign of each template, such as "($0)", or null if it is not a number's."""
        shapes = (
            templates.str.replace(CURRENCY, "C").str.replace_all(r"\s", "").str.replace(MINUS, "-")
        )
        is_number = shapes.str.contains(SHAPES) & ~templates.str.replace(CURRENCY, "").str.contains(
            "C"
        )
        numbers = templates.filter(is_number)
        for number, currency in zip(numbers, numbers.str.extract(f"({CURRENCY})"), strict=True):
            if (
                currency
                and (code := CURRENCY_CODES_BY_SIGN.get(currency, currency)) not in self.currencies
            ):
                self.currencies[code] = self._inference.describe_value(
                    text.filter(template == number)[0]
                )
        sign = pl.when(shapes.str.contains("[-(]")).then(pl.lit("-")).otherwise(pl.lit(""))
        return pl.select(pl.when(is_number).then(sign)).to_series()

    @override
    def describe_error(self, value: str) -> str:
        plain = rf"\s*-?\d*[{self._inference.current_format}]?\d+([eE][-+]?\d+)?\s*"
        if self.type == "numeric" and re.fullmatch(plain, value):
            return f"does not fit in 29 digits and {DECIMAL_PLACES} decimal places"
        return super().describe_error(value)

    @override
    def resolve_format(
        self, column_name: str, inferences: list[FormatInference], separator: str | None
    ) -> bool:
        if len(self.currencies) > 1:
            both = " and ".join(list(self.currencies.values())[:2])
            raise InvalidInputError(
                f"{column_name} mixes currencies, at {both}. Convert them to one."
            )
        # With no other evidence, a bare 1.234 in a comma-separated file is a fraction, as programs
        # write it, and 1,234 items are over a thousand unless semicolons imply a decimal comma.
        ambiguity = self._inference.find_ambiguous_value()
        value = ambiguity.value if ambiguity else ""
        if "," in value:
            is_usual = self.type == "int64" and separator != ";"
        else:
            is_usual = separator in {",", None} and bool(re.fullmatch(r"[ $£]*-?[0-9.]+ *", value))
        return self._inference.resolve_format(
            column_name, [get_unanimous_format("decimal", inferences), "." if is_usual else None]
        )


def _normalize_digits(digits: pl.Expr, mark: str) -> pl.Expr:
    """Return the digits ungrouped and with a decimal point, or null if invalid under `mark`."""
    group = rf"[{',' if mark == '.' else '.'}'’ \xa0\u202f\u2009]"
    lakhs = r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if mark == "." else ""
    whole = rf"[0-9]*|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+{lakhs}"
    is_valid = digits.str.contains(rf"^(?:{whole})(?:[{mark}][0-9]*)?(?:[eE].*)?$")
    return pl.when(is_valid).then(
        digits.str.replace_all(group, "").str.replace(",", ".", literal=True)
    )


def _expand_exactly(text: str) -> str | None:
    """Return a long or scientific number in full, if it fits once any float noise is dropped.

    Noise is what a float prints past its 15 significant digits, or past a short number and a run of
    zeros or nines.
    """
    number = Decimal(text)
    digits = len(number.as_tuple().digits)
    candidates = [number.normalize(Context(prec=digits))]
    if digits in {16, 17}:
        short = number.normalize(Context(prec=12))
        candidates += [short] if len(short.as_tuple().digits) <= 7 else []
        candidates += [number.normalize(Context(prec=15))]
    fitting = (f"{n:f}" for n in candidates if int(n.as_tuple().exponent) >= -DECIMAL_PLACES)
    return next(fitting, None)
