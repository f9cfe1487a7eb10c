"""Calendar periods, and which of them a model's dates cover."""

from calendar import monthrange
from collections.abc import Iterable, Iterator
from datetime import date, timedelta
from typing import NamedTuple

from headrace.dbt.report_meta import MeasureConfig
from headrace.report.elements.batch import Plan, Query
from headrace.report.elements.gaps import LoadGaps, parse_gaps, render_gaps
from headrace.report.elements.sql import Scope
from loaders.errors import HeadraceError

GRAINS = ("day", "week", "month", "year")
ONE_DAY = timedelta(days=1)


class Period(NamedTuple):
    first: date
    last: date

    @property
    def day_count(self) -> int:
        return max((self.last - self.first).days + 1, 0)

    def contains(self, day: date | None) -> bool:
        return bool(day and self.first <= day <= self.last)

    def intersect(self, other: Period) -> Period:
        return Period(max(self.first, other.first), min(self.last, other.last))


class DateCoverage(NamedTuple):
    # From the first date to the last, or as `since` and `as_of` give them.
    extent: Period
    # A grain coarser than a day if the rows are dated exactly that far apart.
    spacing: str
    has_undated_rows: bool
    # The least and the most days that a row covers.
    min_row_days: int
    max_row_days: int
    gaps: LoadGaps

    def is_unloaded(self, period: Period) -> bool:
        """Return whether no load covers any of its days."""
        return period.day_count == sum(1 for _ in self.gaps.iterate_days(*period))

    def count_missing_days(self, period: Period) -> int:
        """Count the days that no load covers, apart from the weekdays that never have a figure."""
        if self.spacing != "day":  # Nothing says which days such a row stands for.
            return period.day_count if self.is_unloaded(period) else 0
        days = self.gaps.iterate_days(*period.intersect(self.extent))
        return sum(day.weekday() in self.gaps.active_weekdays for day in days)


def get_period(day: date, grain: str) -> Period:
    match grain:
        case "week":
            first = day - timedelta(days=day.weekday())
            return Period(first, first + min(timedelta(days=6), date.max - first))
        case "month":
            return Period(day.replace(day=1), day.replace(day=monthrange(day.year, day.month)[1]))
        case "year":
            return Period(date(day.year, 1, 1), date(day.year, 12, 31))
    return Period(day, day)


def iterate_periods(extent: Period, grain: str) -> Iterator[Period]:
    """Yield the periods that overlap `extent`, the latest first."""
    period = get_period(extent.last, grain)
    yield period
    while period.first > extent.first:
        period = get_period(period.first - ONE_DAY, grain)
        yield period


def query_coverage(
    scope: Scope, config: MeasureConfig, column: str, values: Iterable[str], days: str | None = None
) -> Plan[DateCoverage | None]:
    """Return None if no row has a date. `days` is how many days a row covers, up to its date."""
    # A model may fill its own missing days with zeros, so those are no sign of a load.
    is_active = " or ".join(
        f"({value}) is not null" if config.aggregate == "count" else f"({value}) != 0"
        for value in values
    )
    (row,) = yield Query(f"""
        select
            min(chart_day) as chart_first, max(chart_day) as chart_last,
            min(chart_since) as chart_start, max(chart_as_of) as chart_end,
            count(chart_day) as chart_dates, count(*) - count(chart_day) as chart_undated,
            count(distinct extract(dayofweek from chart_day)) as chart_weekdays,
            count(distinct {scope.render_period_start("chart_day", "month")}) as chart_months,
            count(distinct extract(month from chart_day)) as chart_month_names,
            min(extract(day from chart_day)) as chart_min_day,
            max(extract(day from chart_day)) as chart_max_day,
            min(chart_shortest) as chart_min_days, max(chart_longest) as chart_max_days,
            string_agg(if(chart_active > 0, cast(chart_day as string), null), ' ') as chart_days,
            {render_gaps(scope)} as chart_gaps
        from (
            select
                cast({column} as date) as chart_day,
                {scope.render_date_bound("min", config.since)} as chart_since,
                {scope.render_date_bound("max", config.as_of)} as chart_as_of,
                countif({is_active}) as chart_active,
                min(nullif({days or 1}, 0)) as chart_shortest, max({days or 1}) as chart_longest
            {scope.render_from()} group by 1
        )""")
    if not row["chart_dates"]:
        return None
    spacing, first, last = "day", row["chart_first"], row["chart_last"]
    if not (isinstance(first, date) and isinstance(last, date)):
        raise HeadraceError(f"{column} ranges from {first} to {last}, outside the years 1 to 9999.")
    if row["chart_dates"] > 1 and not days:
        is_month_edge = row["chart_max_day"] == 1 or row["chart_min_day"] >= 28
        if is_month_edge and row["chart_months"] == row["chart_dates"]:
            spacing = "year" if row["chart_month_names"] == 1 else "month"
        elif row["chart_weekdays"] == 1:
            spacing = "week"
    if spacing != "week":
        first = min(row["chart_start"] or first, get_period(first, spacing).last)
        last = max(row["chart_end"] or last, get_period(last, spacing).first)
    return DateCoverage(
        extent=Period(first, last),
        spacing=spacing,
        has_undated_rows=bool(row["chart_undated"]),
        min_row_days=int(row["chart_min_days"] or 1),
        max_row_days=int(row["chart_max_days"] or 1),
        gaps=parse_gaps(row["chart_gaps"], row["chart_days"]),
    )
