"""What CSV files and worksheets share: a grid of text that holds a table, and rows around it."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import override

import polars as pl

from loaders.formats.base import ColumnUsage, TableReader
from loaders.formats.cell_kinds import Kind, classify_column, join_cells, list_filled_indices
from loaders.formats.column_matching import number_duplicates
from loaders.formats.footnotes import TailRow, find_footnotes, may_be_note
from loaders.formats.header_detection import MAX_LISTED_TITLES, Header
from loaders.formats.totals import TAIL_ROWS, RowKind, TotalDetector
from loaders.formatting import quote_values
from loaders.parsing.batch import Batch

MAX_FOOTER_ROWS = 200
KIND_SAMPLE_ROWS = 20
AMBIGUOUS_TOTAL = (
    "the row looks like a total, but is not certainly the sum of the rows above (if it is data, "
    "use --set keep_totals=true; to leave it out, --set skip_footer={})"
)
SUBTOTAL = "the row looks like a total of other rows (if it is data, use --set keep_totals=true)"
AMBIGUOUS_FOOTER = (
    "the row may be a footer (if it is, use --set skip_footer={}; if not, --set skip_footer=0)"
)


def _get_rows(cells: pl.DataFrame) -> list[list[str]]:
    return [[cell or "" for cell in row] for row in cells.rows()]


class GridReader(TableReader):
    header: Header
    _footer_texts: Sequence[str] = ()
    _filled_unnamed_indices: set[int]

    @abstractmethod
    def _read_grids(self) -> Iterator[Batch]:
        """Yield the rows below the header: every column as text, with empty cells as nulls."""

    @override
    def read_batches(self) -> Iterator[Batch]:
        self._footer_texts, self._filled_unnamed_indices = [], set()
        kinds: list[Kind] = []
        for number, (grid, is_last) in enumerate(self._read_data_grids()):
            if not number:
                kinds = _classify_columns(grid.cells)
                totals = TotalDetector(kinds, self.source.options.decimal)
            if is_last:
                grid = self._remove_footnotes(grid, kinds)
            if not self.source.options.keep_totals:
                grid = self._remove_closing_total(grid, totals, number) if is_last else grid
                if (subtotals := totals.find_subtotals(grid.cells)) is not None:
                    grid = grid.reject_rows(subtotals, SUBTOTAL, self.header.column_indices)
            self._filled_unnamed_indices.update(
                index for index in self.header.unnamed_indices if grid.cells[:, index].count()
            )
            indices = self.header.column_indices
            cells = pl.DataFrame({name: grid.cells.to_series(i) for name, i in indices.items()})
            yield replace(grid, cells=cells, separator=self.separator)

    def _read_data_grids(self) -> Iterator[tuple[Batch, bool]]:
        """Yield each grid and whether it is the last, which is long enough to hold any footer."""
        pending, is_joined = None, False
        for grid in map(self._drop_empty_rows, self._read_grids()):
            if not grid.row_count:
                continue
            if pending and not is_joined and grid.row_count < self._max_footer_rows + TAIL_ROWS:
                pending, is_joined = pending.append_rows(grid), True
                continue
            if pending:
                yield pending, False
            pending, is_joined = grid, False
        if pending:
            yield pending, True

    @property
    def _max_footer_rows(self) -> int:
        return self.source.options.skip_footer or MAX_FOOTER_ROWS

    def _drop_empty_rows(self, grid: Batch) -> Batch:
        """Also drops repeated headers. One column shows that most grids have neither."""
        cells, header = grid.cells, self.header
        named = [i for i in range(len(header.names)) if i not in header.unnamed_indices] or [0]
        probe = min(named, key=lambda index: cells.to_series(index).null_count())
        column = cells.to_series(probe)
        header_rows = [[*map(str.strip, row), *[""] * cells.width] for row in header.rows]
        # Blank text sorts before "!", and a file joined to another keeps its byte-order mark.
        if not (
            column.null_count()
            or str(column.min()) < "!"
            or any(row[probe] and column.str.ends_with(row[probe]).any() for row in header_rows)
        ):
            return grid
        stripped = pl.all().str.strip_chars(" \t\xa0\ufeff").fill_null("")
        # Only rows that pass in the probed column are compared in full.
        starts = ["", *(row[probe] for row in header_rows)]
        indices = column.to_frame().select(stripped.is_in(starts)).to_series().arg_true()
        rows = cells[indices].select(stripped)
        is_dropped = pl.all_horizontal(pl.all() == "")
        for row in header_rows if len(named) > 1 else []:
            is_dropped |= pl.all_horizontal(pl.nth(index) == row[index] for index in named)
        dropped = indices.filter(rows.select(is_dropped).to_series())
        return grid.drop_rows(grid.mask_rows(dropped)) if dropped.len() else grid

    def _remove_footnotes(self, grid: Batch, kinds: list[Kind]) -> Batch:
        row_count, last_rows = self.source.options.skip_footer, _get_rows(grid.cells.tail(1))
        may_have_notes = grid.malformed_rows or may_be_note(last_rows[0], kinds)
        if row_count == 0 or not (row_count or may_have_notes):
            return grid
        tail, is_certain = self._get_tail(grid), True
        if row_count is None:
            row_count, is_certain = find_footnotes(tail, kinds)
        if not row_count:
            return grid
        footer = tail[-row_count:]
        valid_count = sum(not row.is_malformed for row in footer)
        in_footer = grid.mask_rows(range(grid.cells.height - valid_count, grid.cells.height))
        if not is_certain:
            reason = AMBIGUOUS_FOOTER.format(row_count)
            return grid.reject_rows(in_footer, reason, self.header.column_indices)
        self._footer_texts = [join_cells(row.cells) for row in footer]
        malformed_rows = [row for row in grid.malformed_rows if row.line < footer[0].line]
        return replace(grid.drop_rows(in_footer), malformed_rows=malformed_rows)

    def _get_tail(self, grid: Batch) -> list[TailRow]:
        count = self._max_footer_rows + TAIL_ROWS
        indices = range(grid.cells.height)[-count:]
        lines = grid.locate_rows(indices) if indices else []
        # A worksheet's cell may have line breaks, but its rows are numbered by ones.
        is_text = self.separator is not None
        tail = [
            TailRow(line, line + text.count("\n") * is_text, cells)
            for (line, text), cells in zip(lines, _get_rows(grid.cells.tail(count)), strict=True)
        ]
        tail += [
            TailRow(line, line + text.count("\n"), self._split_text(text), is_malformed=True)
            for line, text, *_ in grid.malformed_rows[-count:]
        ]
        return sorted(tail)[-count:]

    def _split_text(self, text: str) -> list[str]:
        return [cell.strip('"') for cell in text.split(self.separator)]

    def _remove_closing_total(self, grid: Batch, totals: TotalDetector, grid_count: int) -> Batch:
        """`grid_count` grids came before this one."""

        def read_rows_above() -> Iterator[pl.DataFrame]:
            earlier = zip(range(grid_count), self._read_data_grids(), strict=False)
            yield from (other.cells for _, (other, _) in earlier)
            yield grid.cells.head(-1)

        tail = _get_rows(grid.cells.tail(TAIL_ROWS))
        if not tail or (kind := totals.classify_last_row(tail, read_rows_above)) is RowKind.DATA:
            return grid
        is_last = grid.mask_rows([grid.cells.height - 1])
        if kind is RowKind.AMBIGUOUS:
            reason = AMBIGUOUS_TOTAL.format(len(self._footer_texts) + 1)
            return grid.reject_rows(is_last, reason, self.header.column_indices)
        self._footer_texts = [join_cells(tail[-1]), *self._footer_texts]
        return grid.drop_rows(is_last)

    @override
    def get_notes(self) -> list[str]:
        listed = quote_values(self._footer_texts, MAX_LISTED_TITLES)
        return self.header.notes + ([f"Left out below the table: {listed}."] if listed else [])

    @override
    def get_column_usage(self) -> ColumnUsage:
        empty = self.header.unnamed_indices - self._filled_unnamed_indices
        ignored = empty | set(self.header.column_indices.values())
        unused = [n for i, n in enumerate(number_duplicates(self.column_names)) if i not in ignored]
        return ColumnUsage(self.header.column_indices, unused)

    @override
    def is_optional(self, header: str) -> bool:
        number = header.removeprefix("column ")
        return (
            number != header
            and number.isdecimal()
            and int(number) - 1 in self.header.unnamed_indices
        )


def _classify_columns(cells: pl.DataFrame) -> list[Kind]:
    rows = _get_rows(cells.head(KIND_SAMPLE_ROWS))
    rows = [row for row in rows if len(list_filled_indices(row)) > 1] or rows
    return [classify_column(row[index] for row in rows) for index in range(cells.width)]
