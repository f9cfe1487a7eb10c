"""Infers the header of a table whose columns are not declared, or refuses an ambiguous one."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from loaders.config.options import ReaderOptions
from loaders.errors import InvalidInputError
from loaders.formats.cell_kinds import (
    Cells,
    Kind,
    classify_cell,
    classify_column,
    get_cell,
    join_cells,
    list_filled_indices,
)
from loaders.formatting import quote_value, quote_values

SAMPLE_ROWS = 20
COMMENT = re.compile(r"#(?:[ \t#=*-]|$)")
YEAR = re.compile(r"(?:19|20)\d\d")


class HeaderPosition(NamedTuple):
    index: int
    row_count: int = 1
    # No cell shows that the row is a header, and none that it is data.
    is_assumed: bool = False


class Comparison(NamedTuple):
    """How a row's cells relate to the columns below them."""

    # Text above a column of numbers or dates, as in a header.
    labels: list[str]
    # Numbers or dates above more of them, as in data.
    values: list[str]

    @property
    def is_header(self) -> bool:
        return bool(self.labels) and not self.values


def is_comment(row: Cells) -> bool:
    return bool(row) and bool(COMMENT.match(row[0])) and (row[0] != "#" or not any(row[1:]))


def _get_shape(cell: str) -> str:
    """Return the pattern of a code, address or path, or "" for plain words."""
    if "@" in cell or re.match(r"/|https?://", cell):
        return "@" if "@" in cell else "/"
    return re.sub(r"\d+", "0", cell) if re.search(r"\d", cell) else ""


class HeaderInference:
    def __init__(self, rows: Sequence[Cells], options: ReaderOptions) -> None:
        self._rows, self._options = rows, options
        self._filled = {
            index: filled
            for index in range(options.skip_rows or 0, len(rows))
            if (filled := list_filled_indices(rows[index]))
        }
        counts = [len(f) for index, f in self._filled.items() if not is_comment(rows[index])]
        self._max_count = max(counts, default=1)
        # Rows with one cell are titles and notes, unless the table has one column.
        self._table_indices = [
            index
            for index, filled in self._filled.items()
            if len(filled) >= min(2, self._max_count)
        ]
        self._compare_row = cache(self._compare_row_uncached)

    def find_first_row(self) -> int:
        """Return the index of the first row that is too wide for a title."""
        if self._options.skip_rows is not None or not self._filled:
            return next(iter(self._filled), len(self._rows))
        return self._list_candidates()[0]

    def infer_position(self) -> HeaderPosition:
        index = self.find_first_row()
        if index not in self._filled:
            return HeaderPosition(index)
        if self._options.skip_rows is None and not self._options.header_rows:
            index = self._find_header_row()
        position = self._extend_header(index)
        if position.index + position.row_count - 1 not in self._filled:
            return position
        if self._options.skip_rows is None:
            self._check_titles(position)
        if self._options.header is None and not self._options.header_rows:
            self._check_not_data(position)
            last = position.index + position.row_count - 1
            self._check_single_table(last)
            is_assumed = not self._compare_row(last).labels and bool(self._list_rows_below(last))
            return position._replace(is_assumed=is_assumed)
        return position

    def _list_rows_below(self, index: int) -> list[Cells]:
        row = self._rows[index]
        below = (self._rows[other] for other in self._table_indices if other > index)
        return [other for other in below if other != row and not is_comment(other)][:SAMPLE_ROWS]

    def _compare_row_uncached(self, index: int) -> Comparison:
        row, below = self._rows[index], self._list_rows_below(index)
        labels, values, years = [], [], []
        for column in self._filled[index]:
            cell, cells = row[column].strip(), [get_cell(other, column) for other in below]
            kind, column_kind = classify_cell(cell), classify_column(cells)
            if YEAR.fullmatch(cell.removesuffix("%").strip()) and not any(
                map(YEAR.fullmatch, cells)
            ):
                years.append(cell)
            elif kind.is_value and column_kind in {kind, Kind.EMPTY}:
                values.append(cell)
            elif kind is not Kind.EMPTY and column_kind.is_value:
                labels.append(cell)
        steps = {int(b[:4]) - int(a[:4]) for a, b in pairwise(years)}
        are_years_labels = labels or (len(steps) == 1 and 0 < abs(steps.pop()) <= 10)
        if are_years_labels:
            return Comparison(labels + years, values)
        return Comparison(labels, values + years)

    def _is_labelled_title(self, index: int) -> bool:
        """A comment, or a pair such as "Exported:", "Monday"."""
        row, filled = self._rows[index], self._filled[index]
        ends = [row[column].rstrip().endswith((":", "：")) for column in filled]
        return is_comment(row) or ends == [True, False]

    def _list_candidates(self) -> list[int]:
        wide = [i for i in self._table_indices if 2 * len(self._filled[i]) > self._max_count]
        # "# id,name" is the header if data follows it.
        candidates = [
            index
            for index, following in pairwise([*wide, -1])
            if not self._is_labelled_title(index)
            or (
                following == index + 1
                and len(self._filled[index]) >= len(self._filled[following])
                and self._compare_row(index).is_header
                and not self._compare_row(following).labels
            )
        ]
        return candidates or list(self._filled)

    def _is_complete(self, index: int) -> bool:
        """Whether the row has a cell above each column in regular use, bar leading ones."""
        below, filled = self._list_rows_below(index), self._filled[index]
        return not any(
            2 * sum(bool(get_cell(row, column)) for row in below) > len(below)
            for column in set(range(filled[0], max(map(len, below), default=0))) - set(filled)
        )

    def _find_header_row(self) -> int:
        leading = []
        for index in self._list_candidates():
            leading.append(index)
            count = len(self._filled[index])
            if self._compare_row(index).values and count >= min(self._max_count, 3):
                break
        headers = [index for index in leading if self._compare_row(index).is_header]
        if headers:
            return next(filter(self._is_complete, headers), headers[0])
        plain = (i for i in leading if not self._compare_row(i).values and self._is_complete(i))
        return leading[0] if self._compare_row(leading[0]).values else next(plain, leading[0])

    def _extend_header(self, index: int) -> HeaderPosition:
        if self._options.header_rows:
            return HeaderPosition(index, self._options.header_rows)
        if self._is_header_pair(index - 1, index):
            return HeaderPosition(index - 1, 2)
        following = next((other for other in self._table_indices if other > index), None)
        if self._filled.get(index + 1, [0])[0] > self._filled[index][0]:  # Such as one unit.
            following = index + 1
        if following is None:
            return HeaderPosition(index)
        may_be_header = self._may_be_header(following, index)
        if self._is_subheader(index, following) or (
            may_be_header and self._is_header_pair(index, following)
        ):
            return HeaderPosition(index, 2)
        if not may_be_header:
            return HeaderPosition(index)
        raise InvalidInputError(
            f"rows {index + 1} and {following + 1} could each be the header: "
            f"{self._quote_row(index)}, and {self._quote_row(following)}. If row {following + 1} is "
            f"data, use --set header_rows=1; if it is the header, --set skip_rows={following}; "
            "if both are, --set header_rows=2."
        )

    def _may_be_header(self, index: int, header_index: int) -> bool:
        comparison = self._compare_row(index)
        if not comparison.is_header or self._rows[index] == self._rows[header_index]:
            return False
        # One code among numbers, such as "A1", is usual in data.
        return len(comparison.labels) > 1 or not re.search(r"\d", comparison.labels[0])

    def _is_subheader(self, upper: int, lower: int) -> bool:
        """Whether `lower` only divides a name of `upper` among the unnamed columns after it."""
        above, below = self._filled[upper], self._filled[lower]
        return (
            lower == upper + 1
            and below[0] > above[0]
            and below[0] in above
            and below[0] + 1 in set(below) - set(above)
            and not any(classify_cell(cell).is_value for cell in self._rows[lower])
        )

    def _is_header_pair(self, upper: int, lower: int) -> bool:
        """Whether each row needs the other to name the columns."""
        if lower != upper + 1 or upper not in self._filled or self._is_labelled_title(upper):
            return False
        above, below = self._filled[upper], self._filled[lower]
        upper_names = [self._rows[upper][column].strip() for column in above]
        lower_names = [self._rows[lower][column].strip() for column in below]
        values = [name for name in upper_names if classify_cell(name).is_value]
        if not all(map(YEAR.fullmatch, values)) or not self._compare_row(lower).is_header:
            return False
        has_duplicates = any(len(set(names)) < len(names) for names in (upper_names, lower_names))
        if len(above) > 1 and self._is_complete(upper) and len(set(upper_names)) == len(above):
            # `upper` is enough, and `lower` may be data, unless it has only the numbers' units.
            count = sum(classify_cell(name) is not Kind.EMPTY for name in lower_names)
            return len(self._compare_row(lower).labels) == count and below[0] > above[0]
        if len(above) == 1:
            return above[0] > below[0] and has_duplicates
        return has_duplicates or above[0] > below[0] or not set(above) <= set(below)

    def _check_titles(self, position: HeaderPosition) -> None:
        """Refuse a row above the header that could be part of the table."""
        index, last = position.index, position.index + position.row_count - 1
        count, has_labels = len(self._filled[index]), self._compare_row(last).is_header
        titles = [i for i in self._filled if i < index and not self._is_labelled_title(i)]
        has_rows = any(other > last for other in self._table_indices)
        for title in titles:
            title_count = len(self._filled[title])
            is_set_apart = any(other not in self._filled for other in range(title, index))
            is_title = title_count == 1 or (title_count < count and (has_labels or is_set_apart))
            if not is_title or (not has_rows and (titles[1:] or max(self._filled) > last)):
                raise self._build_title_error(title, index)
        # With one column, only an empty row sets a title apart.
        following = [other for other in self._filled if other > index][:2]
        is_set_apart = len(following) == 2 and index + 2 < following[0] + 1 == following[1]
        if self._max_count == 1 and is_set_apart and not self._compare_row(following[0]).values:
            raise self._build_title_error(index, following[0])

    def _build_title_error(self, upper: int, lower: int) -> InvalidInputError:
        return InvalidInputError(
            f"the header could be row {upper + 1}, {self._quote_row(upper)}, or row {lower + 1}, "
            f"{self._quote_row(lower)}. Say how many rows are above it, with --set "
            f"skip_rows={upper} or --set skip_rows={lower}; if there is none, add --set header=false."
        )

    def _check_not_data(self, position: HeaderPosition) -> None:
        index = position.index + position.row_count - 1
        row, below = self._rows[index], self._list_rows_below(index)
        labels, evidence = self._compare_row(index)
        for column in self._filled[index] if not (labels or evidence) else []:
            cell, cells = row[column].strip(), [get_cell(other, column) for other in below]
            shape = _get_shape(cell)
            if cell in cells or (shape and shape in map(_get_shape, cells)):
                evidence = [cell]
        if evidence:
            skip = f" --set skip_rows={index}" if any(i < index for i in self._filled) else ""
            raise InvalidInputError(
                f"the file may have no header: row {index + 1} has {quote_value(evidence[0])}, which "
                f"looks like data. If it is data, use --set header=false{skip}; if it is the "
                "header, --set header=true."
            )

    def _check_single_table(self, last_index: int) -> None:
        below = [index for index in self._table_indices if index > last_index]
        for previous, index in pairwise(below):
            is_set_apart = any(other not in self._filled for other in range(previous, index))
            if (
                is_set_apart
                and self._compare_row(previous).values
                and self._may_be_header(index, last_index)
                and not is_comment(self._rows[index])
            ):
                raise InvalidInputError(
                    f"row {index + 1}, {quote_value(join_cells(self._rows[index]))}, looks like the "
                    "header of a second table. Give each table its own file, or, if the row is "
                    "data, use --set header=true."
                )

    def _quote_row(self, index: int) -> str:
        return quote_values([self._rows[index][column] for column in self._filled[index]], 4)
