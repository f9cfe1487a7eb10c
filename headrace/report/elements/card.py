"""A card: one figure over all rows, and its change between the last two whole periods."""

from decimal import Decimal
from itertools import islice

from headrace.dbt.report_meta import CardConfig
from headrace.report.elements.batch import Element, Plan, Query
from headrace.report.elements.periods import (
    GRAINS,
    DateCoverage,
    Period,
    iterate_periods,
    query_coverage,
)
from headrace.report.elements.sql import (
    Scope,
    render_empty_reason,
    render_fraction,
    render_measure_columns,
)
from headrace.report.elements.values import CONTEXT, encode_number, read_measure, round_measure


def query_card(scope: Scope, config: CardConfig) -> Plan[Element]:
    value, coverage = config.value or "1", None
    if config.date:
        coverage = yield from query_coverage(scope, config, config.date, [value])
    grain, periods = _select_periods(scope, coverage, config.period) if coverage else (None, [])
    conditions = [
        f"cast({config.date} as date) between date '{first}' and date '{last}'"
        for first, last in periods
    ]
    fractions = [render_fraction(config, value, c) for c in (None, *conditions)]
    counts = "".join(f"countif({c}) as chart_rows_{index}, " for index, c in enumerate(conditions))
    (row,) = yield Query(
        f"select {render_measure_columns(fractions)}, {counts}count(*) as chart_rows, "
        f"{scope.render_date_bound('max', config.as_of)} as chart_as_of, "
        f"{render_empty_reason(config)} as chart_reason {scope.render_from()}"
    )
    total, *values = (read_measure(row, index) for index in range(len(fractions)))
    if config.is_additive:  # No rows sum to zero, but rows of NULL have no sum.
        values = [v if row[f"chart_rows_{index}"] else Decimal(0) for index, v in enumerate(values)]
    return {
        "value": round_measure(total, config),
        "reason": row["chart_reason"],
        "has_rows": bool(row["chart_rows"]),
        "as_of": row["chart_as_of"],
        "extent": coverage and coverage.extent,
        "grain": grain,
        "periods": [
            {"range": period, "value": round_measure(figure, config)}
            for period, figure in zip(periods, values, strict=True)
        ],
        "change": _compute_change(config, *values) if values else None,
        "better": config.better,
    }


def _select_periods(
    scope: Scope, coverage: DateCoverage, requested: str
) -> tuple[str | None, list[Period]]:
    """Return the last two whole periods, at the coarsest grain up to `requested` with no gap."""
    extent = coverage.extent
    finest = GRAINS.index(coverage.spacing)
    # A month holds four or five weekly rows, so two months are not comparable.
    coarsest = finest if coverage.spacing == "week" else max(GRAINS.index(requested), finest)
    for grain in reversed(GRAINS[finest : coarsest + 1]):
        # Days such as a weekend between two daily files are passed over.
        candidates = (
            period
            for period in iterate_periods(extent, grain)
            if period.intersect(extent) == period and not period.contains(scope.loaded_on)
            if coverage.count_missing_days(period) or not coverage.is_unloaded(period)
        )
        periods = list(islice(candidates, 2))
        if len(periods) == 2 and not any(map(coverage.count_missing_days, periods)):
            return grain, periods
    return None, []


def _compute_change(
    config: CardConfig, current: Decimal | None, previous: Decimal | None
) -> Element | None:
    if current is None or previous is None:
        return None
    difference = CONTEXT.subtract(current, previous)
    change = {"sign": int(difference.compare(0)), "difference": round_measure(difference, config)}
    # A ratio to zero or to a loss has no meaning, and a percentage changes by points.
    if previous > 0 and config.format != "percent":
        ratio = CONTEXT.divide(difference, previous)
        change["ratio"] = encode_number(ratio.quantize(Decimal("0.001"), context=CONTEXT))
    return change
