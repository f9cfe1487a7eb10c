"""The days between a source's files, for which no rows means no data rather than zero."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date

from headrace.report.elements.sql import Scope
from loaders.state.load import IS_ACTIVE, Load


def render_gaps(scope: Scope) -> str:
    """Return an expression that lists each gap as the covered dates on either side of it."""
    names = ", ".join(f"'{name}'" for name in scope.model.source_names) or "''"
    # A load that is not built yet fills no gap. A table or a stream is read without gaps, so
    # its loads, which have no size, count as one.
    return f"""(
        select string_agg(concat(cast(chart_before as string), '/', cast(chart_after as string)), ' ')
        from (
            select
                chart_after,
                max(chart_until) over (
                    partition by source order by chart_after
                    rows between unbounded preceding and 1 preceding
                ) as chart_before
            from (
                select
                    source, if(size_bytes is null, 0, load_id) as chart_load,
                    min(first_date) as chart_after, max(last_date) as chart_until
                from {scope.warehouse.qualify_raw_table(Load.table)}
                where {IS_ACTIVE} and source in ({names}) and first_date is not null
                    and revision <= {scope.built_revision}
                group by 1, 2
            )
        )
        where chart_after > date_add(chart_before, interval 1 day)
    )"""


@dataclass(frozen=True)
class LoadGaps:
    # Sorted and disjoint ranges of date ordinals.
    ranges: Sequence[range]
    # The days on which the model has a figure other than zero, which some load must have covered.
    active_days: frozenset[date]
    active_weekdays: frozenset[int]

    def iterate_days(self, first: date, last: date) -> Iterator[date]:
        """Yield the days from `first` to `last` that no load covers."""
        start, stop = first.toordinal(), last.toordinal() + 1
        index = bisect_left(self.ranges, start + 1, key=lambda gap: gap.stop)
        while index < len(self.ranges) and (gap := self.ranges[index]).start < stop:
            days = map(date.fromordinal, range(max(start, gap.start), min(stop, gap.stop)))
            yield from (day for day in days if day not in self.active_days)
            index += 1


def parse_gaps(gaps_text: str | None, days_text: str | None) -> LoadGaps:
    """The gaps of several sources may overlap."""
    ranges: list[range] = []
    for gap in sorted((gaps_text or "").split()):
        before, stop = (date.fromisoformat(text).toordinal() for text in gap.split("/"))
        start = max(before + 1, ranges[-1].stop if ranges else 0)
        if start < stop:
            ranges.append(range(start, stop))
    days = frozenset(map(date.fromisoformat, (days_text or "").split() if ranges else []))
    return LoadGaps(ranges, days, frozenset(day.weekday() for day in days))
