"""Cases that need the tests' local servers, from `make services`."""

import json
import sys
from collections.abc import Iterator
from itertools import count

import duckdb

from bench.files import build_sales_query
from bench.measure import ROOT, Benchmark, Timing, fetch_all, require_equal
from bench.results import Comparison, Result, Scaling
from bench.sync import CREATE_MARIADB_SQL
from tests.python.fakes import processes
from tests.python.fakes.pubsub import publish_messages

CREATE_STAFF_SQL = """
create database staff; use staff;
create table employees as select seq as emp_no, concat('First', seq % 999) as first_name,
    elt(1 + seq % 4, 'sales', 'support', 'technical', 'accounting') as department,
    cast(rand() < 0.2 as signed) as `left` from seq_1_to_{row_count};
create table salaries as select seq as emp_id, elt(1 + floor(rand() * 3), 'low', 'medium', 'high') as salary
    from seq_1_to_{row_count};
"""


def measure_database(bench: Benchmark) -> Iterator[Result]:
    with processes.run_mariadb() as (server_url, execute_sql):
        execute_sql(CREATE_STAFF_SQL.format(row_count=bench.scale_count(5_000_000)))
        url = bench.env["HR_DATABASE_URL"] = f"{server_url}/staff"
        groups_query = "select *, count(*) from '{}' group by all order by all"
        leavers_query = 'select count(*), sum("left"::int) from raw.{}'

        def run_trial() -> Iterator[Timing]:
            yield bench.time_headrace(
                data_directory := bench.reset_directory("headrace"), "run", "hr"
            )
            yield bench.time_peer(
                peer_directory := bench.reset_directory("peer"), "join_with_pandas", url
            )
            files = (
                data_directory / "outbox/department_salary_left.parquet",
                peer_directory / "staff.parquet",
            )
            require_equal(*(duckdb.sql(groups_query.format(file)).fetchall() for file in files))
            yield bench.time_headrace(bench.reset_directory("headrace"), "run", "hr", "--only=load")
            yield bench.time_peer(peer_directory, "load_tables_with_dlt", url)
            require_equal(
                fetch_all(data_directory, leavers_query.format("hr_employees")),
                fetch_all(peer_directory, leavers_query.format("employees")),
            )

        run_timing, pandas_timing, load_timing, dlt_timing = bench.measure_medians(run_trial)
    yield Comparison(
        "5M employees and their salaries, MariaDB to Parquet",
        run_timing,
        pandas_timing,
        4,
        "a pandas script",
    )
    yield Comparison("The load alone", load_timing, dlt_timing, 1, "dlt")


def measure_messages(bench: Benchmark) -> Iterator[Result]:
    port, message_count, sequence = processes.find_free_port(), bench.scale_count(500_000), count()
    address = bench.env["PUBSUB_EMULATOR_HOST"] = f"127.0.0.1:{port}"
    clicks = [
        json.dumps(
            {
                "user_id": n % 5000,
                "page_url": f"/product/{n % 97}",
                "timestamp": 1_700_000_000 + n,
                "device": "mobile",
            }
        ).encode()
        for n in range(message_count)
    ]

    def run_trial() -> Iterator[Timing]:
        url = publish_messages(address, f"headrace{next(sequence)}", clicks)
        yield bench.time_headrace(
            data_directory := bench.reset_directory("headrace"),
            "load",
            "clicks.events",
            url,
            "--set=idle_seconds=1",
        )
        require_equal(
            fetch_all(
                data_directory, "select count(distinct timestamp), count(*) from raw.clicks_events"
            ),
            [(message_count, message_count)],
        )
        publish_messages(address, name := f"bare{next(sequence)}", clicks)
        yield bench.time_peer(data_directory, "pull_and_ack", name, message_count)

    with processes.run_server(
        [sys.executable, "-P", ROOT / "tests/python/fakes/pubsub.py", port], port
    ):
        yield Comparison(
            "Draining 500,000 messages, with a 1 s idle wait",
            *bench.measure_medians(run_trial),
            0.8,
            "a bare loop",
        )


def measure_add_database(bench: Benchmark) -> Iterator[Result]:
    with processes.run_mariadb() as (server_url, execute_sql):

        def time_add(row_count: int, table_count: int) -> Timing:
            copies = (
                f"create table orders_{index} like orders; insert into orders_{index} select * from orders;"
                for index in range(1, table_count)
            )
            create_sql = CREATE_MARIADB_SQL.format(row_count=row_count)
            execute_sql(f"drop database if exists shop; {create_sql} {' '.join(copies)}")
            data_directory = bench.create_project()
            timing = bench.time_headrace(data_directory, "add", "shop", f"{server_url}/shop")
            require_equal(
                fetch_all(data_directory, "select sum(rows_landed) from raw.loads"),
                [(row_count * table_count,)],
            )
            return timing

        timings = (time_add(bench.scale_count(count), 1) for count in (100_000, 1_000_000))
        yield Scaling("`add`, a MariaDB table", "100,000 rows", *timings)
        timings = (time_add(1000, count) for count in (10, 100))
        yield Scaling("`add`, a MariaDB database", "10 tables", *timings)


def measure_copy(bench: Benchmark) -> Iterator[Result]:
    def time_copy(row_count: int) -> Timing:
        file = bench.generate_file("sales.csv", build_sales_query(bench.scale_count(row_count)))
        data_directory = bench.reset_directory("headrace")
        bench.time_headrace(data_directory, "load", "sales.orders", file)
        bench.env["BIGQUERY_DATASET"] = f"bench{row_count}"
        return bench.time_headrace(data_directory, "copy", "--from=duckdb", "--to=bigquery")

    with processes.run_bigquery_emulator(ROOT / ".tools") as settings:
        bench.env |= settings
        timings = map(time_copy, (100_000, 1_000_000))
        yield Scaling("`copy` to the BigQuery emulator", "100,000 rows", *timings)
