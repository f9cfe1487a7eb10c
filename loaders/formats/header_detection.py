"""Finds the header of a CSV file or worksheet, and names its columns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from loaders.config.sources import Source
from loaders.errors import EmptyInputError, InvalidInputError
from loaders.formats.cell_kinds import (
    Cells,
    classify_cell,
    get_cell,
    join_cells,
    list_filled_indices,
)
from loaders.formats.column_matching import (
    MAX_COLUMNS,
    check_column_count,
    find_columns,
    list_missing_columns,
    match_columns,
)
from loaders.formats.header_inference import HeaderInference, HeaderPosition, is_comment
from loaders.formatting import format_count, quote_values

HEAD_ROWS = 100
MAX_LISTED_TITLES = 5


@dataclass(frozen=True)
class Header:
    names: list[str]
    # The columns that are named by their number, since the header leaves them empty.
    unnamed_indices: set[int]
    column_indices: dict[str, int]
    # The header's own rows, which a file joined from several repeats.
    rows: Sequence[Cells]
    first_data_row: int
    notes: list[str]


def join_header_rows(rows: Sequence[Cells]) -> list[str]:
    """Return each column's name, or "". A group's name spans the empty cells to its right."""
    width = max(map(len, rows))
    names = [get_cell(rows[-1], index) for index in range(width)]
    for row in reversed(rows[:-1]):
        group = ""
        for index, name in enumerate(names):
            cell = get_cell(row, index)
            group = (cell or group) if name else ""
            names[index] = " ".join(dict.fromkeys(filter(None, [cell or group, name])))
    return names


def _name_columns(names: Sequence[str], width: int = 0) -> list[str]:
    """Return names up to the last named column, or to `width`. An unnamed one gets its number."""
    width = max(width, *(index + 1 for index in list_filled_indices(names)), 0)
    return [get_cell(names, index) or f"column {index + 1}" for index in range(width)]


def find_declared_header(rows: Sequence[Cells], source: Source) -> tuple[int, HeaderPosition]:
    """Return the most declared columns that any header names, and its position."""
    options, best = source.options, (0, HeaderPosition(0))
    indices = [i for i in range(options.skip_rows or 0, len(rows)) if any(map(str.strip, rows[i]))]
    if not source.columns or options.header is False:
        return best
    width = max(map(len, rows), default=0)
    for row_count in [options.header_rows] if options.header_rows else [1, 2]:
        for index in indices if options.skip_rows is None else indices[:1]:
            names = join_header_rows(rows[index : index + row_count])
            matches = find_columns(_name_columns(names, min(width, MAX_COLUMNS)), source)
            if len(matches) > best[0]:
                best = len(matches), HeaderPosition(index, row_count)
            if 2 * len(matches) > len(source.columns) and not list_missing_columns(matches, source):
                return best[0], _include_symbol_row(rows, best[1], source)
    return best


def _include_symbol_row(
    rows: Sequence[Cells], position: HeaderPosition, source: Source
) -> HeaderPosition:
    """A cell "Cost" matches the header "Cost $" too, so look for the "$" in the row below."""
    declared = {column.header for column in source.columns} - {None}
    if not declared or position.row_count > 1 or source.options.header_rows:
        return position
    one_row, two_rows = (
        declared.intersection(join_header_rows(rows[position.index : position.index + count]))
        for count in (1, 2)
    )
    return position._replace(row_count=2) if two_rows > one_row else position


def read_header(
    rows: Sequence[Cells], source: Source, advice: str = "", min_width: int = 0
) -> Header:
    """With no declared columns, every column is read. `advice` is for a missing column."""
    options = source.options
    check_column_count(max((len(row) - row.count("") for row in rows), default=0))
    match_count, position = find_declared_header(rows, source)
    if match_count:
        _check_no_data_above(rows, position, source)
    elif source.columns or options.header is False:
        position = HeaderPosition(HeaderInference(rows, options).find_first_row())
    else:
        position = HeaderInference(rows, options).infer_position()
    index, row_count, is_assumed = position
    if index + row_count > len(rows):
        if any(map(list_filled_indices, rows)):
            raise InvalidInputError(
                f"the input has only {format_count(len(rows), 'row')}: too few for its skip_rows "
                "or header_rows."
            )
        raise EmptyInputError

    if options.header is False:
        cells, row_count = _name_headerless_columns(rows[index], source), 0
        names = _name_columns(cells, min_width)
        # Only a comment is certainly not data.
        index = next(
            i for i in range(options.skip_rows or 0, index + 1)
            if i == index or (any(rows[i]) and not is_comment(rows[i]))
        )  # fmt: skip
    else:
        cells = join_header_rows(rows[index : index + row_count])
        names = _name_columns(cells, min_width or _count_used_columns(cells, rows[index:]))
        if not advice and len(names) == 1 < len(source.columns):
            advice = "If its rows are not split where they should be, use --set separator=TEXT."
        elif not (match_count or advice) and any(classify_cell(c).is_value for c in cells):
            advice = "If it has no header row, use --set header=false."
        elif not (match_count or advice) and len(rows) >= HEAD_ROWS:
            advice = f"If the header is below row {HEAD_ROWS}, use --set skip_rows=COUNT."

    notes = []
    if titles := list(filter(None, map(join_cells, rows[:index]))):
        notes.append(f"Left out above the table: {quote_values(titles, MAX_LISTED_TITLES)}.")
    if row_count > 1:
        notes.append(f"Rows {index + 1} to {index + row_count} were joined as the header.")
    if is_assumed:
        notes.append(
            f"Row {index + 1} was taken as the header: {quote_values(names, MAX_LISTED_TITLES)}. "
            "If it is data, use --set header=false."
        )
    return Header(
        names,
        {index for index in range(len(names)) if not get_cell(cells, index)},
        match_columns(names, source, advice),
        rows[index : index + row_count],
        index + row_count,
        notes,
    )


def _count_used_columns(header: Cells, rows: Sequence[Cells]) -> int:
    """An empty cell at the header's end is a column if the rows have its width, and a value."""
    rows = [row for row in rows if any(row[1:])]
    full_rows = [row for row in rows if len(row) == len(header)]
    if header[-1] or 2 * len(full_rows) <= len(rows) + 1:
        return 0
    return max((index + 1 for row in full_rows for index in list_filled_indices(row)), default=0)


def _name_headerless_columns(row: Cells, source: Source) -> list[str]:
    if columns := source.options.columns:
        if any(row[len(columns) :]):
            raise InvalidInputError(
                f"the first row has {len(row)} cells, but the option columns names {len(columns)}."
            )
        return _name_columns(columns, len(columns))
    numbered = _name_columns([], len(row))
    declared = [column.name for column in source.columns]
    if not declared or any(column.header in numbered for column in source.columns):
        return numbered
    if any(row[len(declared) :]) or list_missing_columns(declared[: len(row)], source):
        raise InvalidInputError(
            f"the first row has {format_count(len(row), 'cell')}, and {source.name} has "
            f"{format_count(len(declared), 'column')}: {', '.join(declared)}. Name each cell in "
            "order with --set columns=NAME,NAME,..., or, if the row is split wrongly, use "
            "--set separator=TEXT."
        )
    return declared[: len(row)]


def _check_no_data_above(rows: Sequence[Cells], position: HeaderPosition, source: Source) -> None:
    width = len(list_filled_indices(rows[position.index]))
    if source.options.skip_rows is not None or width < 3:
        return
    for number, row in enumerate(rows[: position.index], start=1):
        if (
            len(list_filled_indices(row)) >= width
            and not is_comment(row)
            and any(re.fullmatch(r"[\d.,]+", cell) for cell in row)
        ):
            raise InvalidInputError(
                f"row {number} looks like data, but is above the header in row {position.index + 1}. "
                f"Move the header, or leave such rows out with --set skip_rows={position.index}."
            )
