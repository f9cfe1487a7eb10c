"""Reads one worksheet of an Excel or OpenDocument workbook."""

import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import batched, islice
from pathlib import Path
from typing import Any, NamedTuple, override
from xml.etree.ElementTree import ParseError

import polars as pl
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    MergedCellsNotSupported,
)

from loaders.config.sources import NUMBER_TYPES, Source
from loaders.errors import InvalidInputError, format_error
from loaders.formats import ods_scan
from loaders.formats.base import replace_empty_with_null
from loaders.formats.cell_kinds import list_filled_indices
from loaders.formats.grid import GridReader
from loaders.formats.header_detection import (
    HEAD_ROWS,
    MAX_LISTED_TITLES,
    find_declared_header,
    read_header,
)
from loaders.formats.sheet_scan import SheetScan, format_code
from loaders.formats.xlsx_scan import XlsxScanner
from loaders.formatting import quote_value, quote_values
from loaders.parsing.batch import Batch, SourceLine

# Stands for the result of a formula that has none. XML cannot hold a NUL.
UNCALCULATED = "\0"
BATCH_CELLS = 500_000


class WorkbookReader(GridReader):
    format = "xlsx"

    def __init__(self, path: Path, source: Source, temp_directory: Path) -> None:
        self.source = source
        self._last_opened: CalamineSheet | None = None
        self._scan = SheetScan()
        self._unread_sheets: list[str] = []
        try:
            self._scan_sheet = _create_scanner(path)
            with path.open("rb") as file:
                self._book = CalamineWorkbook.from_filelike(file)
            self.sheet = self._select_sheet()
            rows = self._read_head_rows(self.sheet)
            self.header = read_header(rows, source, min_width=max(map(len, rows), default=0))
        except (CalamineError, ParseError, zipfile.BadZipFile) as error:
            raise InvalidInputError(
                f"the workbook is damaged, or is past the limit of 100 million cells: "
                f"{format_error(error)}"
            ) from None
        self.column_names = self.header.names
        if any(UNCALCULATED in name for name in self.column_names):
            raise _build_formula_error(self.header.first_data_row, "the header")

    def _open_sheet(self, name: str) -> CalamineSheet:
        if not self._last_opened or self._last_opened.name != name:
            self._scan = self._scan_sheet(name)
            try:
                self._last_opened = self._book.get_sheet_by_name(name, load_merged_cells=True)
            except MergedCellsNotSupported:  # OpenDocument.
                self._last_opened = self._book.get_sheet_by_name(name, load_merged_cells=False)
        return self._last_opened

    def _iterate_rows(self, name: str) -> Iterator[list[Any]]:
        """Start at the sheet's first row, and its first column that has a value."""
        sheet = self._open_sheet(name)
        rows = sheet.iter_rows(preserve_errors=True) if sheet.height else iter([])
        if not sheet.start or self._scan == SheetScan():
            return rows
        return _apply_scan(rows, self._scan, sheet.start[1])

    def _find_merged_cells(self) -> dict[int, list[int]]:
        """Map a row number to the columns in which its cell is merged with the one above.

        Only the top row holds the value: a name or date applies to all, an amount counts once.
        """
        sheet, shared = self._open_sheet(self.sheet), defaultdict(list)
        label_indices = {
            self.header.column_indices.get(column.name)
            for column in self.source.columns
            if column.type not in NUMBER_TYPES
        }
        with suppress(MergedCellsNotSupported):
            for (top, left), (bottom, _) in sheet.merged_cell_ranges:
                if (
                    sheet.start
                    and top >= self.header.first_data_row
                    and left - sheet.start[1] in label_indices
                ):
                    for row in range(top + 1, min(bottom, sheet.total_height) + 1):
                        shared[row + 1].append(left - sheet.start[1])
        return shared

    def _read_head_rows(self, name: str) -> list[list[str]]:
        max_count = HEAD_ROWS + (self.source.options.skip_rows or 0)
        return [list(map(_format_cell, row)) for row in islice(self._iterate_rows(name), max_count)]

    def _select_sheet(self) -> str:
        names, explicit_name = self._book.sheet_names, self.source.options.sheet
        listed = ", ".join(map(quote_value, names))
        if explicit_name and explicit_name not in names:
            raise InvalidInputError(
                f"the workbook has no sheet {quote_value(explicit_name)}. Its sheets are {listed}."
            )
        if explicit_name or len(names) == 1:
            return explicit_name or names[0]
        heads = {
            name: head
            for name in names
            if any(map(list_filled_indices, head := self._read_head_rows(name)))
        }
        match_counts = {
            name: find_declared_header(head, self.source)[0] for name, head in heads.items()
        }
        # A second sheet that could be loaded must not be silently left out.
        min_match_count = min(
            max(match_counts.values(), default=0), sum(not c.optional for c in self.source.columns)
        )
        candidates = [
            name for name, match_count in match_counts.items() if match_count >= min_match_count
        ]
        # A sheet of notes has one column.
        tables = [
            name
            for name in candidates
            if sum(len(list_filled_indices(row)) > 1 for row in heads[name]) > 1
        ]
        if tables and not self.source.columns:
            candidates = tables
        self._unread_sheets = [name for name in heads if name not in candidates]
        if len(candidates) > 1:
            raise InvalidInputError(
                f"the sheets {', '.join(map(quote_value, candidates))} could each be the table. "
                "Choose with --set sheet=NAME."
            )
        return (candidates or names)[0]

    @override
    def get_notes(self) -> list[str]:
        others = quote_values(self._unread_sheets, MAX_LISTED_TITLES)
        notes = [f"Read the sheet {quote_value(self.sheet)}, and not {others}."] if others else []
        return notes + super().get_notes()

    @override
    def read_batches(self) -> Iterator[Batch]:
        for batch in super().read_batches():
            for column in batch.cells if self._scan.uncalculated_cells else []:
                if (indices := (column == UNCALCULATED).arg_true()).len():
                    header = self.column_names[self.header.column_indices[column.name]]
                    row_number = batch.locate_rows([indices[0]])[0].line
                    raise _build_formula_error(row_number, quote_value(header))
            yield batch

    @override
    def _read_grids(self) -> Iterator[Batch]:
        numbered = islice(
            enumerate(self._iterate_rows(self.sheet), 1), self.header.first_data_row, None
        )
        merged, previous_row = self._find_merged_cells(), []
        for rows in batched(numbered, BATCH_CELLS // len(self.column_names), strict=False):
            for number, row in rows if merged else []:
                for index in merged.get(number, []):
                    row[index] = previous_row[index]
                previous_row = row
            if rows := [item for item in rows if item[1].count("") < len(item[1])]:
                yield self._build_grid(rows)

    def _build_grid(self, rows: Sequence[tuple[int, Sequence[object]]]) -> Batch:
        typed_indices = {
            self.header.column_indices.get(column.name)
            for column in self.source.columns
            if column.type != "string"
        }
        columns = [
            list(map(_format_number_cell if index in typed_indices else _format_cell, cells))
            for index, cells in enumerate(zip(*(row for _, row in rows), strict=True))
        ]
        grid = pl.DataFrame({str(index): cells for index, cells in enumerate(columns)})

        def locate_rows(indices: Sequence[int]) -> list[SourceLine]:
            return [SourceLine(rows[index][0], "\t".join(grid.row(index))) for index in indices]

        return Batch(replace_empty_with_null(grid), locate_rows, unit="row")


def _create_scanner(path: Path) -> Callable[[str], SheetScan]:
    with path.open("rb") as file:
        is_zip = file.read(2) == b"PK"
    if not is_zip:
        from loaders.formats import xls_scan

        return partial(xls_scan.scan_sheet, path)
    with zipfile.ZipFile(path) as archive:
        if "content.xml" not in archive.namelist():
            return XlsxScanner(path).scan_sheet
        with archive.open("content.xml") as content:
            return defaultdict(SheetScan, ods_scan.scan_sheets(content)).__getitem__


class Code(NamedTuple):
    """A number that is shown with leading zeros."""

    number: int
    value: str


def _apply_scan(rows: Iterator[list[Any]], scan: SheetScan, left: int) -> Iterator[list[Any]]:
    """`left` is the index in the sheet of the rows' first column."""
    changes = defaultdict(list)
    for (row_index, column), number_format in scan.code_formats.items():
        changes[row_index].append((column - left, number_format))
    for row_index, column in scan.uncalculated_cells:
        changes[row_index].append((column - left, None))
    for row_index, row in enumerate(rows):
        for index, number_format in changes.get(row_index, []):
            if not 0 <= index < len(row):  # It has no header, so it is not loaded.
                continue
            if not number_format:
                row[index] = UNCALCULATED
            elif type(cell := row[index]) in {int, float} and cell.is_integer() and cell >= 0:
                row[index] = Code(int(cell), format_code(int(cell), number_format))
        yield row
        changes.pop(row_index, None)
    # calamine ends the sheet at its last value.
    for row_index in sorted(changes):
        if any(not number_format for _, number_format in changes[row_index]):
            raise _build_formula_error(row_index + 1, "below the last value")


def _build_formula_error(row_number: int, column: str) -> InvalidInputError:
    return InvalidInputError(
        f"row {row_number}, {column}: the formula was never calculated, so the workbook lacks its "
        "result. Open the workbook in a spreadsheet program, recalculate it and save it."
    )


def _format_cell(cell: object) -> str:
    """A workbook stores every number as a float, whole ones too."""
    if type(cell) is str:
        return cell
    if type(cell) is float:
        return str(int(cell)) if cell.is_integer() and abs(cell) < 1e16 else str(cell)
    return cell.value if isinstance(cell, (Code, CellError)) else str(cell)


def _format_number_cell(cell: object) -> str:
    """Append a zero to a stored 1.234, so that it cannot be parsed as a typed 1,234."""
    text = _format_cell(cell.number if type(cell) is Code else cell)
    return text + "0" if type(cell) is float and text[-4:-3] == "." and "e" not in text else text
