"""Finds the earlier loads that an appended load repeats, and removes the repeated rows."""

import polars as pl

from loaders.config.sources import NUMBER_TYPES, TEMPORAL_TYPES, Source
from loaders.errors import InvalidInputError
from loaders.formatting import format_load_ids
from loaders.load.comparison import RowComparer, get_common_columns
from loaders.load.overlap import MIN_SHARED_ROWS, RUN_ROWS, Overlap
from loaders.state.load import Load
from loaders.warehouses.base import Warehouse

# For one load to be an edit of another, this share of the smaller must match, numbers aside.
EDIT_SHARE = 0.8
MIN_EDIT_SIZE_RATIO = 0.25
# Bounds the queries for a wide table.
MAX_COLUMNS_TRIED = 8


class DuplicateDetector:
    def __init__(self, warehouse: Warehouse, source: Source, new: Load) -> None:
        self._warehouse, self._source, self._new = warehouse, source, new
        self._types = {column.name: column.type for column in source.columns}
        self.comparer = RowComparer(warehouse, source, new)

    def is_repeat(self, overlap: Overlap) -> bool:
        return overlap.is_evidence or self._has_shared_identifiers(overlap)

    def _has_shared_identifiers(self, overlap: Overlap) -> bool:
        """With no dates and no common order, look for a unique column that decides the row."""
        if overlap.periods or overlap.has_repeats or overlap.shared_count < RUN_ROWS:
            return False
        columns = get_common_columns([overlap.old, self._new])
        names = [name for name in columns if self._types[name] in {"string", "int64"}]
        return any(
            not match.has_repeats and match.shared_count == overlap.shared_count
            for name in names[:MAX_COLUMNS_TRIED]
            for match in self.comparer.compare_loads([overlap.old], [name])
        )

    def find_edit(self, old: Load) -> Overlap | None:
        """Return the overlap on the other columns, if the new load is `old` with values edited."""
        counts = old.loaded_row_count, self._new.loaded_row_count
        if min(counts) < MIN_EDIT_SIZE_RATIO * max(counts):
            return None
        names = list(get_common_columns([old, self._new]))
        numbers = [name for name in names if self._types[name] in NUMBER_TYPES]
        dates = [name for name in names if self._types[name] in TEMPORAL_TYPES]
        labels = [name for name in names if name not in numbers]
        overlap = self._compare_columns(old, labels)
        if overlap and self._has_same_rows(overlap, labels):
            return overlap
        if not labels or (overlap and overlap.shared_count >= EDIT_SHARE * min(counts)):
            # The labels do not tell the rows apart, so only one number may differ.
            for edited in numbers[:MAX_COLUMNS_TRIED]:
                others = [name for name in names if name != edited]
                overlap = self._compare_columns(old, others)
                if overlap and self._has_same_rows(overlap, others):
                    return overlap
        overlap = self._compare_columns(old, dates) if counts[0] == counts[1] else None
        is_series = overlap and overlap.distinct_count >= MIN_SHARED_ROWS
        return overlap if overlap and is_series and self._is_aligned(overlap, dates) else None

    def _compare_columns(self, old: Load, names: list[str]) -> Overlap | None:
        return next(iter(self.comparer.compare_loads([old], names)), None)

    def _has_same_rows(self, overlap: Overlap, names: list[str]) -> bool:
        """Either the columns tell the rows apart, or they are equal row by row."""
        row_count = min(overlap.old.loaded_row_count, self._new.loaded_row_count)
        if overlap.distinct_count >= max(EDIT_SHARE * row_count, MIN_SHARED_ROWS):
            return True
        is_constant = overlap.distinct_count == 1 and row_count > 1 and not overlap.periods
        return not is_constant and self._is_aligned(overlap, names)

    def _is_aligned(self, overlap: Overlap, names: list[str]) -> bool:
        row_count = max(overlap.old.loaded_row_count, self._new.loaded_row_count)
        return (
            overlap.shared_count == row_count
            and self.comparer.find_aligned_rows(overlap.old, 0, names).len() == row_count
        )

    def remove_duplicates(self, overlaps: list[Overlap]) -> None:
        """Unstage the new rows that the old loads hold, and record that it depends on those."""
        aligned = {overlap.old: self._find_run_rows(overlap) for overlap in overlaps}
        if runs := [rows for rows in aligned.values() if rows is not None]:
            self._unstage_rows(pl.concat(runs).unique())
        if unaligned := [old for old, rows in aligned.items() if rows is None]:
            self._unstage_rows(self.comparer.find_shared_rows(unaligned))
        self._new.set_dependencies({old.load_id for old in aligned})

    def _find_run_rows(self, overlap: Overlap) -> pl.Series | None:
        """Return the rows of a run that spans the overlap. Equal rows outside one are new."""
        run = overlap.run or next(iter(overlap.complete_runs), None)
        if not run or overlap.shared_count == overlap.old.loaded_row_count:
            return None
        has_other_evidence = overlap.repeats_a_period or overlap.covers_most_of_a_load
        if has_other_evidence and run.length < min(RUN_ROWS, overlap.shared_count / 2):
            return None
        rows = self.comparer.find_aligned_rows(overlap.old, run.offset)
        gap_count = overlap.old.gap_count + self._new.gap_count
        expected_count = min(len(overlap.get_new_span(run)) - gap_count, overlap.shared_count)
        return rows if rows.len() >= expected_count else None

    def _unstage_rows(self, row_numbers: pl.Series) -> None:
        self._warehouse.unstage_rows(self._source.raw_table, self._new.load_id, row_numbers)
        self._new.loaded_row_count -= row_numbers.len()
        self._new.duplicate_row_count += row_numbers.len()

    def check_no_corrected_rows(self, overlaps: list[Overlap], superseded: list[Load]) -> None:
        """Refuse rows that a correction has replaced, which deduplication would bring back."""
        shared_counts = {overlap.old.load_id: overlap.shared_count for overlap in overlaps}
        originals = [load for load in superseded if load.superseded_by in shared_counts]
        for overlap in self.comparer.compare_loads(originals):
            successor_id = overlap.old.superseded_by or 0
            if overlap.shared_count > shared_counts[successor_id]:
                raise InvalidInputError(
                    f"the input has rows of load {overlap.old.load_id} that "
                    f"{format_load_ids([successor_id])} corrected, and deduplicating would add them "
                    "back. Export it again, or add it whole with --again."
                )
