"""A line or column chart: one or more series, at each grain that the reader can choose."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from functools import cached_property
from operator import itemgetter
from typing import Any

from headrace.dbt.report_meta import ChartConfig
from headrace.report.elements import axes as x_axes
from headrace.report.elements.axes import Axis
from headrace.report.elements.batch import Element, Plan, Query
from headrace.report.elements.periods import DateCoverage, Period, query_coverage
from headrace.report.elements.ranking import render_ranking
from headrace.report.elements.sql import Scope, render_fraction, render_measure_columns
from headrace.report.elements.values import NULL_LABEL, format_label, read_measure, round_measure
from loaders.errors import HeadraceError
from loaders.warehouses.records import Row

MAX_CHOICES = 300
# Of all of a chart's series, at one grain.
MAX_POINTS = 80_000


def query_series(scope: Scope, config: ChartConfig) -> Plan[Element]:
    x, choice = config.x, _render_choice(config)
    valued_x = f"if(({next(iter(config.measures.values()))}) is null, null, {x})"
    bounds = f"min({valued_x}) as chart_first, max({valued_x}) as chart_last"
    ranking = render_ranking(scope, config, choice, MAX_CHOICES, bounds, f"max({x}) as chart_x")
    choices = sorted((yield Query(ranking, MAX_CHOICES)), key=itemgetter("chart_rank"))
    sample = next((row["chart_x"] for row in choices if row["chart_x"] is not None), None)
    if sample is None:
        reason = f"No row has a value for {x}." if choices else None
        return {"items": [], "reason": reason, "has_rows": bool(choices)}
    if not isinstance(sample, Hashable):
        raise HeadraceError("x must be a date, a number or text.")
    series_count, coverage = len(choices) * len(config.measures), None
    max_points = MAX_POINTS // series_count
    if isinstance(sample, date):
        coverage = yield from query_coverage(
            scope, config, x, config.measures.values(), config.days
        )
        assert coverage
        axes = x_axes.build_date_axes(scope, config, coverage, max_points)
        x, has_null_x = f"cast({x} as date)", coverage.has_undated_rows
    else:
        is_number = type(sample) in {int, float, Decimal}
        query_axis = x_axes.query_number_axis if is_number else x_axes.query_text_axis
        axis, has_null_x = yield from query_axis(scope, x, max_points)
        axes = [axis]

    choice_count = choices[0]["chart_groups"]
    sql = _render_points(scope, config, x, choice, axes, choice_count > MAX_CHOICES)
    rows = yield Query(sql, series_count * sum(len(axis.keys) for axis in axes))
    points: dict[tuple[str, str], dict[Any, Row]] = defaultdict(dict)
    keys = {axis.name: set(axis.keys) for axis in axes}
    for row in rows:
        if row["chart_key"] not in keys[row["chart_axis"]]:
            raise HeadraceError(f"{config.x} has values that are too precise or too large to plot.")
        points[row["chart_choice"], row["chart_axis"]][row["chart_key"]] = row
    builder = _SeriesBuilder(scope, config, coverage, axes, points)
    return {
        "type": config.type,
        "stacked": config.stacked,
        "has_picker": bool(config.picker),
        "selected": config.selected,
        "axes": [{"name": axis.name, "labels": axis.labels, "note": axis.note} for axis in axes],
        "default_axis": _select_default_axis(config, coverage, axes),
        "row_days": coverage.max_row_days if coverage else 1,
        "is_text_axis": isinstance(sample, str),
        "has_null_x": has_null_x,
        "has_rows": True,
        "items": [
            builder.build_series(row, index, row["chart_label"] if config.picker else name)
            for row in choices
            for index, name in enumerate(config.measures)
        ],
        "item_count": choice_count * len(config.measures),
    }


def _render_choice(config: ChartConfig) -> str:
    return f"coalesce(cast({config.picker} as string), '{NULL_LABEL}')" if config.picker else "''"


def _render_points(
    scope: Scope, config: ChartConfig, x: str, choice: str, axes: list[Axis], is_limited: bool
) -> str:
    """Aggregate once for each `x`, then merge those numerators and denominators for each axis."""
    measures = list(config.measures.values())
    fractions = [render_fraction(config, y) for y in measures]
    merge = config.aggregate if config.aggregate in {"min", "max"} else "sum"
    merged = render_measure_columns(
        (f"{merge}(chart_numerator_{index})", denominator and f"sum(chart_denominator_{index})")
        for index, (_, denominator) in enumerate(fractions)
    )
    columns, conditions = render_measure_columns(fractions), [f"({x}) is not null"]
    if config.days:
        columns += f", max(if(({measures[0]}) is null, null, {config.days})) as chart_days"
        merged += ", sum(chart_days) as chart_covered_days"
    if is_limited:
        ranking = render_ranking(scope, config, choice, MAX_CHOICES)
        conditions.append(f"{choice} in (select chart_label from ({ranking}))")
    selects = (
        f"select '{axis.name}' as chart_axis, {axis.key} as chart_key, chart_choice, {merged} "
        f"from chart_points where {axis.condition} group by 2, 3"
        for axis in axes
    )
    return (
        f"with chart_points as (select {x} as chart_x, {choice} as chart_choice, {columns} "
        f"{scope.render_from(*conditions)} group by 1, 2) {' union all '.join(selects)}"
    )


def _select_default_axis(
    config: ChartConfig, coverage: DateCoverage | None, axes: list[Axis]
) -> str:
    # The daily axis leaves out the rows that cover several days.
    names = [
        axis.name
        for axis in axes
        if not (axis.name == "day" and coverage and coverage.max_row_days > 1)
    ]
    if config.grain in names:
        return config.grain
    readable = (axis.name for axis in axes if axis.name in names and x_axes.is_readable(axis))
    return next(readable, names[-1])


@dataclass
class _SeriesBuilder:
    scope: Scope
    config: ChartConfig
    coverage: DateCoverage | None
    axes: list[Axis]
    # By choice and axis, then by key.
    points: dict[tuple[str, str], dict[Any, Row]]

    @property
    def fills_zeros(self) -> bool:
        config = self.config
        if config.missing:
            return config.missing == "zero"
        is_daily = self.coverage and self.coverage.spacing == "day" and not config.days
        return bool(config.is_additive and is_daily)

    @cached_property
    def _unloaded_indices(self) -> dict[str, list[int]]:
        """By axis, the points that no load covers."""
        if not (coverage := self.coverage):
            return {}
        return {
            axis.name: [
                i for i, p in enumerate(axis.periods or axis.labels) if coverage.is_unloaded(p)
            ]
            for axis in self.axes
        }

    @cached_property
    def _missing_day_counts(self) -> dict[Period, int]:
        coverage, periods = self.coverage, (p for axis in self.axes for p in axis.periods or [])
        return {period: coverage.count_missing_days(period) for period in periods if coverage}

    def build_series(self, choice: Row, index: int, name: str) -> Element:
        has_values = read_measure(choice, index) is not None
        values, partial = {}, {}
        for axis in self.axes:
            omits_rows = self.config.days and axis.name == "day"
            absent = 0 if has_values and self.fills_zeros and not omits_rows else None
            rows = list(map(self.points[choice["chart_label"], axis.name].get, axis.keys))
            values[axis.name] = [
                round_measure(read_measure(row, index), self.config) if row else absent
                for row in rows
            ]
            for point in self._unloaded_indices.get(axis.name, []):
                values[axis.name][point] = None
            partial[axis.name] = self._describe_periods(axis, choice, rows, values[axis.name])
        reason = None if has_values else choice["chart_reason"]
        return {"name": format_label(name), "reason": reason, "values": values, "partial": partial}

    def _describe_periods(
        self, axis: Axis, choice: Row, rows: list[Row | None], values: list[Any]
    ) -> dict[int, str]:
        """Return a note for each point that does not cover exactly its period."""
        config, coverage, notes = self.config, self.coverage, {}
        if not (coverage and axis.periods):
            return notes
        extent = x_axes.get_date_extent(config, coverage)
        if config.picker and not self.fills_zeros and coverage.spacing == "day":
            bounds = (choice["chart_first"], choice["chart_last"])
            extent = Period(*map(_convert_to_date, bounds)) if all(bounds) else extent
        for index, (period, row) in enumerate(zip(axis.periods, rows, strict=True)):
            if values[index] is None:
                continue
            length = period.day_count
            if config.days and row:
                covered = int(row["chart_covered_days"] or 0)
                # Four or five weekly rows distort a month's sum, but not its rate.
                tolerance = 0 if config.is_additive else coverage.max_row_days - 1
            else:
                covered, tolerance = period.intersect(extent).day_count, 0
                if self._missing_day_counts[period]:
                    covered -= coverage.count_missing_days(period.intersect(extent))
            if covered < length - tolerance:
                notes[index] = f"{covered} of {length} days"
            elif covered > length and config.is_additive:
                notes[index] = f"{covered} days, not {length}"
            elif period.contains(self.scope.loaded_on):
                notes[index] = "in progress when loaded"
        return notes


def _convert_to_date(value: date) -> date:
    return value.date() if isinstance(value, datetime) else value
