"""Runs the queries of many elements together, since BigQuery takes a job for each request."""

import re
from collections.abc import Generator, Sequence
from contextlib import suppress
from itertools import batched
from typing import Any, NamedTuple

from loaders.errors import HeadraceError
from loaders.warehouses.base import Warehouse
from loaders.warehouses.records import Row

# BigQuery returns a batch as one row, so a large result is fetched alone, in pages.
MAX_BATCHED_ROWS = 2000
MAX_BATCHED_QUERIES = 25


class Query(NamedTuple):
    sql: str
    max_row_count: int = 1


# What the page's scripts draw.
type Element = dict[str, Any]
# Yields each query, is sent its rows in any order, and returns a result.
type Plan[T] = Generator[Query, list[Row], T]


def run_plans(warehouse: Warehouse, plans: Sequence[Plan[Element]]) -> list[Element]:
    """Return each plan's element. One that fails has only the key `error`."""
    elements: dict[int, Element] = {}
    results: dict[Query, list[Row]] = {}
    pending = {index: next(plan) for index, plan in enumerate(plans)}
    while pending:
        queries = [query for query in dict.fromkeys(pending.values()) if query not in results]
        results |= _fetch_small_results(warehouse, queries)
        for index, query in list(pending.items()):
            try:
                if query not in results:
                    results[query] = warehouse.fetch_rows(query.sql)
                pending[index] = plans[index].send(results[query])
                continue
            except StopIteration as stop:
                elements[index] = stop.value
            except HeadraceError as error:
                # DuckDB quotes the generated SQL, which the user never wrote.
                elements[index] = {"error": re.sub(r" LINE \d+:.*", "", str(error))}
            del pending[index]
    return [elements[index] for index in range(len(plans))]


def _fetch_small_results(warehouse: Warehouse, queries: list[Query]) -> dict[Query, list[Row]]:
    results = {}
    small = (query for query in queries if query.max_row_count <= MAX_BATCHED_ROWS)
    for batch in batched(small, MAX_BATCHED_QUERIES, strict=False):
        # The caller then runs each query alone, to find the one that failed.
        with suppress(HeadraceError):
            row_lists = warehouse.fetch_row_lists([query.sql for query in batch])
            results.update(zip(batch, row_lists, strict=True))
    return results
