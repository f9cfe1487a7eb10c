"""Benchmarks of whole pipelines, from a file's arrival to its delivery."""

import random
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import duckdb
import psutil

from bench.files import build_sales_query
from bench.measure import (
    BIN,
    ROOT,
    Benchmark,
    Timing,
    fetch_all,
    get_median_timing,
    move_to_inbox,
    require_equal,
)
from bench.peer_project import Peer
from bench.results import CONSTANT, Comparison, Result, Scaling
from samples import generate

INCREMENT_ROW_COUNT = 10_000
COVID_DAY_COUNT = 600


def _time_watcher(bench: Benchmark, data_directory: Path, increments: list[Path]) -> list[Timing]:
    """Return the time to deliver each increment but the first, which is a warm-up."""
    command, timings = [BIN / "headrace", "watch", "sales"], []
    with subprocess.Popen(
        command,
        cwd=ROOT,
        env=bench.build_environment(data_directory),
        stdout=subprocess.PIPE,
        text=True,
    ) as watcher:
        for increment in increments:
            move_to_inbox(increment, data_directory, "sales.orders")
            started = time.perf_counter()
            status_line = next(
                line for line in watcher.stdout or [] if line.startswith(("Done", "Finished"))
            )
            timings.append(
                Timing(time.perf_counter() - started, psutil.Process(watcher.pid).memory_info().rss)
            )
            require_equal(status_line[:4], "Done")
        watcher.terminate()
    return timings[1:]


def _create_warehouse(bench: Benchmark, name: str, source: str, file: Path) -> Path:
    bench.time_run(data_directory := bench.reset_directory(name), source, file)
    return data_directory


def _generate_increments(
    bench: Benchmark, count: int, build_query: Callable[[int], str]
) -> list[Path]:
    return [bench.generate_file(f"increments/{day}.csv", build_query(day)) for day in range(count)]


def measure_sales(bench: Benchmark) -> Iterator[Result]:
    small_history, history = (
        bench.generate_file(f"{count}.csv", build_sales_query(bench.scale_count(count)))
        for count in (1_000_000, 10_000_000)
    )
    peer, large = Peer(bench, "sales"), bench.directory / "large"

    def run_first_trial() -> Iterator[Timing]:
        yield bench.time_run(bench.reset_directory(large.name), "sales.orders", history)
        peer.reset_project()
        yield peer.time_run(sales=history)
        peer.require_equal_results(large)

    description = "First sales `run`, 10M rows, from the inbox to the delivered file"
    yield Comparison(description, *bench.measure_medians(run_first_trial), 1.5, "the peer")

    small = _create_warehouse(bench, "small", "sales.orders", small_history)
    increments = _generate_increments(
        bench,
        2 * bench.repeats + 1,
        lambda day: build_sales_query(INCREMENT_ROW_COUNT, 365 + day, 1),
    )

    def run_trial() -> Iterator[Timing]:
        increment = increments.pop(0)
        for directory in (small, large):
            yield bench.time_run(directory, "sales.orders", increment)
        yield peer.time_run(sales=increment)
        increment.unlink()
        peer.require_equal_results(large)

    cold_small, cold, baseline = bench.measure_medians(run_trial)
    watched_small, watched = (
        get_median_timing(_time_watcher(bench, directory, increments))
        for directory in (small, large)
    )
    peer.time_run(sales=increments[0].with_name("*.csv"))
    peer.require_equal_results(large)
    description = "10,000 sales rows onto 10M, to the delivered file, by a cold `run`"
    yield Comparison(description, cold, baseline, 2, "the peer")
    yield Comparison("The same under `watch`", watched, baseline, 8, "the peer")
    size = "1M rows of history"
    yield Scaling("10,000 sales rows, by a cold `run`", size, cold_small, cold, CONSTANT)
    yield Scaling("The same under `watch`", size, watched_small, watched, CONSTANT)

    # History may already hold these rows, so the loader must compare them.
    query = build_sales_query(INCREMENT_ROW_COUNT, 200, 1)
    for name, columns, max_growth in [
        ("of a loaded day", "*", CONSTANT),
        ("with no dates", "* exclude (sold_at)", 2),
    ]:
        file = bench.generate_file(f"{name}.csv", f"select {columns} from ({query})")
        timings = (bench.time_run(directory, "sales.orders", file) for directory in (small, large))
        yield Scaling(f"10,000 sales rows {name}, by a cold `run`", size, *timings, max_growth)


def measure_long_watch(bench: Benchmark) -> Iterator[Result]:
    count = max(bench.scale_count(100), 10)
    data_directory = _create_warehouse(
        bench,
        "headrace",
        "sales.orders",
        bench.generate_file("history.csv", build_sales_query(100_000)),
    )
    increments = _generate_increments(
        bench, count + 1, lambda day: generate.build_sales_query(1000, 365 + day, 1)
    )
    timings = _time_watcher(bench, data_directory, increments)
    row_counts = fetch_all(data_directory, "select count(*) from staging.stg_sales__orders")
    require_equal(row_counts, [(100_000 + 1000 * len(increments),)])
    early, late = (get_median_timing(timings[:end][-5:]) for end in (count // 10, count))
    yield Scaling("One more file under `watch`", "10 earlier files", early, late, CONSTANT)


def measure_click_increments(bench: Benchmark) -> Iterator[Result]:
    increment = bench.generate_file(
        "increment.csv", generate.build_clicks_query(INCREMENT_ROW_COUNT, -1, 2, user_count=50_000)
    )

    def time_increment(day_count: int) -> Timing:
        query = generate.build_clicks_query(
            bench.scale_count(day_count * 20_000), -day_count, day_count, user_count=50_000
        )
        history = bench.generate_file("history.csv", query)
        data_directory = _create_warehouse(bench, "headrace", "clicks.events", history)
        timing = bench.time_run(data_directory, "clicks.events", increment)
        require_equal(
            fetch_all(data_directory, "select sum(page_views) from marts.click_sessions"),
            fetch_all(data_directory, "select count(*) from raw.clicks_events"),
        )
        return timing

    timings = map(time_increment, (25, 250))
    yield Scaling("10,000 clicks, by a cold `run`", "500,000 rows of history", *timings, CONSTANT)


def _generate_covid_inputs(bench: Benchmark) -> tuple[dict[str, Path], Path, list[Path]]:
    """Return each table's file, the reports with a tenth of the regional days, and later days."""
    location_count, seed = bench.scale_count(20_000), random.randrange(1, 10**6)
    country_count = min(240, location_count // 2)
    locations = generate.build_covid_locations_query(location_count, country_count)
    query = generate.build_covid_reports_query(
        location_count, country_count, COVID_DAY_COUNT + bench.repeats
    )
    reports = f"from '{bench.generate_file('reports.csv', query, seed)}'"
    ((first_date,),) = duckdb.sql(f"select min(date) {reports}").fetchall()
    day = f"(date - date '{first_date}')"
    queries = {
        "demographics": f"select location_key, population from ({locations})",
        "locations": f"select * exclude (location_index, population) from ({locations})",
        "epidemiology": f"{reports} where {day} < {COVID_DAY_COUNT}",
    }
    files = {name: bench.generate_file(f"{name}.csv", sql, seed) for name, sql in queries.items()}
    is_kept = f"{day} >= {COVID_DAY_COUNT * 9 // 10} or not contains(location_key, '_')"
    short_history = bench.generate_file("short.csv", f"{queries['epidemiology']} and ({is_kept})")
    increments = _generate_increments(
        bench, bench.repeats, lambda index: f"{reports} where {day} = {COVID_DAY_COUNT + index}"
    )
    return files, short_history, increments


def measure_covid(bench: Benchmark) -> Iterator[Result]:
    files, short_history, increments = _generate_covid_inputs(bench)
    peer, small, large = Peer(bench, "covid"), bench.directory / "small", bench.directory / "large"

    def time_first_run(data_directory: Path, files_by_table: dict[str, Path]) -> Timing:
        bench.reset_directory(data_directory.name)
        for table, file in files_by_table.items():
            move_to_inbox(file, data_directory, f"covid.{table}")
        return bench.time_headrace(data_directory, "run", "covid")

    def run_first_trial() -> Iterator[Timing]:
        yield time_first_run(large, files)
        peer.reset_project()
        yield peer.time_run(**files)
        peer.require_equal_results(large)

    description = "First COVID `run`, 12M rows of 20,000 places"
    yield Comparison(description, *bench.measure_medians(run_first_trial), 2, "the peer", max_gib=3)
    time_first_run(small, files | {"epidemiology": short_history})

    def run_trial() -> Iterator[Timing]:
        increment = increments.pop(0)
        for directory in (small, large):
            yield bench.time_run(directory, "covid.epidemiology", increment)
        yield peer.time_run(epidemiology=increment)
        peer.require_equal_results(large)

    onto_small, onto_large, baseline = bench.measure_medians(run_trial)
    description = "One more COVID day onto 12M rows, to the delivered file, by a cold `run`"
    yield Comparison(description, onto_large, baseline, 4, "the peer")
    size = "1.2M rows of regional history"
    yield Scaling("One more COVID day, by a cold `run`", size, onto_small, onto_large, CONSTANT)
