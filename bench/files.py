"""Benchmarks of loading one large file, and many small ones."""

import sys
from collections.abc import Iterator
from itertools import batched

from bench.measure import ROOT, Benchmark, Timing, fetch_all, require_equal
from bench.results import Comparison, Result, Scaling
from samples import generate

TOTALS_QUERY = "select count(*), sum({}::bigint), sum({}::decimal(38, 9)) from raw.{}"
HEADRACE_TOTALS_QUERY = TOTALS_QUERY.format("item_count", "item_cost", "sales_orders")


def build_sales_query(row_count: int, first_day: int = 0, day_count: int = 365) -> str:
    return generate.build_sales_query(
        row_count, first_day, day_count, customer_count=2000, product_count=150
    )


def measure_one_file(bench: Benchmark) -> Iterator[Result]:
    small_file, file = (
        bench.generate_file(f"{count}.csv", build_sales_query(bench.scale_count(count)))
        for count in (1_000_000, 10_000_000)
    )
    peer_scripts = {"load_files_with_dlt": f"sales={file}", "create_table_with_duckdb": file}

    def run_trial() -> Iterator[Timing]:
        for path in (small_file, file):
            data_directory = bench.reset_directory("headrace")
            yield bench.time_headrace(data_directory, "load", "sales.orders", path)
        for script, argument in peer_scripts.items():
            yield bench.time_peer(peer_directory := bench.reset_directory("peer"), script, argument)
            require_equal(
                fetch_all(data_directory, HEADRACE_TOTALS_QUERY),
                fetch_all(peer_directory, TOTALS_QUERY.format("item_count", "item_cost", "sales")),
            )

    small, timing, dlt_timing, duckdb_timing = bench.measure_medians(run_trial)
    description = "`load`, one sales CSV of 10M rows"
    yield Comparison(description, timing, dlt_timing, 2, "dlt", max_gib=1)
    yield Comparison(
        description, timing, duckdb_timing, 0.8, "DuckDB's unchecked `create table as`"
    )
    yield Scaling("`load`, one sales CSV", "1M rows", small, timing, max_gib=1)


def measure_many_files(bench: Benchmark) -> Iterator[Result]:
    directory = ROOT.parent / "shared/data/sales/online_retail"
    if not directory.is_dir():
        print(f"Left out: the Online Retail files are not in {directory}.", file=sys.stderr)
        return

    def run_trial() -> Iterator[Timing]:
        yield bench.time_headrace(
            data_directory := bench.reset_directory("headrace"), "load", "sales.orders", directory
        )
        yield bench.time_peer(
            peer_directory := bench.reset_directory("peer"),
            "load_files_with_dlt",
            f"sales!={directory}/*.csv",
        )
        require_equal(
            fetch_all(data_directory, HEADRACE_TOTALS_QUERY),
            fetch_all(peer_directory, TOTALS_QUERY.format("quantity", "unit_price", "sales")),
        )

    yield Comparison(
        "`load`, the 305 Online Retail files", *bench.measure_medians(run_trial), 5, "dlt"
    )


def measure_inbox(bench: Benchmark) -> Iterator[Result]:
    rows_per_file = 200

    def time_inbox(file_count: int, columns: str) -> Timing:
        data_directory = bench.reset_directory("headrace")
        (inbox := data_directory / "inbox/sales/orders").mkdir(parents=True)
        lines_query = build_sales_query(file_count * rows_per_file, day_count=file_count)
        query = (
            f"select {columns}, 'O-' || row_number() over () // 3 as order_id from ({lines_query})"
        )
        header, *lines = bench.generate_file("sales.csv", query).read_text().splitlines(True)
        for index, batch in enumerate(batched(lines, rows_per_file, strict=True)):
            (inbox / f"{index:05}.csv").write_text(header + "".join(batch))
        bench.env["HEADRACE_SETTLE_SECONDS"] = "0"
        timing = bench.time_headrace(data_directory, "run", "sales", "--only=load")
        require_equal(fetch_all(data_directory, HEADRACE_TOTALS_QUERY)[0][0], len(lines))
        return timing

    for name, columns in {"dated": "*", "undated": "* exclude (sold_at)"}.items():
        timings = (time_inbox(bench.scale_count(count), columns) for count in (300, 3000))
        yield Scaling(f"Loading an inbox of {name} files, 200 rows each", "300 files", *timings)
