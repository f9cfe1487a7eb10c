"""Describes each column of a file or table, from all of its rows."""

import re
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from decimal import Decimal, InvalidOperation
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from headrace.scaffold.column_names import derive_column_names
from loaders.config.sources import TEMPORAL_TYPES, Column, Source
from loaders.connectors.base import TabularInput
from loaders.connectors.factory import STREAMING_SCHEMES, create_connector
from loaders.connectors.spool import SpooledInput
from loaders.errors import HeadraceError, InvalidInputError, UsageError
from loaders.formats.base import TableReader
from loaders.formats.column_matching import number_duplicates
from loaders.formatting import format_decimal, quote_value
from loaders.load.opening import translate_read_errors
from loaders.load.partitions import parse_partitions
from loaders.parsing.base import ColumnParser, is_null_marker
from loaders.parsing.batch import prefetch_batches
from loaders.parsing.format_inference import get_unanimous_format
from loaders.parsing.row_parser import create_parser
from loaders.urls import HTTP_SCHEMES, get_scheme, redact_url

BINS = 10
TOP = 5
FILE_SUFFIX = re.compile(r"(?i)\.(json|jsonl|ndjson|gz|bz2|xz|zstd?|zip)$")
# A later file may give such a column leading zeros or letters.
IDENTIFIER_PATTERN = re.compile(
    r"(?:\b|_)(?i:id|key|code|sku|zip|postcode|phone|no|version)$|[a-z](?:Id|ID|Code|No)$"
)
MUST_STAY_TEXT = r"^\s*(?:0[0-9]|\+[0-9 ]{7}|[0-9]{19})"
# A date is written so only as 31.01.24. Otherwise, as in 1.13.10, it may be a version number.
DOTTED_NUMBERS, DOTTED_DATE = r"^\s*[0-9]{1,2}\.[0-9]{1,2}\.[0-9]{2}\s*$", r"\d\d\.(?:0\d|1[0-2])\."


@dataclass
class ColumnProfile:
    name: str
    type: str = "string"
    empty_share: float = 0.0
    distinct: int = 0
    min: Any = None
    max: Any = None
    top: list[dict[str, Any]] = field(default_factory=list)
    # Rows in each tenth of the range; for text, of the range of lengths.
    histogram: list[int] = field(default_factory=list)
    is_json: bool = False
    # Later inputs need not have it, as it is unnamed, nested, sparse or from a directory's name.
    is_optional: bool = False
    note: str | None = None


@dataclass
class Profile:
    origin: str
    format: str
    separator: str | None
    encoding: str | None
    date_order: str | None
    decimal: str | None
    rows: int
    bad_rows: list[str]
    bad_row_count: int
    columns: list[ColumnProfile]
    # How the input was read, and what was left out.
    notes: list[str]
    # Whether the same URL will give later records too, as a file's usually does not.
    is_api: bool = False
    # Whether it gives only what is new since its last load.
    is_incremental: bool = False


def profile_input(location: str, source: Source, temp_directory: Path) -> Profile:
    """`source` declares no columns, and only carries the reader options."""
    origin = redact_url(location)
    try:
        with translate_read_errors():
            first, *others = _open_inputs(location, source, temp_directory)
            origin, undeclared_reader = (
                origin if others else first.ref.origin,
                first.open_reader(source),
            )
            headers = number_duplicates(undeclared_reader.column_names)
            columns = tuple(
                Column(name, header=header, json=True, optional=isinstance(first, SpooledInput))
                for name, header in zip(derive_column_names(headers), headers, strict=True)
            )
            source = replace(source, columns=columns)
            reader = first.open_reader(source)
            readers = chain([reader], (other.open_reader(source) for other in others))
            counts, rows, malformed_rows, malformed_count = _count_values(readers, columns)
    except InvalidInputError as error:
        raise HeadraceError(f"refused {origin}: {error}") from None

    separator = reader.separator
    inferred = [
        _infer_type(header, values, source, reader.get_stored_kind(header))
        for header, values in zip(headers, counts, strict=True)
    ]
    inferences = [parser.inference for _, parser in inferred if parser.inference]
    profiles = []
    for (column, parser), values in zip(inferred, counts, strict=True):
        try:
            parser.resolve_format(column.name, inferences, separator)
        except InvalidInputError as error:
            column.type, column.note, parser = "string", f"Kept as text: {error}", ColumnParser()
        # An API may leave out a key that has no value, and so may every record of a small load.
        is_sparse = isinstance(first, SpooledInput) and values["rows"].sum() < rows
        column.is_optional = is_sparse or reader.is_optional(column.name)
        # An empty column with no name only spaces the others out.
        if values.height or not (column.is_optional and re.fullmatch(r"column \d+", column.name)):
            profiles.append(_describe_column(column, values, parser, rows))
    return Profile(
        origin,
        reader.format,
        separator,
        reader.encoding,
        source.options.date_order or get_unanimous_format("date_order", inferences),
        source.options.decimal or get_unanimous_format("decimal", inferences),
        rows,
        malformed_rows,
        malformed_count,
        profiles,
        list(dict.fromkeys(undeclared_reader.get_notes() + reader.get_notes())),
        _is_api(first, reader),
        first.is_incremental,
    )


def _is_api(input_: TabularInput, reader: TableReader) -> bool:
    if get_scheme(origin := input_.ref.origin) not in HTTP_SCHEMES:
        return False
    is_paged = isinstance(input_, SpooledInput)
    return is_paged or (reader.format == "json" and not FILE_SUFFIX.search(origin))


def _open_inputs(location: str, source: Source, temp_directory: Path) -> list[TabularInput]:
    """Return one input, or the partitions of one table."""
    if get_scheme(location) in STREAMING_SCHEMES:
        raise UsageError("FILE must be a file or a table, not a subscription.")
    connector = create_connector(location, source)
    refs, inputs = next(connector.list_inputs()), []
    for ref in refs:
        directory = Path(tempfile.mkdtemp(dir=temp_directory))
        opened = connector.open_inputs(ref, source, directory)
        is_partition = all(parse_partitions(f"{ref.origin}!{x.member or ''}") for x in opened)
        if (refs[1:] or opened[1:]) and not is_partition:
            raise UsageError(
                f"{ref.origin} is one of several files. Name one (in a zip: --set member=NAME)."
            )
        inputs += [input_ for input_ in opened if isinstance(input_, TabularInput)]
    return inputs


def _count_values(
    readers: Iterable[TableReader], columns: tuple[Column, ...]
) -> tuple[list[pl.DataFrame], int, list[str], int]:
    """Return each column's value counts, the row count, and the first and all malformed rows."""
    parts: list[list[pl.DataFrame]] = [
        [pl.DataFrame(schema={"text": pl.String, "rows": pl.Int64})] for _ in columns
    ]
    rows, malformed_rows, malformed_count = 0, [], 0
    for batch in chain.from_iterable(prefetch_batches(r.read_batches()) for r in readers):
        cells = batch.cells
        rows, malformed_count = rows + cells.height, malformed_count + len(batch.malformed_rows)
        malformed_rows = [
            *malformed_rows,
            *(f"{batch.unit} {bad.line}, {bad.reason}" for bad in batch.malformed_rows[:3]),
        ][:3]
        found_names = set(cells.columns)
        for column, part in zip(columns, parts, strict=True):
            if column.name not in found_names:
                continue
            counted = cells[column.name].drop_nulls().alias("text").value_counts(name="rows")
            part.append(counted.cast({"rows": pl.Int64}))
            if sum(counts.height for counts in part[1:]) > 2 * part[0].height + 1_000_000:
                part[:] = [_merge_counts(part)]
    return [_merge_counts(part) for part in parts], rows, malformed_rows, malformed_count


def _merge_counts(counts: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(counts).group_by("text").agg(pl.col("rows").sum())


def _infer_type(
    name: str, counts: pl.DataFrame, source: Source, stored_kind: str | None
) -> tuple[ColumnProfile, ColumnParser]:
    """Return the narrowest type that holds every value unchanged."""
    if stored_kind in {"text", "json"}:
        column = ColumnProfile(name, is_json=stored_kind == "json")
        if column.is_json and counts["text"].str.starts_with("[{").any():
            column.note = (
                f"Kept as JSON text: {name} holds objects. In a JSON file, "
                f"--set record_path={name} makes each a row."
            )
        return column, ColumnParser()
    text = counts["text"]
    text = text.filter(~is_null_marker(text))
    types = ["date", "timestamp"]
    if text.str.to_lowercase().is_in(["true", "false"]).all():
        types = ["bool"]
    elif text.str.contains(r"^\s*[0-9]+\s*$").all():
        types = []  # Digits alone are a count or a code, before they are a time.
    if stored_kind == "text or date":
        types = [type_ for type_ in types if type_ != "bool"]
    elif not text.str.contains(MUST_STAY_TEXT).any():
        types = ["numeric", "float64", *types]
    for type_ in types if text.len() and not IDENTIFIER_PATTERN.search(name) else []:
        parser = create_parser(Column(name, type_), source)
        if all(not parser.parse_values(part).has_nulls() for part in (text.head(100), text)):
            if type_ == "float64" and not _fit_floats(text):
                continue
            versions = (
                text.filter(text.str.contains(DOTTED_NUMBERS) & ~text.str.contains(DOTTED_DATE))
                if type_ in TEMPORAL_TYPES
                else []
            )
            if len(versions) and not source.options.date_order:
                note = (
                    f"Kept as text: {name} has {quote_value(min(versions))}, which may be a version "
                    "number. If it is a date, use --set date_order=dmy or --set date_order=mdy."
                )
                return ColumnProfile(name, note=note), ColumnParser()
            return ColumnProfile(name, type_), parser
    return ColumnProfile(name), ColumnParser()


def _fit_floats(text: pl.Series) -> bool:
    """Whether each number of over 15 digits is a float's own shortest or rounded spelling."""
    digits = text.str.replace(r"[eE].*", "").str.replace_all(r"\D", "").str.strip_chars("0")
    long = text.filter(digits.str.len_bytes() > 15).str.replace(",", ".")
    unusual = long.filter(long.cast(pl.Float64, strict=False).cast(pl.String).ne_missing(long))
    try:
        return all(
            (number := Decimal(value))
            == Decimal(f"{float(number):.{len(number.as_tuple().digits)}g}")
            for value in unusual
        )
    except InvalidOperation:
        return False


def _describe_column(
    column: ColumnProfile, counts: pl.DataFrame, parser: ColumnParser, rows: int
) -> ColumnProfile:
    values = counts.select(value=parser.parse_values(counts["text"]), rows="rows").drop_nulls()
    value = values["value"]
    if column.type == "numeric":
        is_whole = (value == value.round(0)).all() and (value.cast(pl.Float64).abs() < 1e18).all()
        if is_whole and not counts["text"].str.contains(r"[.,](?:[0-9]{1,2}|[0-9]{4,})\b").any():
            column.type, values = "int64", values.cast({"value": pl.Int64})
    if column.type != "string":
        values = values.group_by("value").agg(pl.col("rows").sum())
    return describe_values(column, values, rows)


def describe_values(column: ColumnProfile, values: pl.DataFrame, rows: int) -> ColumnProfile:
    """`values` has each distinct `value` that is not NULL, with its count of `rows`."""
    value = values["value"]
    column.empty_share = 1 - int(values["rows"].sum()) / rows if rows else 0.0
    column.distinct = values.height
    if not values.height:
        return column
    column.min, column.max = _format_value(value.min()), _format_value(value.max())
    top = values.top_k(TOP, by=["rows", "value"], reverse=[False, True]).sort(
        "rows", "value", descending=[True, False]
    )
    column.top = [{"value": _format_value(item), "rows": count} for item, count in top.rows()]
    size = pl.col("value").str.len_chars() if column.type == "string" else pl.col("value")
    size = (size.to_physical() if value.dtype.is_temporal() else size).cast(pl.Float64)
    bin_ = (
        ((size - size.min()) / (size.max() - size.min()) * BINS)
        .fill_nan(0)
        .cast(pl.Int64)
        .clip(0, BINS - 1)
    )
    bins = dict(values.group_by(bin_.alias("bin")).agg(pl.col("rows").sum()).rows())
    column.histogram = [bins.get(index, 0) for index in range(BINS)]
    return column


def _format_value(value: Any) -> Any:
    if isinstance(value, Decimal):
        return format_decimal(value, "")
    return value if isinstance(value, int | float) else str(value)
