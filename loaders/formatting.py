"""Formats values for messages."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import Any

MAX_LISTED_IDS = 10
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def escape_control_characters(text: object) -> str:
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], str(text))


def encode_json(document: object, **options: Any) -> str:
    """Timestamps, which are naive UTC, get a Z."""

    def format_date(value: date) -> str:
        return f"{value.isoformat()}Z" if isinstance(value, datetime) else value.isoformat()

    return json.dumps(document, default=format_date, **options)


def quote_value(value: object) -> str:
    text = str(value)
    return json.dumps(text if len(text) <= 60 else text[:57] + "...", ensure_ascii=False)


def format_list(
    values: Sequence[object], max_count: int, format_item: Callable[[object], str] = str
) -> str:
    text = ", ".join(map(format_item, values[:max_count]))
    return f"{text} and {len(values) - max_count:,} more" if values[max_count:] else text


def quote_values(values: Sequence[object], max_count: int = 20) -> str:
    return format_list(values, max_count, quote_value)


def format_decimal(number: Decimal, separator: str = ",") -> str:
    text = f"{number:{separator}f}"
    return text.rstrip("0").removesuffix(".") if "." in text else text


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_bytes(size_bytes: int) -> str:
    exponent = min((len(str(size_bytes)) - 1) // 3, 4)
    return f"{size_bytes / 1000**exponent:.{int(exponent > 1)}f} {' kMGT'[exponent].strip()}B"


def format_load_ids(load_ids: Iterable[int]) -> str:
    ids = sorted(load_ids)
    return f"load{'' if len(ids) == 1 else 's'} {format_list(ids, MAX_LISTED_IDS)}"
