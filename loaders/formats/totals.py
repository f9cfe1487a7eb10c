"""Detects rows that total other rows, from their arithmetic and their shape.

A label such as "Total" only adds to that evidence: by itself it never leaves a row out.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from enum import Enum, auto
from itertools import accumulate
from typing import NamedTuple

import polars as pl

from loaders.formats.cell_kinds import Cells, Kind, classify_cell
from loaders.parsing.numbers import NumberParser

TAIL_ROWS = 50
_WORDS = (
    "(?:sub-?)?(?:total[est]?|totales|totaal|totaux|sum|summe|suma|soma|somme|gesamt|gesamtsumme"
    "|zwischensumme|итого|всего)"
)
_HAN_WORDS = "[合总總小][计計]"
# Without \b, which makes Polars slow on text that is not ASCII.
LABEL = rf"(?i)(?:^|[ -/:-@]){_WORDS}(?:$|[ -/:-@])|{_HAN_WORDS}"
WHOLE_LABEL = rf"(?i)^\W*(?:grand[ -]?|sub )?(?:{_WORDS}|{_HAN_WORDS})(?: général| sales| amount| \(.*\))?\W*$"
# Thresholds of `ColumnSum.weight`: about how many digits would have to agree by chance.
SUSPECT_WEIGHT, CONVINCING_WEIGHT, RECORD_WEIGHT = 2, 3, 4


class RowKind(Enum):
    DATA = auto()
    TOTAL = auto()
    AMBIGUOUS = auto()


class ColumnSum(NamedTuple):
    """A cell of the last row, and the numbers above it."""

    value: float
    total: float
    nonzero_count: int
    low: float
    high: float

    @property
    def is_match(self) -> bool:
        """Zeros add up in any table, so they prove nothing."""
        return bool(self.value) and abs(self.value - self.total) <= _get_tolerance(self.value)

    @property
    def is_mismatch(self) -> bool:
        return not self.is_match and bool(self.value or self.total)

    @property
    def weight(self) -> int:
        is_progression = self.nonzero_count == 2 and self.high == 2 * self.low  # Such as 1, 2, 3.
        if not self.is_match or self.nonzero_count < 2 or is_progression:
            return 0
        digits = f"{abs(self.value):.2f}".replace(".", "").strip("0")
        return len(digits) + min(self.nonzero_count - 2, 2)

    @property
    def has_size_of_total(self) -> bool:
        is_outside = self.value > self.high if self.total > 0 else self.value < self.low
        return is_outside and bool(self.total) and self.value / self.total >= 0.6


def _get_tolerance(value: float) -> float:
    """Amounts may each have been rounded to cents."""
    return max(abs(value) * 1e-12, 0.011 if abs(value) >= 10 and value % 1 else 1e-9)


def _estimate_number(cell: str) -> float:
    """Return the whole part's size, whatever the decimal mark. It only selects rows to check."""
    whole = re.sub(r"[.,](?:\d{1,2}|\d{4,})\D*$", "", cell)
    return float(re.sub(r"\D", "", whole) or 0)


class TotalDetector:
    def __init__(self, kinds: Sequence[Kind], decimal: str | None) -> None:
        self._kinds, self._decimal = kinds, decimal
        self._number_indices = [i for i, kind in enumerate(kinds) if kind is Kind.NUMBER]
        self._label_indices = [i for i, kind in enumerate(kinds) if kind in {Kind.TEXT, Kind.DATE}]
        self._text_indices = [i for i, kind in enumerate(kinds) if kind is Kind.TEXT]
        self._is_first_grid, self._has_subtotals = True, False

    def classify_last_row(
        self, tail: Sequence[Cells], read_grids: Callable[[], Iterable[pl.DataFrame]]
    ) -> RowKind:
        """`tail` ends in that row. `read_grids` yields all the rows above it, and may be slow."""
        *above, row = tail
        kinds = list(map(classify_cell, row))
        numbers = [
            index
            for index, kind in enumerate(kinds)
            if kind is Kind.NUMBER and self._kinds[index] in {Kind.NUMBER, Kind.EMPTY}
        ]
        labels = {index for index, kind in enumerate(kinds) if kind is not Kind.EMPTY} - {*numbers}
        is_labelled = any(re.search(LABEL, row[index][:100]) for index in labels)
        # A record has several attributes, or one that other records have too.
        is_bare = len({row[index] for index in labels}) <= 1 and all(
            kinds[index] is Kind.TEXT and all(other[index] != row[index] for other in above)
            for index in labels
        )
        # The columns in which the row lacks what each row above it has.
        gaps = {
            index
            for index, kind in enumerate(kinds)
            if (kind is Kind.EMPTY or (kind is Kind.TEXT and self._kinds[index].is_value))
            and all(classify_cell(other[index]) not in {kind, Kind.EMPTY} for other in above)
        }
        is_small_table = len(tail) < TAIL_ROWS
        may_be_total = is_labelled or (is_bare and (gaps or is_small_table))
        if not above or not (may_be_total or self._has_large_numbers(row, above, numbers)):
            return RowKind.DATA
        sums = self._sum_columns(tail, numbers, read_grids)
        if is_labelled:
            is_whole = any(re.match(WHOLE_LABEL, row[index][:100]) for index in labels)
            return _classify_labelled_row(sums, is_bare, bool(gaps), is_whole)
        has_label_gap = bool(gaps.intersection(self._label_indices))
        kind = _classify_unlabelled_row(sums, is_bare, bool(gaps), has_label_gap)
        # A word in place of the date, as in "Mean", marks a summary that need not add up.
        is_summary = is_bare and any(
            self._kinds[index] is Kind.DATE and index in gaps and row[index].strip().isalpha()
            for index in labels
        )
        return RowKind.AMBIGUOUS if kind is RowKind.DATA and is_summary and above[1:] else kind

    def _has_large_numbers(self, row: Cells, above: Sequence[Cells], numbers: list[int]) -> bool:
        large_count = 0
        for index in numbers:
            value = _estimate_number(row[index])
            sums = accumulate(_estimate_number(other[index][:50]) for other in above)
            large_count += bool(value) and all(value >= 0.6 * total for total in sums)
        return bool(large_count) and 3 * large_count >= len(numbers)

    def _sum_columns(
        self,
        tail: Sequence[Cells],
        indices: list[int],
        read_grids: Callable[[], Iterable[pl.DataFrame]],
    ) -> list[ColumnSum]:
        if not indices:
            return []
        # One parser, as the columns of a file share their decimal mark.
        parser = NumberParser("float64", self._decimal)
        cells = [row[index] for row in tail for index in indices]
        values = parser.parse_values(pl.Series(cells, dtype=pl.String)).tail(len(indices))
        number = pl.col("number")
        parts = [
            pl.DataFrame({"number": parser.parse_values(pl.concat(grid[:, indices].get_columns()))})
            .group_by(column=pl.int_range(pl.len()) // grid.height)
            .agg(total=number.sum(), count=(number != 0).sum(), low=number.min(), high=number.max())
            for grid in read_grids()
            if grid.height
        ]
        totals = (
            pl.concat(parts)
            .group_by("column")
            .agg(pl.col("total", "count").sum(), pl.col("low").min(), pl.col("high").max())
            .sort("column")
            .fill_null(0)
        )
        rows = zip(values, totals.drop("column").rows(), strict=True)
        return [ColumnSum(value, *row) for value, row in rows if value is not None]

    def find_subtotals(self, grid: pl.DataFrame) -> pl.Series | None:
        """Subtotals recur, so after a first grid with none only an evident one is looked for."""
        if not (self._number_indices and grid.height):
            return None
        is_full_scan, self._is_first_grid = self._is_first_grid or self._has_subtotals, False
        labels = [grid.to_series(index) for index in self._label_indices]
        is_sparse = None
        complete_count = sum(not label.has_nulls() for label in labels)
        if complete_count < min(2, len(labels)):
            filled_count = pl.sum_horizontal(label.is_not_null() for label in labels)
            is_sparse = pl.select(filled_count < min(2, len(labels))).to_series()
        texts = [grid.to_series(index) for index in {0, *self._text_indices[:3]}]
        masks = []
        if is_sparse is not None and (indices := is_sparse.arg_true()).len():
            is_evident = _match_any([text.gather(indices) for text in texts], WHOLE_LABEL)
            masks.append(is_sparse.clone().scatter(indices, is_evident))
        if is_full_scan:
            masks += self._check_candidates(grid, _match_any(texts, LABEL), is_labelled=True)
            if len(labels) == 1:  # "Ash" and then "Ash, all orders".
                label, previous = pl.lit(labels[0]), pl.lit(labels[0]).shift()
                extends = label.str.contains(previous, literal=True) & (label != previous)
                is_sparse = pl.select(extends.fill_null(False) | label.is_null()).to_series()
            if is_sparse is not None:
                masks += self._check_candidates(grid, is_sparse, is_labelled=False)
        if not (masks := [mask for mask in masks if mask.any()]):
            return None
        self._has_subtotals = True
        return pl.select(pl.any_horizontal(masks)).to_series()

    def _check_candidates(
        self, grid: pl.DataFrame, is_candidate: pl.Series, is_labelled: bool
    ) -> list[pl.Series]:
        """A few rows of a large table equal a sum by chance, so most of the candidates must."""
        if not is_candidate.any():
            return []
        parser = NumberParser("float64", self._decimal)
        columns = [parser.parse_values(grid.to_series(i)) for i in self._number_indices[:20]]
        numbers = pl.DataFrame({str(index): column for index, column in enumerate(columns)})
        is_candidate &= numbers.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
        # A subtotal follows its rows or, in a pivot table, leads them.
        for step in (1, -1):
            rows = numbers.with_columns(is_candidate=is_candidate)[::step]
            group_sizes = _find_summed_groups(rows)
            is_common = 2 * len(group_sizes) >= is_candidate.sum()
            min_size = 1 if is_labelled and len(self._label_indices) < 2 else 2
            if is_common and max(group_sizes, default=0) >= min_size:
                return [is_candidate]
        return []


def _match_any(texts: list[pl.Series], pattern: str) -> pl.Series:
    mask = texts[0].str.contains(pattern)
    for text in texts[1:]:
        mask |= text.str.contains(pattern)
    return mask.fill_null(False)


def _find_summed_groups(rows: pl.DataFrame) -> list[int]:
    """Return the size of each group of rows whose sums are the numbers of the next candidate."""
    numbers, is_candidate = pl.exclude("is_candidate", "group"), pl.col("is_candidate")
    groups = (
        rows.group_by(group=is_candidate.cum_sum() - is_candidate)
        .agg(
            ((numbers.last() * 2 - numbers.sum()).abs() < 0.011).name.prefix("equal"),
            (numbers.last() != 0).name.prefix("nonzero"),
            is_candidate.last(),
            size=pl.len() - 1,
        )
        .filter(
            is_candidate,
            pl.all_horizontal(pl.col("^equal.*$").fill_null(True)),
            pl.any_horizontal(pl.col("^nonzero.*$")),
        )
    )
    return groups["size"].to_list()


def _classify_labelled_row(
    sums: list[ColumnSum], is_bare: bool, has_gaps: bool, is_whole_label: bool
) -> RowKind:
    has_match = any(column.is_match for column in sums)
    mismatches = [column for column in sums if column.is_mismatch]
    weight = sum(column.weight for column in sums)
    if not is_bare:
        adds_up = not mismatches and any(c.is_match and c.nonzero_count > 1 for c in sums)
        return RowKind.AMBIGUOUS if adds_up or weight >= RECORD_WEIGHT else RowKind.DATA
    is_convincing = has_gaps or weight >= CONVINCING_WEIGHT
    # A total row has averages for prices and rates.
    are_averages = is_convincing and all(c.low <= c.value <= c.high for c in mismatches)
    if has_match and (are_averages or (is_whole_label and not mismatches)):
        return RowKind.TOTAL
    is_suspect = has_match or has_gaps or any(column.has_size_of_total for column in sums)
    return RowKind.AMBIGUOUS if is_suspect else RowKind.DATA


def _classify_unlabelled_row(
    sums: list[ColumnSum], is_bare: bool, has_gaps: bool, has_label_gap: bool
) -> RowKind:
    weight = sum(column.weight for column in sums)
    adds_up = not any(column.is_mismatch for column in sums)
    if is_bare and has_label_gap:
        if adds_up and weight >= CONVINCING_WEIGHT:
            return RowKind.TOTAL
        is_large = bool(sums) and all(
            c.has_size_of_total and c.nonzero_count > 2 and c.value / c.total < 2 for c in sums
        )
        if (
            is_large
            or weight
            or (adds_up and any(c.is_match and c.nonzero_count > 1 for c in sums))
        ):
            return RowKind.AMBIGUOUS
    threshold = SUSPECT_WEIGHT if is_bare and (has_gaps or adds_up) else RECORD_WEIGHT
    return RowKind.AMBIGUOUS if weight >= threshold else RowKind.DATA
