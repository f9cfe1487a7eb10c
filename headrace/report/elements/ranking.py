"""A bar chart: the groups with the highest values."""

from operator import itemgetter

from headrace.dbt.report_meta import ChartConfig
from headrace.report.elements.batch import Element, Plan, Query
from headrace.report.elements.sql import (
    Scope,
    render_empty_reason,
    render_fraction,
    render_measure_columns,
)
from headrace.report.elements.values import format_label, read_measure, round_measure

MAX_BARS = 40


def render_ranking(scope: Scope, config: ChartConfig, label: str, limit: int, *extra: str) -> str:
    """Rank the values of `label` by the first measure. `extra` are more aggregate columns."""
    fractions = [render_fraction(config, y) for y in config.measures.values()]
    value = "chart_numerator_0" + (" / nullif(chart_denominator_0, 0)" if fractions[0][1] else "")
    return f"""
        select
            *, count(*) over () as chart_groups, count({value}) over () as chart_valued_groups,
            max(chart_group_as_of) over () as chart_as_of,
            row_number() over (order by {value} desc nulls last, chart_label nulls last) as chart_rank
        from (
            select
                {label} as chart_label, {", ".join([render_measure_columns(fractions), *extra])},
                {scope.render_date_bound("max", config.as_of)} as chart_group_as_of,
                {render_empty_reason(config)} as chart_reason
            {scope.render_from()} group by 1
        )
        order by chart_rank limit {limit}"""


def query_ranking(scope: Scope, config: ChartConfig) -> Plan[Element]:
    ranking = render_ranking(scope, config, config.x, min(config.top, MAX_BARS))
    rows = yield Query(ranking, MAX_BARS)
    rows = sorted(rows, key=itemgetter("chart_rank"))
    items = [
        {
            "label": format_label(row["chart_label"]),
            "values": [
                round_measure(read_measure(row, index), config)
                for index in range(len(config.measures))
            ],
        }
        for row in rows
        if read_measure(row) is not None
    ]
    first = rows[0] if rows else {}
    return {
        "names": list(config.measures),
        "items": items,
        "item_count": first.get("chart_valued_groups", 0),
        "unvalued_count": first.get("chart_groups", 0) - first.get("chart_valued_groups", 0),
        "as_of": first.get("chart_as_of"),
        "reason": first.get("chart_reason"),
        "has_rows": bool(rows),
    }
