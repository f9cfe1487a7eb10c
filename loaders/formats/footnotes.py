"""Finds the notes below a table, such as its source."""

import re
from collections.abc import Sequence
from itertools import pairwise, takewhile
from typing import NamedTuple

from loaders.formats.cell_kinds import (
    Cells,
    Kind,
    classify_cell,
    get_cell,
    join_cells,
    list_filled_indices,
)

# No value starts like this: a rule, or a footnote's symbol.
SYMBOL = re.compile(r"[-_=*~─]{3}|[*†‡#]+ |[©※]|\(\d+ \w+.*\)$")
# A value may: "Source: ", "1. " or "(a) ".
MARKER = re.compile(r"[^\W\d][\w ]{0,24}(?::(?: |$)|：)|[(\[]?\w{1,2}[.)\]] |[*†‡¹²³]")
# What may follow the table with no gap.
NOTE_START = re.compile(r"(?i)(?:data )?(?:source|note)s?: |[-_=*~─]{3}|[*†‡] |[©※]")


class TailRow(NamedTuple):
    line: int
    last_line: int
    cells: Cells
    # A line of a text file that has too few cells, or too many.
    is_malformed: bool = False


class Footnotes(NamedTuple):
    row_count: int = 0
    is_certain: bool = True


def may_be_note(cells: Cells, kinds: Sequence[Kind], is_malformed: bool = False) -> bool:
    """A note has a cell or two, and no number or date where the table has those."""
    filled = list_filled_indices(cells)
    if not filled or sum(kind is not Kind.EMPTY for kind in kinds) < 2:
        return False
    first = cells[filled[0]].strip()
    if SYMBOL.match(first) or MARKER.match(first):
        return is_malformed or len(filled) <= 2
    has_value = any(
        kinds[index].is_value and classify_cell(cells[index]).is_value
        for index in filled
        if index < len(kinds)
    )
    return not has_value and (is_malformed or len(filled) <= (2 if len(kinds) > 3 else 1))


def find_footnotes(tail: Sequence[TailRow], kinds: Sequence[Kind]) -> Footnotes:
    """Return how many of the last rows are notes."""
    count = len(
        list(takewhile(lambda r: may_be_note(r.cells, kinds, r.is_malformed), reversed(tail)))
    )
    body = tail[: len(tail) - count]
    if not body:
        return Footnotes()
    # Neither an empty row nor a sparse one is a sign in a table that has others, bar a total.
    has_gaps = any(b.line > a.last_line + 1 for a, b in pairwise(body[:-1] or body))
    shapes = [list_filled_indices(row.cells) for row in body[:-1] or body]
    ambiguous = Footnotes()
    for index in range(len(body), len(tail)):
        row, filled = tail[index], list_filled_indices(tail[index].cells)
        text, column = row.cells[filled[0]].strip(), filled[0]
        above = [get_cell(other.cells, column) for other in body]
        is_set_apart = row.line > tail[index - 1].last_line + 1 and not has_gaps
        is_marked = bool(MARKER.match(text))
        word_count = len(join_cells(row.cells).split())
        extra_word_count = word_count - len(filled) - max(len(cell.split()) for cell in above)
        is_misplaced = column < len(kinds) and kinds[column].is_value
        is_sparse = row.is_malformed or (
            filled not in shapes and len(filled) < max(map(len, shapes))
        )
        signs = is_set_apart + is_marked + (extra_word_count > 1) + is_misplaced
        # A row that was cut off does not grow.
        signs += row.is_malformed and (is_marked or (len(filled) == 1 and extra_word_count > 2))
        if text in above or not (is_sparse or (is_set_apart and is_marked) or SYMBOL.match(text)):
            continue
        # "Dr. A. Young" and "Mission: Impossible" may be sparse rows of the table.
        is_outside_table = is_set_apart or is_misplaced or row.is_malformed
        is_outside_table |= column == min(map(min, filter(None, shapes)), default=0) and bool(
            NOTE_START.match(text)
        )
        if is_sparse and is_outside_table and (SYMBOL.match(text) or signs > 1):
            return ambiguous if ambiguous.row_count else Footnotes(len(tail) - index)
        if (signs or extra_word_count > 0 or SYMBOL.match(text)) and not ambiguous.row_count:
            ambiguous = Footnotes(len(tail) - index, is_certain=False)
    return ambiguous
