"""A table: a model's first rows, with every value exact."""

import re
from contextlib import suppress
from decimal import Decimal
from operator import itemgetter
from typing import Any

from headrace.dbt.report_meta import ColumnConfig, TableConfig, format_heading
from headrace.delivery.files import format_decimals
from headrace.report.elements.batch import MAX_BATCHED_ROWS, Element, Plan, Query
from headrace.report.elements.sql import Scope
from headrace.report.elements.values import EXACT_DIGITS, MAX_EXACT, encode_number, format_label
from loaders.config.targets import Dialect
from loaders.errors import HeadraceError, translate_errors

MAX_CELL_LENGTH = 1000
NUMBER_TYPES = {int, float, Decimal}


def query_table(scope: Scope, config: TableConfig) -> Plan[Element]:
    partition = config.partition_by
    (counts,) = yield Query(
        f"select count(*) as chart_rows, {scope.render_date_bound('max', config.as_of)} as chart_as_of, "
        f"{f'count(distinct {partition}) + max(if(({partition}) is null, 1, 0))' if partition else 0} "
        f"as chart_partitions {scope.render_from()}"
    )
    row_count, rows_per_partition = counts["chart_rows"], None
    if partition and row_count > config.limit >= counts["chart_partitions"]:
        rows_per_partition = config.limit // counts["chart_partitions"]
    sql = _render_rows(scope, config, rows_per_partition)
    value_lists, max_row_count = None, min(row_count, config.limit)
    # Batching saves only BigQuery's jobs.
    if max_row_count > MAX_BATCHED_ROWS or scope.warehouse.target.dialect is Dialect.DUCKDB:
        # Polars cannot convert some values, such as a date after the year 9999.
        with suppress(HeadraceError), translate_errors(scope.model.name):
            value_lists = _fetch_columns(scope, sql)
    if value_lists is None:
        rows = sorted((yield Query(sql, max_row_count)), key=itemgetter("chart_row"))
        value_lists = {key: [row[key] for row in rows] for key in (rows[0] if rows else ())}
    value_lists.pop("chart_row", None)

    columns, cell_lists = [], []
    declared = config.columns or map(ColumnConfig, value_lists)
    for values, column in zip(value_lists.values(), declared, strict=False):
        types = set(map(type, values)) - {type(None)}
        cell_lists.append(_encode_cells(values, types))
        columns.append(
            {
                "title": str(column.title or format_heading(column.value)),
                "is_number": types <= NUMBER_TYPES,
                "format": column.format,
                "decimals": column.decimals,
            }
        )
    return {
        "columns": columns,
        "items": list(zip(*cell_lists, strict=True)),
        "item_count": row_count,
        "limit": config.limit,
        "partition": rows_per_partition
        and {"name": str(partition).replace("_", " "), "row_count": rows_per_partition},
        "as_of": counts["chart_as_of"],
        "has_rows": bool(row_count),
    }


def _render_rows(scope: Scope, config: TableConfig, rows_per_partition: int | None) -> str:
    def quote_name(expression: str) -> str:
        is_name = re.fullmatch(r"[A-Za-z_]\w*", expression)
        return scope.warehouse.quote_identifier(expression) if is_name else expression

    def render_order(*expressions: str) -> str:
        """The targets differ on where NULL sorts."""
        terms = ", ".join(
            term if re.search(r"(?i)\bnulls\s+(first|last)\s*$", term) else f"{term} nulls last"
            for term in map(quote_name, expressions)
        )
        return terms and f"order by {terms}"

    order, qualify = render_order(*config.order_by, *scope.model.key), ""
    if rows_per_partition:
        # With no tie-breaker, DuckDB keeps each partition's top rows instead of sorting them all.
        window = f"partition by {config.partition_by} {render_order(*config.order_by)}"
        qualify = f"qualify row_number() over ({window}) <= {rows_per_partition}"
    columns = ", ".join(
        f"{quote_name(column.value)} as chart_column_{index}"
        for index, column in enumerate(config.columns)
    )
    return (
        f"select {columns or '*'}, row_number() over ({order}) as chart_row "
        f"from (select * {scope.render_from()} {qualify} {order} limit {config.limit})"
    )


def _fetch_columns(scope: Scope, sql: str) -> dict[str, list[Any]]:
    """Return each column's values. A Decimal for each cell would be most of a refresh's time."""
    import polars as pl

    frame, value_lists = pl.concat(scope.warehouse.stream_frames(sql)).sort("chart_row"), {}
    for column in frame:
        value_lists[column.name] = column
        if isinstance(column.dtype, pl.Decimal) and column.dtype.scale:
            text = pl.select(format_decimals(pl.lit(column))).to_series()
            if (text.str.len_bytes() <= EXACT_DIGITS).all():
                value_lists[column.name] = text.cast(pl.Float64)
    return {name: column.to_list() for name, column in value_lists.items()}


def _encode_cells(values: list[Any], types: set[type]) -> list[Any]:
    present = filter(None, values)
    if types == {str} and max(map(len, present), default=0) <= MAX_CELL_LENGTH:
        return values
    if types == {int} and max(map(abs, present), default=0) < MAX_EXACT:
        return values
    if types <= NUMBER_TYPES:
        return [None if value is None else encode_number(value) for value in values]
    return [None if value is None else format_label(value, MAX_CELL_LENGTH) for value in values]
