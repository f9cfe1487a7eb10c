"""The x axis of a line or column chart: periods at each grain, numbers, or text."""

import math
from datetime import timedelta
from decimal import Decimal
from itertools import islice, pairwise
from typing import Any, NamedTuple

from headrace.dbt.report_meta import ChartConfig
from headrace.report.elements.batch import Plan, Query
from headrace.report.elements.periods import (
    GRAINS,
    DateCoverage,
    Period,
    get_period,
    iterate_periods,
)
from headrace.report.elements.sql import Scope
from headrace.report.elements.values import format_label
from loaders.errors import HeadraceError

MAX_PERIODS = 2000
MAX_STEPS = 400
# The first view shown is the finest that has the whole range in this many points.
MAX_DEFAULT_PERIODS = 260


class Axis(NamedTuple):
    # A grain, or "" if the reader has no choice.
    name: str
    # SQL on `chart_x`: the key of its point, and whether it is on the axis.
    key: str
    condition: str
    keys: list[Any]
    # Text, or for dates, the first and last day.
    labels: list[Any]
    note: str = ""
    periods: list[Period] | None = None
    # Whether it spans every row.
    is_whole: bool = True


def get_date_extent(config: ChartConfig, coverage: DateCoverage) -> Period:
    """A monthly or yearly row covers its whole period, unless `since` or `as_of` says less."""
    first, last = coverage.extent
    if coverage.spacing in {"month", "year"}:
        first = first if config.since else get_period(first, coverage.spacing).first
        last = last if config.as_of else get_period(last, coverage.spacing).last
    return Period(first, last)


def build_date_axes(
    scope: Scope, config: ChartConfig, coverage: DateCoverage, max_points: int
) -> list[Axis]:
    extent = get_date_extent(config, coverage)
    if coverage.spacing == "week":
        return [_build_weekly_axis(extent, min(max_points, MAX_PERIODS))]
    finest = GRAINS.index("week" if coverage.min_row_days > 1 else coverage.spacing)
    axes = []
    for grain in GRAINS[finest:]:
        is_last = grain == "year"
        if is_last and axes and is_readable(axes[-1]) and config.grain != grain:
            break
        limit = max_points if is_last else min(max_points, MAX_PERIODS)
        periods = list(islice(iterate_periods(extent, grain), limit))[::-1]
        is_whole = periods[0].first <= extent.first
        condition = f"chart_x >= date '{periods[0].first}'"
        if grain == "day" and config.days:
            condition += " and chart_days = 1"
        axes.append(
            Axis(
                name=grain,
                key=scope.render_period_start("chart_x", grain),
                condition=condition,
                keys=[period.first for period in periods],
                # A row that covers several days starts before its date, so before `extent`.
                labels=[p if coverage.max_row_days > 1 else p.intersect(extent) for p in periods],
                note="" if is_whole else f"Only the latest {len(periods):,} {grain}s.",
                periods=periods,
                is_whole=is_whole,
            )
        )
    return axes


def is_readable(axis: Axis) -> bool:
    return axis.is_whole and len(axis.keys) <= MAX_DEFAULT_PERIODS


def _build_weekly_axis(extent: Period, limit: int) -> Axis:
    """Nothing says whether such a date starts its week or ends it, so it is shown as it is."""
    weeks = range((extent.day_count + 6) // 7)
    days = [extent.first + timedelta(weeks=week) for week in weeks[-limit:]]
    note = "The rows are dated 7 days apart."
    if len(weeks) > limit:
        note += f" Only the latest {limit:,}."
    labels = [Period(day, day) for day in days]
    return Axis("", "chart_x", f"chart_x >= date '{days[0]}'", days, labels, note)


def query_number_axis(scope: Scope, x: str, max_points: int) -> Plan[tuple[Axis, bool]]:
    """Also return whether any row has no `x`."""
    (row,) = yield Query(
        f"select min({x}) as chart_low, max({x}) as chart_high, "
        f"count(*) - count({x}) as chart_nulls {scope.render_from()}"
    )
    low, high, limit = row["chart_low"], row["chart_high"], min(max_points, MAX_STEPS)
    if not (math.isfinite(low) and math.isfinite(high)):
        raise HeadraceError(f"x ranges from {low} to {high}. Keep it finite with the key where.")
    if isinstance(low, int) and high - low < limit:
        keys = list(range(low, high + 1))
        return Axis("", "chart_x", "true", keys, list(map(str, keys))), bool(row["chart_nulls"])
    low, high = Decimal(str(low)), Decimal(str(high))
    least = (high - low) / (limit - 2) or Decimal(1)
    steps = (Decimal(factor).scaleb(least.adjusted()) for factor in (1, 2, 5, 10))
    step = next(step for step in steps if step >= least)
    origin = math.floor(low / step) * step
    keys = list(range(math.floor((high - origin) / step) + 1))
    edges = [format_label(origin + key * step) for key in range(len(keys) + 1)]
    labels = [f"{start} to <{end}" for start, end in pairwise(edges)]
    # The division is in floats, in which 0.3 / 0.1 is just under 3.
    key = f"floor(round((chart_x - ({origin:f})) / {float(step)!r}, 9))"
    note = f"In steps of {format_label(step)}."
    return Axis("", key, "true", keys, labels, note), bool(row["chart_nulls"])


def query_text_axis(scope: Scope, x: str, max_points: int) -> Plan[tuple[Axis, bool]]:
    """Also return whether any row has no `x`."""
    limit = min(max_points, MAX_STEPS)
    values = f"""
        select
            chart_value, count(chart_value) over () as chart_values, count(*) over () as chart_groups,
            row_number() over (order by chart_value nulls last) as chart_rank
        from (select distinct {x} as chart_value {scope.render_from()})
        order by chart_rank limit {limit}"""
    rows = yield Query(values, limit)
    rows = sorted(rows, key=lambda row: row["chart_rank"])
    keys = [row["chart_value"] for row in rows if row["chart_value"] is not None]
    value_count = rows[0]["chart_values"]
    note = f"Only the first {limit:,} of {value_count:,} values." if value_count > limit else ""
    condition = f"chart_x in (select chart_value from ({values}))" if note else "true"
    axis = Axis("", "chart_x", condition, keys, list(map(format_label, keys)), note)
    return axis, rows[0]["chart_groups"] > value_count
