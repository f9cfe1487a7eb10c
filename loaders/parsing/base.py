"""The parsers of text and booleans, and what the parsers of all types share."""

from collections.abc import Callable
from typing import override

import polars as pl

from loaders.parsing.format_inference import FormatInference

NULL_MARKERS = ["", "-", "--", "–", "—", "n/a", "#n/a", "na", "n.a.", "nan", "null", "none", "\\n"]
BOOLEANS = {
    **dict.fromkeys(["true", "t", "yes", "y", "1", "1.0"], True),
    **dict.fromkeys(["false", "f", "no", "n", "0", "0.0"], False),
}

type SeriesParser = Callable[[pl.Series], pl.Series]


def is_null_marker(text: pl.Series) -> pl.Series:
    """For any column but text, in which only an empty cell is NULL."""
    return text.str.strip_chars().str.to_lowercase().is_in(NULL_MARKERS).fill_null(True)


def parse_distinct_values(text: pl.Series, parse: SeriesParser) -> pl.Series:
    """Run a slow parser once for each distinct value, as most columns repeat theirs."""
    distinct = text.drop_nulls().unique(maintain_order=True)
    values = parse(distinct)
    if distinct.is_empty():
        return values.extend_constant(None, text.len())
    return text.replace_strict(distinct, values, default=None, return_dtype=values.dtype)


def parse_remaining_values(text: pl.Series, parsed: pl.Series, parse: SeriesParser) -> pl.Series:
    """Fill in the values that a faster parser left null in `parsed`."""
    if parsed.null_count() == text.null_count():
        return parsed
    return parsed.fill_null(parse(text.set(parsed.is_not_null(), None)))


def keep_matching(text: pl.Series, pattern: str) -> pl.Series:
    matches = text.str.contains(pattern)
    return text if matches.all() else text.set(~matches.fill_null(True), None)


class ColumnParser:
    """Leaves text unchanged. A subclass returns null for a value that it cannot parse exactly."""

    type_description = "text"

    @property
    def inference(self) -> FormatInference | None:
        return None

    def parse_values(self, text: pl.Series) -> pl.Series:
        return text

    def describe_error(self, value: str) -> str:
        return f"is not {self.type_description}"

    def resolve_format(
        self, column_name: str, inferences: list[FormatInference], separator: str | None
    ) -> bool:
        """Called after the last batch. Return whether the column must be parsed again."""
        return False


class BooleanParser(ColumnParser):
    type_description = "yes or no (true, false, 1 or 0)"

    @override
    def parse_values(self, text: pl.Series) -> pl.Series:
        return parse_distinct_values(text, _parse_booleans)


def _parse_booleans(text: pl.Series) -> pl.Series:
    words = text.str.strip_chars().str.to_lowercase()
    return words.replace_strict(BOOLEANS, default=None, return_dtype=pl.Boolean)
