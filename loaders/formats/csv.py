"""Reads delimited text, a block of lines at a time.

Polars splits a block whose rows are all regular. Any other block goes to Python's strict reader,
which is slower but says which line is wrong.
"""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO, NamedTuple, override

import polars as pl

from loaders.config.sources import Source
from loaders.errors import InvalidInputError
from loaders.formats.base import MAX_ROW_BYTES, build_line_length_error, replace_empty_with_null
from loaders.formats.cell_kinds import list_filled_indices
from loaders.formats.csv_dialect import PLACEHOLDER_SEPARATOR, detect_dialect, find_rare_separator
from loaders.formats.encoding import build_decoding_error, convert_to_utf8
from loaders.formats.grid import GridReader
from loaders.formats.header_detection import HEAD_ROWS, MAX_LISTED_TITLES, read_header
from loaders.formats.header_inference import is_comment
from loaders.formatting import format_count, quote_value, quote_values
from loaders.parsing.batch import BadRow, Batch, SourceLine

BLOCK_BYTES = 8 << 20
# Each column of each block has a fixed cost, so a block grows for each this many columns.
COLUMNS_PER_BLOCK, MAX_BLOCK_MULTIPLE = 200, 4
HEAD_BYTES = 1 << 20
BATCH_CELLS = 1_000_000
# MySQL and PostgreSQL write NULL so.
NULL_ESCAPE = "\\N"
# Exporters write ="007" so that a spreadsheet keeps the zeros.
TEXT_FORMULA = r'^="([^"]*)"$'


class CsvRecord(NamedTuple):
    line: int
    text: str
    cells: list[str] | None  # None if its quotes do not pair up.


class CsvReader(GridReader):
    format = "csv"

    def __init__(self, path: Path, source: Source, temp_directory: Path) -> None:
        self.source, options = source, source.options
        self._comments: dict[int, str] = {}
        self._open_file(path, options.separator, temp_directory)
        lines = self._read_head_lines()
        separator = options.separator
        if lines and (declared := re.fullmatch(r'"?sep=([^"\n])"?[,;]*\n', lines[0], re.I)):
            separator, lines[0] = separator or declared[1], "\n"
        self._dialect = detect_dialect(lines, self._get_delimiter(separator), source)
        advice = ""
        if not separator and (rare := find_rare_separator(lines, self._dialect.delimiter)):
            advice = f"If {quote_value(rare)} separates its cells, use --set separator={rare!r}."
            if rare == "::":
                self._open_file(path, separator := rare, temp_directory)
                lines, advice = self._read_head_lines(), ""
                self._dialect = detect_dialect(lines, PLACEHOLDER_SEPARATOR, source)
            elif not source.columns:
                raise InvalidInputError(
                    f"the file has no usual separator. {advice} If it has one column, use "
                    "--set separator=,"
                )
        self.separator = separator or self._dialect.delimiter

        rows, ends = self._dialect.parse_rows(lines, HEAD_ROWS + (options.skip_rows or 0))
        self.header = read_header(rows, source, advice)
        self.column_names = self.header.names
        first = self.header.first_data_row
        self._head_line_count = ends[min(first, len(ends)) - 1] if first else 0
        header_row = (self.header.rows or rows[first:])[-1 if self.header.rows else 0]
        if len(header_row) > 1 and all(cell[:1] == " " for cell in header_row[1:]):
            self._dialect = replace(self._dialect, has_padded_separators=True)

        # Trailing separators are harmless only if the rows agree on them.
        width = len(self.column_names)
        width_counts = Counter(
            len(row) for row in rows[first:] if any(row) and not any(row[width:])
        )
        self._width = max(width_counts.most_common(1)[0][0] if width_counts else 0, width)
        self._widths = {width, self._width, len(header_row)}
        self._empty_lines = re.compile(rf"(?:[ \t{re.escape(self._dialect.delimiter)}]*+\n)++")

    def _open_file(self, path: Path, separator: str | None, temp_directory: Path) -> None:
        delimiter = self._get_delimiter(separator)
        self._replacement = (separator, delimiter) if separator and delimiter != separator else None
        self._path, self.encoding, self._encoding_notes = convert_to_utf8(
            path, self.source.options.encoding, temp_directory / "utf8.csv", self._replacement
        )

    def _get_delimiter(self, separator: str | None) -> str:
        return PLACEHOLDER_SEPARATOR if separator and separator.encode()[1:] else separator or ""

    def _read_head_lines(self) -> list[str]:
        with self._path.open("rb") as file:
            file.seek(3 if file.read(3) == codecs.BOM_UTF8 else 0)
            start = file.tell()
            skip_rows = self.source.options.skip_rows
            while skip_rows is None and file.read(HEAD_ROWS // 2) == b"\n" * (HEAD_ROWS // 2):
                pass
            self._empty_line_count = max(file.tell() - start - 1, 0) // (HEAD_ROWS // 2)
            self._empty_line_count *= HEAD_ROWS // 2
            self._start_offset = file.seek(start + self._empty_line_count)
            lines: list[str] = []
            while len(lines) < HEAD_ROWS * 2 + (skip_rows or 0) and (
                len(lines) < 3 + (skip_rows or 0) or file.tell() < self._start_offset + HEAD_BYTES
            ):
                if not (line := _read_line(file, self._empty_line_count + len(lines) + 1)):
                    break
                lines.append(self._decode_bytes(line))
        return lines

    def _decode_bytes(self, data: bytes) -> str:
        try:
            return data.decode()
        except UnicodeDecodeError:
            raise build_decoding_error(self._path, "utf-8") from None

    @override
    def get_notes(self) -> list[str]:
        comments = quote_values(list(self._comments.values()), MAX_LISTED_TITLES)
        notes = [f"Left out as comments: {comments}."] if comments else []
        return [*self._encoding_notes, *super().get_notes(), *notes]

    @override
    def _read_grids(self) -> Iterator[Batch]:
        with self._path.open("rb") as file:
            file.seek(self._start_offset)
            for _ in range(self._head_line_count):
                file.readline()
            line = self._empty_line_count + self._head_line_count + 1
            while block := self._read_block(file, line):
                line_count, offset = block.count(b"\n") - 1, file.tell()
                if (grid := self._split_regular_block(block, line_count)) is not None:
                    yield self._build_regular_grid(grid, block, line)
                else:
                    records = self._parse_records(block, line, file)
                    for record in records:
                        yield self._build_irregular_grid(chain([record], records))
                    # The last record may have run past the block.
                    size = file.tell() - offset
                    file.seek(offset)
                    line_count += file.read(size).count(b"\n")
                line += line_count

    def _read_block(self, file: BinaryIO, line: int) -> bytes:
        """Return whole rows after a dummy row, so that Polars mistakes no data for magic bytes."""
        multiple = min(1 + self._width // COLUMNS_PER_BLOCK, MAX_BLOCK_MULTIPLE)
        if not (data := file.read(BLOCK_BYTES * multiple)):
            return b""
        parts = [data, file.readline(MAX_ROW_BYTES)]
        if len(data) - data.rfind(b"\n") + len(parts[1]) > MAX_ROW_BYTES:
            raise build_line_length_error(line + data.count(b"\n"))
        quote = (self._dialect.quote or "").encode()
        if quote and (quote in data or quote in parts[1]):
            quotes, limit = sum(part.count(quote) for part in parts), file.tell() + HEAD_BYTES
            while quotes % 2 and len(parts) < 1000 and file.tell() < limit:
                if not (more := file.readline(MAX_ROW_BYTES)):
                    break
                parts.append(more)
                quotes += more.count(quote)
        end = b"" if (parts[-1] or data).endswith(b"\n") else b"\n"
        dummy_row = self._dialect.delimiter.join("-" * self._width).encode()
        return b"".join([dummy_row, b"\n", *parts, end])

    def _has_quoted_cells(self, block: bytes) -> bool:
        """A quote anywhere but at the start of a cell, as in 12" pizza, is an ordinary character."""
        dialect = self._dialect
        if not (dialect.quote and dialect.quote.encode() in block):
            return False
        starts = "\n" + dialect.delimiter + (" " if dialect.has_padded_separators else "")
        return any(f"{start}{dialect.quote}".encode() in block for start in starts)

    def _split_regular_block(self, block: bytes, line_count: int) -> pl.DataFrame | None:
        # Polars pads each empty or short line with cells, which would take far more than its bytes.
        is_mostly_padding = line_count * (self._width + 1) > len(block) and line_count > 1000
        if is_mostly_padding or (self._dialect.has_backslash_escapes and b"\\" in block):
            return None
        is_quoted, delimiter = self._has_quoted_cells(block), self._dialect.delimiter
        try:
            if is_quoted and not self._is_regular_block(block, is_quoted):
                return None
            grid = pl.read_csv(
                block,
                has_header=False,
                separator=delimiter,
                quote_char=self._dialect.quote if is_quoted else None,
                schema={str(position): pl.String for position in range(self._width)},
            ).slice(1)
        except pl.exceptions.PolarsError:
            return None
        if is_quoted:
            grid = replace_empty_with_null(grid)
        elif grid.to_series(-1).has_nulls():
            # Polars silently pads a short row.
            is_full = block.count(delimiter.encode()) == (grid.height + 1) * (self._width - 1)
            if not is_full and not self._is_regular_block(block, is_quoted):
                return None
        extra_columns = grid.get_columns()[len(self.column_names) :]
        if any(column.count() for column in extra_columns):
            return None
        return grid.drop(column.name for column in extra_columns) if extra_columns else grid

    def _is_regular_block(self, block: bytes, is_quoted: bool) -> bool:
        mark, q = rf"\x{ord(self._dialect.delimiter):02x}", self._dialect.quote
        cell = rf"(?:[^{q}\n{mark}]*|{q}(?:[^{q}]|{q}{q})*{q})" if is_quoted else rf"[^\n{mark}]*"
        # A short line that starts with # may be a comment.
        can_pad = (
            self.source.options.pad_short_rows
            and self._width == len(self.column_names)
            and b"\n#" not in block
        )
        counts = f"{0 if can_pad else self._width - 1},{self._width - 1}"
        rows = rf"\A(?:(?:{cell}(?:{mark}{cell}){{{counts}}})?\n)*\z"
        return pl.Series([block]).cast(pl.String).str.contains(rows).item()

    def _parse_records(
        self, block: bytes, line: int, rest: BinaryIO, keep_empty_lines: bool = False
    ) -> Iterator[CsvRecord]:
        """A quoted cell may run past the block, and then takes lines from `rest`."""
        text = self._decode_bytes(block)
        position, failed_line = text.index("\n") + 1, 0
        # The current record's lines, and, in reverse, those from `rest` that are to be read again.
        lines: list[str] = []
        unread: list[str] = []

        def iterate_lines() -> Iterator[str]:
            nonlocal position
            size = 0
            # A quote that was found to be open up to `failed_line` is not searched for again.
            while not lines or (line >= failed_line and size < MAX_ROW_BYTES):
                if position < len(text):
                    more = text[position : (position := text.index("\n", position) + 1)]
                elif unread:
                    more = unread.pop()
                elif not (more := self._decode_bytes(_read_line(rest, line + len(lines)))):
                    return
                size = size + len(more) if lines else 0
                lines.append(more)
                yield more

        reader = self._dialect.create_reader(iterate_lines(), strict=True)
        while (start := position) < len(text) or unread:
            if not keep_empty_lines and (empty := self._empty_lines.match(text, position)):
                line, position = line + text.count("\n", position, empty.end()), empty.end()
                continue
            try:
                cells = next(reader)
            except csv.Error:
                failed_line = max(failed_line, line + len(lines) - 1)
                in_block_count = text.count("\n", start, position)
                unread += reversed(lines[max(in_block_count, 1) :])
                position = start + len(lines[0]) if in_block_count else position
                cells, lines[1:] = None, []
                reader = self._dialect.create_reader(iterate_lines(), strict=True)
            record = "".join(lines).removesuffix("\n")
            yield CsvRecord(line, record.replace(*self._restoration), cells)
            line += len(lines)
            lines.clear()

    @property
    def _restoration(self) -> tuple[str, str]:
        return self._dialect.delimiter, self.separator or ""

    def _build_regular_grid(self, grid: pl.DataFrame, block: bytes, line: int) -> Batch:
        def locate_rows(indices: Sequence[int]) -> list[SourceLine]:
            records = self._parse_records(block, line, io.BytesIO(), keep_empty_lines=True)
            requested = set(indices)
            found = {
                i: r for i, r in enumerate(islice(records, max(indices) + 1)) if i in requested
            }
            return [SourceLine(*found[index][:2]) for index in indices]

        has_null_escapes = b"\\" in block and NULL_ESCAPE.encode() in block
        has_formulas = b'"' in block and b"=" in block and b'="' in block
        return Batch(self._clean_cells(grid, has_null_escapes or has_formulas), locate_rows)

    def _build_irregular_grid(self, records: Iterator[CsvRecord]) -> Batch:
        """Take as many records as make one batch."""
        width = len(self.column_names)
        rows, source_lines, malformed_rows = [], [], []
        for line, text, cells in records:
            if (cells is None or len(cells) not in self._widths) and is_comment([text]):
                self._comments[line] = text[:100]
            elif cells is None:
                malformed_rows.append(BadRow(line, text, self._describe_quote_error(text)))
            elif len(cells) == width or self._is_valid_width(cells):
                rows.append(cells[:width] + [""] * (width - len(cells)))
                source_lines.append(SourceLine(line, text))
            else:
                malformed_rows.append(BadRow(line, text, self._describe_width_error(cells, text)))
            if len(rows) * (width + 5) + len(malformed_rows) * 10 > BATCH_CELLS:
                break
        grid = pl.DataFrame(
            rows, schema={str(index): pl.String for index in range(width)}, orient="row"
        )
        cells = self._clean_cells(replace_empty_with_null(grid), may_have_escapes=True)
        return Batch(cells, lambda indices: [source_lines[i] for i in indices], malformed_rows)

    def _is_valid_width(self, cells: list[str]) -> bool:
        if len(cells) < len(self.column_names):
            return self.source.options.pad_short_rows or not list_filled_indices(cells)
        return not list_filled_indices(
            cells[len(self.column_names) if len(cells) in self._widths else 0 :]
        )

    def _describe_quote_error(self, text: str) -> str:
        reason = "a quote is not closed, or has text after it"
        if f"\\{self._dialect.quote}" in text and not self._dialect.has_backslash_escapes:
            return f"{reason} (if a backslash escapes it, use --set backslash_escapes=true)"
        return f"{reason} (if quotes are ordinary characters, use --set quotes=false)"

    def _describe_width_error(self, cells: list[str], text: str) -> str:
        counts = f"{format_count(len(cells), 'cell')} where the header has {len(self.column_names)}"
        if len(cells) == 1:
            return f"{counts}: the row is cut off, or is a footer for --set skip_footer=COUNT"
        if len(cells) < len(self.column_names):
            return f"{counts}: the row is cut off, or needs --set pad_short_rows=true"
        if f"\\{self.separator}" in text and not self._dialect.has_backslash_escapes:
            return f"{counts}: if a backslash escapes a separator, use --set backslash_escapes=true"
        if any(cell[:1] == "'" for cell in cells) and self._dialect.quote != "'":
            return f'{counts}: if apostrophes quote its cells, use --set "quote_character=\'"'
        return f"{counts}: a value that holds the separator needs quotes, or a column needs a name"

    def _clean_cells(self, grid: pl.DataFrame, may_have_escapes: bool) -> pl.DataFrame:
        cell = pl.all()
        if self._replacement:
            cell = cell.str.replace_all(*self._restoration, literal=True)
        if self._dialect.has_padded_separators:
            cell = cell.str.strip_chars_start(" ")
        if may_have_escapes:
            cell = cell.str.replace(TEXT_FORMULA, "$1").replace(NULL_ESCAPE, "")
        elif not (self._replacement or self._dialect.has_padded_separators):
            return grid
        return replace_empty_with_null(grid.select(cell))


def _read_line(file: BinaryIO, number: int) -> bytes:
    line = file.readline(MAX_ROW_BYTES + 1)
    if len(line) > MAX_ROW_BYTES:
        raise build_line_length_error(number)
    return line
