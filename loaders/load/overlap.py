"""Decides whether the rows that two loads share show that one repeats the other.

Equal rows alone prove nothing: two shops, or two days, can sell the same thing.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

from loaders.state.load import Load
from loaders.warehouses.records import Row

# A run is RUN_ROWS of a load's first or last EDGE_ROWS, in the same sequence in the other load.
RUN_ROWS = 10
EDGE_ROWS = 15
# Where rows repeat within a load, fewer shared rows than this can be chance.
MIN_SHARED_ROWS = 3


class Run(NamedTuple):
    """New row n is old row n + `offset`, for the rows from `start` to `end` that were compared."""

    offset: int
    length: int
    distinct_count: int
    # Rows of the run that occur nowhere else in either load.
    unique_count: int
    start: int
    end: int


class PeriodCounts(NamedTuple):
    """Row counts over the days, or the instants, in which both loads have rows."""

    old_count: int
    # The most that could be shared.
    comparable_count: int
    largest_contained_count: int


@dataclass(frozen=True)
class Overlap:
    old: Load
    new: Load
    shared_count: int
    # Of the shared rows, those that occur equally often in both loads.
    equal_frequency_count: int
    distinct_count: int
    has_repeats: bool
    first_old_position: int
    last_old_position: int
    first_new_position: int
    last_new_position: int
    # By day, and then by instant if the dates have times. Empty with no date in common.
    periods: list[PeriodCounts]
    runs: list[Run]

    @classmethod
    def from_rows(cls, old: Load, new: Load, rows: list[Row]) -> Self:
        """`rows` are one old load's rows of compare_loads.sql."""
        row = rows[0]
        totals = {name: int(row[name]) for name in cls.__annotations__ if name in row}
        periods = [
            PeriodCounts(*(int(row[f"{period}_{name}"] or 0) for name in PeriodCounts._fields))
            for period in ("row_day", "row_time")
            if f"{period}_old_count" in row
        ]
        runs = [
            Run(*(int(row[f"run_{name}"]) for name in Run._fields))
            for row in rows
            if row["run_length"]
        ]
        totals["has_repeats"] = bool(totals["has_repeats"])
        return cls(old, new, periods=periods, runs=runs, **totals)

    @property
    def is_evidence(self) -> bool:
        return self.repeats_a_period or self.covers_most_of_a_load or self.run is not None

    @property
    def repeats_a_period(self) -> bool:
        """Whether the loads have the same rows on their common days, beyond chance."""
        if not self.periods:
            return False
        is_mostly_shared = 2 * self.equal_frequency_count > self.periods[0].comparable_count
        return (is_mostly_shared and self.shared_count >= MIN_SHARED_ROWS) or any(
            period.largest_contained_count >= RUN_ROWS
            or (period.largest_contained_count and 2 * self.shared_count > period.comparable_count)
            for period in self.periods
        )

    @property
    def covers_most_of_a_load(self) -> bool:
        old_count, new_count = self.old.loaded_row_count, self.new.loaded_row_count
        if self.shared_count >= 0.9 * max(old_count, new_count):
            return True
        if self.has_repeats and self.shared_count < MIN_SHARED_ROWS:
            return False
        # A row that is common in the source is shared by chance, but rarely as often.
        return self.shared_count == old_count or 2 * self.equal_frequency_count > min(
            old_count, new_count
        )

    @property
    def complete_runs(self) -> list[Run]:
        """The runs that are long enough, or that end where a load does. The longest is first."""
        old, new_row_count = self.old, self.new.read_row_count
        # Rejected and duplicate rows leave gaps in a load's row numbers.
        last_positions = {old.loaded_row_count, old.read_row_count}
        first_positions = {1, old.duplicate_row_count + 1}
        return [
            run
            for run in sorted(self.runs, key=lambda run: (-run.length, abs(run.offset)))
            if (run.length >= min(RUN_ROWS, new_row_count) and self._is_continued(run))
            or (run.start == 1 and run.end + run.offset in last_positions)
            or (run.end == new_row_count and run.start + run.offset in first_positions)
        ]

    def _is_continued(self, run: Run) -> bool:
        """A repeated order is a run too, but the loads differ again after it."""
        old = self.old
        span = min(self.new.read_row_count, old.read_row_count - run.offset) - max(0, -run.offset)
        return 2 * self.shared_count > min(span, old.loaded_row_count)

    @property
    def run(self) -> Run | None:
        """The longest complete run that is not likely to be chance."""
        return next(filter(self._is_distinctive, self.complete_runs), None)

    def _is_distinctive(self, run: Run) -> bool:
        return (
            not self.has_repeats
            or run.unique_count > 1
            # Loads that share rows by chance share them elsewhere too.
            or run.length == self.shared_count
            or 2 * run.distinct_count > RUN_ROWS
            # Equal dates make chance far less likely.
            or (bool(self.periods) and (run.unique_count > 0 or 1 < run.length < RUN_ROWS))
        )

    @property
    def is_block(self) -> bool:
        """Whether the shared rows are consecutive in both loads."""
        old_span = self.last_old_position - self.first_old_position + 1
        return self.last_new_position - self.first_new_position + 1 == old_span == self.shared_count

    def get_new_span(self, run: Run | None) -> range:
        """Return the new rows from the first to the last shared one, as aligned by any `run`."""
        if not run:
            return range(self.first_new_position, self.last_new_position + 1)
        last = min(self.new.read_row_count, self.last_old_position - run.offset)
        return range(max(1, self.first_old_position - run.offset), last + 1)

    def adjoins(self, others: list[Overlap]) -> bool:
        """Return whether, in the new load, the shared rows are beside an edge or `others`' rows."""
        spans = [overlap.get_new_span(overlap.run) for overlap in others]
        starts = {self.new.read_row_count + 1, *(span.start for span in spans)}
        stops = {1, *(span.stop for span in spans)}
        return self.first_new_position in stops or self.last_new_position + 1 in starts

    @property
    def has_changed_rows(self) -> bool:
        """Whether the new load covers rows of the old one that it does not share."""
        if not self.run:
            return self.is_correction and self.shared_count < self.old.loaded_row_count
        gap_count = self.old.gap_count + self.new.gap_count
        return self.shared_count < len(self.get_new_span(self.run)) - gap_count

    @property
    def is_correction(self) -> bool:
        """Whether the new load has a counterpart for every part of the old one."""
        old_count, new_count = self.old.loaded_row_count, self.new.loaded_row_count
        if self.shared_count == old_count:
            return True
        if 2 * self.shared_count <= old_count:
            return False
        if self.periods and self.periods[0].old_count < old_count:
            return False
        if (run := self.run) and run.offset * (run.offset + new_count - old_count) > 0:
            return False  # A window that has moved: each load extends past the other at one end.
        return (
            self.first_old_position <= self.first_new_position
            and self.old.read_row_count - self.last_old_position
            <= self.new.read_row_count - self.last_new_position
        )
