"""Classifies cells by their looks, before any column has a type."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from enum import Enum, auto
from functools import lru_cache

from loaders.parsing.base import NULL_MARKERS
from loaders.parsing.dates import MONTHS
from loaders.parsing.numbers import CURRENCY_CODES

type Cells = Sequence[str]

_UNIT = rf"(?:[A-Z]{{0,2}}[$€£¥₹₩₽]|{CURRENCY_CODES}|kr\.?|zł|Kč|[-−–+()%\s])"
NUMBER = re.compile(rf"{_UNIT}*[.,]?\d(?:[\d.,'’]|\s(?=\d\d\d))*(?:[eE][-+]?\d+)?{_UNIT}*")
_MONTH = rf"(?:{'|'.join(MONTHS)})\.?"
DATE = re.compile(
    r"(?i)(?:[a-z]{3,9},? )?(?:\d{1,4}([-/.]) ?\d{1,2}\1 ?\d{1,4}\.?|\d{4}-\d\d|\d{1,2}:\d\d.*"
    rf"|(?:\d{{1,2}}[a-z]{{0,2}}\.?[-/ ])?{_MONTH}[-/ ](?:\d{{1,2}}[a-z]{{0,2}},? )?\d{{2,4}})"
    r"(?:,?[ T](?:at )?\d{1,2}:.*)?"
)


class Kind(Enum):
    EMPTY = auto()
    TEXT = auto()
    NUMBER = auto()
    DATE = auto()
    BOOLEAN = auto()

    @property
    def is_value(self) -> bool:
        return self not in {Kind.EMPTY, Kind.TEXT}


def classify_cell(cell: str) -> Kind:
    return Kind.TEXT if len(text := cell.strip()) > 50 else _classify_short_text(text)


@lru_cache(maxsize=10_000)
def _classify_short_text(text: str) -> Kind:
    if text.lower() in NULL_MARKERS:
        return Kind.EMPTY
    if DATE.fullmatch(text):
        return Kind.DATE
    if NUMBER.fullmatch(text):
        return Kind.NUMBER
    return Kind.BOOLEAN if text.lower() in {"true", "false"} else Kind.TEXT


def classify_column(cells: Iterable[str]) -> Kind:
    """Return the kind of most of the non-empty cells."""
    counts = Counter(map(classify_cell, cells))
    del counts[Kind.EMPTY]
    return max(counts, key=lambda kind: (counts[kind], kind.is_value), default=Kind.EMPTY)


def get_cell(row: Cells, index: int) -> str:
    return row[index].strip() if index < len(row) else ""


def list_filled_indices(row: Cells) -> list[int]:
    return [index for index, cell in enumerate(row) if cell and not cell.isspace()]


def join_cells(row: Cells) -> str:
    return " ".join(filter(None, map(str.strip, row)))
