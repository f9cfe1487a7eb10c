"""Benchmarks of the other commands, and of small jobs on a long ledger."""

import secrets
import tarfile
from collections.abc import Iterator
from pathlib import Path

import duckdb

from bench.measure import BIN, ROOT, Benchmark, Timing, fetch_all, require_equal
from bench.results import CONSTANT, Comparison, Result, Scaling, pair_timings
from samples import generate

# Copies load 1, which has one row, as later loads of earlier hours.
EXTEND_LEDGER_SQL = """
create temp view copies as select n, to_hours(n) as age from range(2, {load_count} + 1) as ids (n);
insert into raw.loads
select loads.* replace (
    n as load_id, n as snapshot_id, n as revision, origin || n as origin, sha256(n::text) as checksum,
    first_date - age as first_date, last_date - age as last_date
) from raw.loads, copies;
insert into raw.sales_orders
select orders.* replace (n as _load_id, sold_at - age as sold_at) from raw.sales_orders as orders, copies;
update raw.ledger set revision = {load_count};
"""
REPEAT_SALES_ROWS_SQL = """
insert into raw.sales_orders
select orders.* replace (_row_number + n * rows_read as _row_number)
from raw.sales_orders as orders join raw.loads on _load_id = load_id, range(1, {factor}) as copies (n);
update raw.loads set rows_read = rows_read * {factor}, rows_landed = rows_landed * {factor}
where source = 'sales.orders';
"""
ROW_COUNT_QUERY = "select count(*) from raw.sales_orders"


def _execute_sql(data_directory: Path, sql: str) -> None:
    with duckdb.connect(data_directory / "warehouse.duckdb") as connection:
        connection.execute(sql)


def measure_idle_commands(bench: Benchmark) -> Iterator[Result]:
    data_directory = bench.reset_directory("headrace")
    bench.time_headrace(data_directory, "run", "--samples")
    parse_command = [BIN / "dbt", "parse", "--target-path", data_directory / "target"]
    bench.time_command(data_directory, *parse_command)
    commands = ["run", "status", "--help"]
    *timings, parse_timing = bench.measure_medians(
        lambda: [
            *(bench.time_headrace(data_directory, c) for c in commands),
            bench.time_command(data_directory, *parse_command),
        ]
    )
    for command, timing in zip(commands, timings, strict=True):
        yield Comparison(f"`{command}`, with nothing new", timing, parse_timing, 3, "`dbt parse`")


def measure_commands(bench: Benchmark) -> Iterator[Result]:
    def time_commands(row_count: int) -> Iterator[tuple[str, Timing]]:
        first, second = (
            bench.generate_file(
                f"{day}.csv",
                generate.build_sales_query(
                    row_count, day, customer_count=row_count // 100, product_count=150
                ),
            )
            for day in (0, 365)
        )
        yield "`add`, a CSV file", bench.time_headrace(bench.create_project(), "add", "shop", first)
        data_directory = bench.reset_directory("headrace")

        def time_command(*arguments: object) -> Timing:
            return bench.time_headrace(data_directory, *arguments)

        yield "`profile`", time_command("profile", first)
        bench.time_run(data_directory, "sales.orders", first)
        yield "`export`", time_command("export", "stg_sales__orders", data_directory / "lines.csv")
        query = "select * from staging.stg_sales__orders"
        yield "`query`, every row as CSV", time_command("query", query, "--format=csv")
        (data_directory / ".cache/duckdb/report.json").unlink()
        yield "The report", time_command("run", "sales")
        time_command("load", "sales.orders", second)
        yield "`diff`, after a load of as many rows again", time_command("diff", "sales")
        time_command("run", "sales")
        yield "`undo`, then `run`", time_command("undo", 2).add(time_command("run", "sales"))
        yield "`prune`", time_command("prune", "--older-than=0", "--yes")
        require_equal(fetch_all(data_directory, ROW_COUNT_QUERY), [(row_count,)])
        ((kept_count,),) = fetch_all(
            data_directory, f"{ROW_COUNT_QUERY} where customer_name != 'North Bakery'"
        )
        yield (
            "`erase`",
            time_command("erase", "sales.orders", "--where=customer_name=North Bakery", "--yes"),
        )
        require_equal(fetch_all(data_directory, ROW_COUNT_QUERY), [(kept_count,)])

    # Without a key, `erase` would write one to this checkout's .env.
    bench.env["HEADRACE_ERASURE_KEY"] = secrets.token_hex(32)
    timings = (dict(time_commands(bench.scale_count(count))) for count in (200_000, 2_000_000))
    yield from pair_timings("200,000 rows", *timings)


def measure_upgrade(bench: Benchmark) -> Iterator[Result]:
    def time_upgrade(row_count: int) -> Timing:
        with tarfile.open(ROOT / "tests/python/fixtures/project_1.tar.xz") as archive:
            archive.extractall(project := bench.reset_directory("project"))
        ((initial_count,),) = fetch_all(data_directory := project / "data", ROW_COUNT_QUERY)
        factor = max(bench.scale_count(row_count) // initial_count, 1)
        _execute_sql(data_directory, REPEAT_SALES_ROWS_SQL.format(factor=factor))
        timing = bench.time_headrace(data_directory, "upgrade")
        require_equal(fetch_all(data_directory, ROW_COUNT_QUERY), [(initial_count * factor,)])
        return timing

    timings = map(time_upgrade, (500_000, 5_000_000))
    yield Scaling("`upgrade` from the first release", "500,000 rows", *timings)


def measure_long_ledger(bench: Benchmark) -> Iterator[Result]:
    first, *increments = (
        bench.generate_file(f"{day}.csv", generate.build_sales_query(row_count, day, 1))
        for day, row_count in enumerate([1, 100, 100, 100])
    )

    def time_commands(load_count: int) -> dict[str, Timing]:
        data_directory = bench.reset_directory("headrace")
        bench.time_headrace(data_directory, "load", "sales.orders", first)
        _execute_sql(data_directory, EXTEND_LEDGER_SQL.format(load_count=load_count))
        bench.time_run(data_directory, "sales.orders", increments[0])
        timings = {
            "`run`, 100 new rows": bench.time_run(data_directory, "sales.orders", increments[1]),
            "`load`, 100 rows": bench.time_headrace(
                data_directory, "load", "sales.orders", increments[2]
            ),
            "`status`": bench.time_headrace(data_directory, "status"),
        }
        require_equal(fetch_all(data_directory, ROW_COUNT_QUERY), [(load_count + 300,)])
        return timings

    timings = (time_commands(bench.scale_count(count)) for count in (20_000, 200_000))
    yield from pair_timings("20,000 ledger rows", *timings, CONSTANT)
