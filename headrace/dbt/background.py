"""Imports dbt and parses the project while a large input loads."""

from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from headrace.dbt.graph_cache import read_graph
from headrace.dbt.runner import DbtRunner
from headrace.project import Project

# A smaller load is mostly Python, so it would only compete with dbt for the interpreter.
MIN_ROW_COUNT = 500_000


@contextmanager
def parse_during_large_load(project: Project, dbt: DbtRunner) -> Generator[Callable[[int], None]]:
    """Yield the function to call with the rows read so far. Leaving waits for the parse."""
    has_started = False

    def parse_project() -> None:
        """An error is dropped with the future, since the build repeats this and reports it."""
        dbt.load_manifest(project, read_graph(project, dbt).fingerprint)

    def start_if_large(row_count: int) -> None:
        nonlocal has_started
        if row_count >= MIN_ROW_COUNT and not has_started:
            has_started = True
            executor.submit(parse_project)

    with ThreadPoolExecutor(1) as executor:
        yield start_if_large
