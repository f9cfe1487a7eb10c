"""The interface, limits and cell conversions that the format readers share."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import polars as pl
import polars.selectors as cs

from loaders.arrow import convert_to_utc, encode_json
from loaders.config.sources import TEMPORAL_TYPES, Source
from loaders.errors import InvalidInputError
from loaders.formats.column_matching import find_columns
from loaders.parsing.batch import DTYPES, Batch, SourceLine

BATCH_ROWS = 250_000
MAX_ROW_BYTES = 16 << 20
# A grid takes memory for its empty cells too.
ALWAYS_ALLOWED_CELLS = 4_000_000
MAX_CELLS_PER_VALUE = 50


class ColumnUsage(NamedTuple):
    # The declared columns that the input has, and the input's columns that are not declared.
    found_names: Collection[str]
    unused_headers: list[str]


class TableReader(ABC):
    format: str
    source: Source
    # The input's own headers. A nested value's is its path, such as "ship.city".
    column_names: list[str]
    separator: str | None = None
    encoding: str | None = None

    @abstractmethod
    def read_batches(self) -> Iterator[Batch]:
        """May be called again, to read from the start."""

    def get_notes(self) -> list[str]:
        """Describe how the input was read, and what was left out. Call after `read_batches`."""
        return []

    def get_column_usage(self) -> ColumnUsage:
        """Call after `read_batches`."""
        matches = find_columns(self.column_names, self.source)
        used = {indices[0] for indices in matches.values()}
        unused = [name for index, name in enumerate(self.column_names) if index not in used]
        return ColumnUsage(matches, unused)

    def get_stored_kind(self, header: str) -> str | None:
        """Return what the format itself says that a column holds, where that limits its type.

        That is "text", "text or date" in a format that has no dates, or "json".
        """
        return None

    def is_optional(self, header: str) -> bool:
        """Return whether another input of the same table may well lack this column."""
        return False


def is_too_sparse(cell_count: int, value_count: int) -> bool:
    return cell_count > max(ALWAYS_ALLOWED_CELLS, MAX_CELLS_PER_VALUE * value_count)


def build_line_length_error(line: int) -> InvalidInputError:
    return InvalidInputError(f"line {line} is longer than the limit of {MAX_ROW_BYTES >> 20} MiB.")


def replace_empty_with_null(cells: pl.DataFrame) -> pl.DataFrame:
    return cells.with_columns(pl.when(pl.col(pl.String) != "").then(pl.col(pl.String)))


def mark_decimal_point(text: pl.Expr) -> pl.Expr:
    """Append a zero to a stored number such as 1.234, so that it cannot be parsed as 1,234."""
    return pl.when(text.str.contains(r"^-?[0-9]+\.[0-9]{3}$")).then(text + "0").otherwise(text)


def _render_text(value: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    if dtype.is_nested():
        return encode_json(value)
    if dtype in (pl.Duration, pl.Time):
        return value.dt.to_string("iso")
    return value.bin.encode("hex") if dtype == pl.Binary else value.cast(pl.String)


def _has_only_bits(values: pl.Series) -> bool:
    return values.dtype.is_integer() and {values.min(), values.max()} <= {0, 1}


def build_typed_batch(frame: pl.DataFrame, source: Source, first_row: int) -> Batch:
    """For a format with types. A value that is not of the declared type is parsed as text."""
    zoned_names = frame.select(cs.datetime(time_zone="*")).columns
    frame, cells = convert_to_utc(frame), []
    for column in source.columns:
        dtype = frame.schema.get(column.name)
        if dtype is None:
            continue
        value, is_zoned = pl.col(column.name), column.name in zoned_names
        is_local_time = source.options.timezone and column.type == "timestamp" and not is_zoned
        if column.type == "int64" and dtype in (pl.Int8, pl.Int16, pl.Int32):
            value = value.cast(pl.Int64)
        elif column.type == "bool" and _has_only_bits(frame[column.name]):
            value = value.cast(pl.Boolean)
        elif dtype != DTYPES[column.type] or is_local_time:
            value = _render_text(value, dtype)
            if (dtype.is_float() or dtype.is_decimal()) and column.type != "string":
                value = mark_decimal_point(value)
            elif is_zoned and column.type in TEMPORAL_TYPES:
                value += "Z"
        cells.append(value.alias(column.name))
    rows = replace_empty_with_null(frame.select(cells))

    def locate_rows(indices: Sequence[int]) -> list[SourceLine]:
        texts = rows[list(indices)].select(pl.struct(pl.all()).struct.json_encode()).to_series()
        return [SourceLine(first_row + i, text) for i, text in zip(indices, texts, strict=True)]

    return Batch(rows, locate_rows, unit="row")
