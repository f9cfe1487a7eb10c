"""Describes what failed in a build, with the rows that each test found."""

import re
import textwrap
from collections.abc import Sequence
from decimal import Decimal

from headrace.dbt.manifest import NodeKind, NodeResult, ResultStatus
from headrace.dbt.runner import format_dbt_message
from headrace.summary import shorten_path
from loaders.formatting import format_count, format_decimal, quote_value
from loaders.warehouses.base import Warehouse
from loaders.warehouses.records import RelationPath, Row

MAX_REPORTED_NODES = 5
MAX_SAVED_ROWS = 10_000
MAX_SHOWN_ROWS = 3
MAX_SHOWN_COLUMNS = 12
# After an error, DuckDB answers every later statement of the transaction with this.
ABORTED_TRANSACTION_MESSAGE = "Current transaction is aborted"


def select_failures(
    results: Sequence[NodeResult], limit: int = MAX_REPORTED_NODES
) -> list[NodeResult]:
    failed = [result for result in results if result.has_failed]
    causes = [result for result in failed if ABORTED_TRANSACTION_MESSAGE not in result.message]
    skipped = [result for result in results if result.status is ResultStatus.SKIPPED]
    return (causes or failed or skipped)[:limit]


def has_failing_rows(result: NodeResult) -> bool:
    return result.kind is NodeKind.DATA_TEST and bool(result.failure_count)


def describe_result(result: NodeResult) -> str:
    if has_failing_rows(result):
        return f"test {result.name} found {format_count(result.failure_count, 'row')}."
    if result.status is ResultStatus.SKIPPED:
        return f"{result.name} was skipped."
    return f"{result.name}: {format_dbt_message(result.message)}"


def extract_yaml_lines(result: NodeResult) -> list[str]:
    """Return the YAML that a mart with no contract needs. dbt indents each line of an error."""
    match = re.search(r"(?ms)^ *```yaml$.*?```", result.message)
    return textwrap.dedent(match[0]).splitlines()[1:-1] if match else []


def describe_failures(results: Sequence[NodeResult]) -> list[str]:
    return list(map(describe_result, select_failures(results)))


def render_failing_rows_query(result: NodeResult, limit: int = MAX_SAVED_ROWS) -> str:
    return f"select * from (\n{result.query}\n) as failing_rows limit {limit}"


def get_failing_rows_path(warehouse: Warehouse, test_id: str) -> RelationPath:
    """An id is test.PACKAGE.NAME, and then a hash if the test is generic."""
    return warehouse.get_unpublished_path(f"failed_{test_id.split('.')[2]}")


def describe_failing_rows(warehouse: Warehouse, result: NodeResult) -> str:
    """For the console only: the ledger, the report and alerts get no rows."""
    path = get_failing_rows_path(warehouse, result.node_id)
    source = f"The test's SQL is in {shorten_path(str(result.query_path))}."
    if not warehouse.fetch_column_types(path):
        return source
    query = f"select * from {warehouse.qualify_path(path)}"
    rows = warehouse.fetch_rows(f"{query} limit {MAX_SHOWN_ROWS}")
    extent = f"the first {MAX_SAVED_ROWS:,}" if result.failure_count > MAX_SAVED_ROWS else "them"
    return f"First rows: {' '.join(map(format_row, rows))}. To list {extent}: {query}; {source}"


def format_row(row: Row) -> str:
    cells = [f"{name}={format_value(value)}" for name, value in row.items()]
    return f"({', '.join(cells[:MAX_SHOWN_COLUMNS] + ['...'] * (len(cells) > MAX_SHOWN_COLUMNS))})"


def format_value(value: object) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, Decimal):
        return format_decimal(value, "")
    return quote_value(value) if isinstance(value, str | list | dict) else str(value)
