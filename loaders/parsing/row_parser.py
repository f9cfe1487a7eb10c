"""Parses one input's batches of cells into validated, typed rows."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import polars as pl

from loaders.config.sources import Column, Source
from loaders.errors import BadRowsError
from loaders.formatting import format_count, quote_value
from loaders.load.protocol import DateOrders, ParseResult, RowSink
from loaders.parsing.base import BooleanParser, ColumnParser, is_null_marker
from loaders.parsing.batch import DTYPES, BadRow, Batch, prefetch_batches
from loaders.parsing.format_inference import FormatInference, get_unanimous_format
from loaders.parsing.keys import KeyValidator
from loaders.parsing.numbers import NumberParser
from loaders.parsing.timestamps import TimestampParser

MAX_REPORTED_BAD_ROWS = 3
REJECT_SCHEMA = {
    "line": pl.Int64,
    "original_text": pl.String,
    "reason": pl.String,
    "cells": pl.String,
}


class Violation(NamedTuple):
    mask: pl.Series
    reason: str = ""
    # The column whose value could not be parsed. Its parser gives the reason.
    column_name: str | None = None


def create_parser(
    column: Column,
    source: Source,
    date_orders: DateOrders | None = None,
    header_order: str | None = None,
) -> ColumnParser:
    match column.type:
        case "int64" | "numeric" | "float64":
            return NumberParser(column.type, source.options.decimal)
        case "date" | "timestamp":
            return TimestampParser(column.type, source.options, date_orders or {}, header_order)
        case "bool":
            return BooleanParser()
    return ColumnParser()


def build_reject_frame(bad_rows: list[BadRow]) -> pl.DataFrame:
    rows = [(*row[:3], json.dumps(row.cells) if row.cells else None) for row in sorted(bad_rows)]
    return pl.DataFrame(rows, REJECT_SCHEMA, orient="row")


def _describe_cell(batch: Batch, column_name: str, value: str) -> str:
    """Find a cell by its text, or by the date that starts it."""
    cells = batch.cells[column_name].str.strip_chars()
    indices = (cells == value.strip()).arg_true().append(cells.str.starts_with(value).arg_true())
    return f"{batch.unit} {batch.locate_rows([indices[0]])[0].line}, {quote_value(value)}"


class RowParser:
    def __init__(
        self,
        source: Source,
        date_orders: DateOrders | None = None,
        header_orders: dict[str, str] | None = None,
    ) -> None:
        """`header_orders` maps a column's name to the date order that its header implies."""
        self._source = source
        self._max_bad_rows = source.options.max_bad_rows
        self._parsers = {
            c.name: create_parser(c, source, date_orders, (header_orders or {}).get(c.name))
            for c in source.columns
        }
        self._key_validator = KeyValidator(source.key) if source.key else None
        self._separator: str | None = None
        self._unit = "line"

    @property
    def _inferences(self) -> list[FormatInference]:
        return [parser.inference for parser in self._parsers.values() if parser.inference]

    def parse_table(
        self, read_batches: Callable[[], Iterator[Batch]], sink: RowSink
    ) -> ParseResult:
        """Parse rows that share their formats. A late value may call for another pass."""
        self._run_pass(read_batches(), sink)
        while self._needs_another_pass():
            sink.reset()
            self._run_pass(read_batches(), sink)
        if self._bad_rows:
            sink.write_rejects(build_reject_frame(self._bad_rows))

        result = ParseResult(self._read_row_count)
        result.date_order = get_unanimous_format("date_order", self._inferences)
        if self._key_validator:
            result.duplicate_row_count = self._key_validator.duplicate_row_count
        for name, parser in self._parsers.items():
            if isinstance(parser, NumberParser) and parser.currencies:
                result.currencies[name] = next(iter(parser.currencies))
            if isinstance(parser, TimestampParser) and parser.inference.proven_format:
                result.date_spellings += parser.spellings
        return result

    def parse_independent_rows(self, batch: Batch, sink: RowSink) -> list[BadRow]:
        """Parse rows that are no evidence for each other, such as messages. Return the bad ones."""
        self._max_bad_rows = batch.cells.height + len(batch.malformed_rows)
        for inference in self._inferences:
            inference.is_per_value = True
        self._run_pass(iter([batch]), sink)
        return self._bad_rows

    def _run_pass(self, batches: Iterator[Batch], sink: RowSink) -> None:
        self._read_row_count = self._bad_row_count = self._last_row_number = 0
        self._bad_rows: list[BadRow] = []
        if validator := self._key_validator:
            validator.start_pass()
        for batch in prefetch_batches(batches):
            rows = self._parse_batch(batch)
            sink.write_rows(validator.defer_repeated_keys(rows) if validator else rows)
        if validator and (deferred := validator.resolve_deferred_rows()) is not None:
            sink.write_rows(deferred)

    def _needs_another_pass(self) -> bool:
        """Also refuses the input, for what only a whole pass can show."""
        inferences = self._inferences
        format_changes = [
            parser.resolve_format(name, inferences, self._separator)
            for name, parser in self._parsers.items()
        ]
        if any(format_changes):
            return True
        if self._bad_row_count > self._max_bad_rows:
            reported = sorted(self._bad_rows)[:MAX_REPORTED_BAD_ROWS]
            other_count = self._bad_row_count - len(reported)
            raise BadRowsError(
                "; ".join(f"{self._unit} {row.line}, {row.reason}" for row in reported)
                + (f" (and {format_count(other_count, 'more bad row')})" if other_count else "")
                + f". Fix it, or allow bad rows with --set max_bad_rows={self._bad_row_count}."
            )
        return bool(self._key_validator and self._key_validator.needs_second_pass())

    def _parse_batch(self, batch: Batch) -> pl.DataFrame:
        self._separator, self._unit = batch.separator, batch.unit
        values = pl.DataFrame([self._parse_column(batch, c) for c in batch.cells.get_columns()])
        violations = self._find_violations(batch.cells, values)
        height = values.height
        self._read_row_count += height + len(batch.malformed_rows)
        self._bad_row_count += len(batch.malformed_rows)
        self._bad_rows += batch.malformed_rows[: self._bad_row_capacity]
        first_row_number = self._last_row_number + 1
        self._last_row_number += height
        names = set(values.columns)
        rows = values.select(
            *(
                pl.col(c.name) if c.name in names else pl.lit(None, DTYPES[c.type]).alias(c.name)
                for c in self._source.columns
            ),
            pl.col("^_.*$"),
            _row_number=pl.int_range(first_row_number, first_row_number + height, dtype=pl.Int64),
        )
        if not violations:
            return rows
        is_bad = pl.select(pl.any_horizontal(v.mask for v in violations)).to_series()
        self._record_bad_rows(batch, rows, is_bad.arg_true(), violations)
        return rows.filter(~is_bad)

    @property
    def _bad_row_capacity(self) -> int:
        """Bad rows past the allowance are only counted, as the input will be refused."""
        return max(self._max_bad_rows + MAX_REPORTED_BAD_ROWS - len(self._bad_rows), 0)

    def _parse_column(self, batch: Batch, cells: pl.Series) -> pl.Series:
        parser = self._parsers.get(cells.name)
        if parser is None or cells.dtype != pl.String:
            return cells
        if parser.inference:
            parser.inference.describe_value = partial(_describe_cell, batch, cells.name)
        return parser.parse_values(cells).alias(cells.name)

    def _find_violations(self, cells: pl.DataFrame, values: pl.DataFrame) -> list[Violation]:
        violations, found_names = [], set(values.columns)
        for column in self._source.columns:
            if column.name in found_names:
                text, value = cells[column.name], values[column.name]
                if value.null_count() > text.null_count():
                    is_invalid = value.is_null() & ~is_null_marker(text)
                    violations.append(Violation(is_invalid, column_name=column.name))
                if column.not_null and value.has_nulls():
                    violations.append(Violation(value.is_null(), f"{column.name} has no value"))
        for names in self._source.one_of:
            present = [values[name] for name in names if name in found_names]
            if all(value.has_nulls() for value in present):
                has_none = pl.select(pl.all_horizontal(v.is_null() for v in present)).to_series()
                violations.append(Violation(has_none, f"{' or '.join(names)} has no value"))
        return violations

    def _record_bad_rows(
        self, batch: Batch, rows: pl.DataFrame, indices: pl.Series, violations: list[Violation]
    ) -> None:
        self._bad_row_count += indices.len()
        if not (recorded := indices.head(self._bad_row_capacity).to_list()):
            return
        # A cell that could not be parsed keeps its text.
        parsed = rows[recorded].select(pl.col(list(self._parsers)).cast(pl.String))
        texts = batch.cells[recorded].select(pl.col(pl.String))
        parsed = parsed.with_columns(parsed[t.name].fill_null(t) for t in texts if t.name in parsed)
        lines = batch.locate_rows(recorded)
        for index, source_line, cells in zip(recorded, lines, parsed.to_dicts(), strict=True):
            _, reason, name = next(violation for violation in violations if violation.mask[index])
            if name:
                value = batch.cells[name][index]
                reason = f"{name}: {quote_value(value)} {self._parsers[name].describe_error(value)}"
            self._bad_rows.append(BadRow(*source_line, reason, cells))
