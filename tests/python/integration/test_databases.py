"""Tables from MariaDB, PostgreSQL and SQLite, and results in buckets."""

import io
import re
import socket
import sqlite3
import threading
from collections import Counter
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from decimal import Decimal

import polars as pl
import pytest
from fakes.processes import PASSWORD
from support.harness import SALES_HEADER, make_sales_lines

pytestmark = pytest.mark.services

ATTRITION_QUERY = (
    "select salary, sum(employees), sum(leavers) from marts.hr_attrition group by 1 order by 1"
)


def assert_no_secret(headrace, output):
    assert PASSWORD not in output
    files = [path for path in headrace.data_directory.rglob("*") if path.is_file()]
    assert not [path for path in files if PASSWORD.encode() in path.read_bytes()]
    assert PASSWORD not in str(headrace.get_status())


@pytest.fixture(scope="module")
def hr_dump(real_data):
    return (real_data / "hr/employees_db.sql").read_text(encoding="utf-8")


def convert_to_portable_sql(dump):
    """Return the dump's two tables as SQL that both PostgreSQL and SQLite accept."""
    tables = """create table employees (emp_no bigint, birth_date timestamp, first_name text, last_name text,
        gender text, department text, "left" bigint, hire_date text);
        create table salaries ("EMP_ID" bigint, "SALARY" text);"""
    inserts = re.findall(
        r"(?s)INSERT INTO employees\.(employees|salaries) \(.*?\) (VALUES.*?\);)", dump
    )
    return (
        tables
        + "begin;"
        + "".join(f"insert into {table} {values}" for table, values in inserts)
        + "commit;"
    )


@pytest.fixture(params=["mariadb", "postgres", "sqlite"])
def hr_url(request, hr_dump, tmp_path):
    if request.param == "sqlite":
        with closing(sqlite3.connect(tmp_path / "hr db.sqlite")) as database:
            database.executescript(convert_to_portable_sql(hr_dump))
        return f"sqlite:///{tmp_path}/hr db.sqlite"
    url, execute_sql = request.getfixturevalue(request.param)
    if request.param == "postgres":
        execute_sql(convert_to_portable_sql(hr_dump))
        return url
    execute_sql(hr_dump.replace("utf8mb4_0900_ai_ci", "utf8mb4_general_ci"))
    # Without a grant on the other columns, reading them would fail.
    execute_sql(
        f"create user hr identified by '{PASSWORD}'; grant select on employees.salaries to hr;"
        "grant select (emp_no, department, `left`) on employees.employees to hr"
    )
    return url.replace("mysql://reader", "mysql+pymysql://hr") + "/employees"


def test_hr_tables_are_delivered_to_s3(headrace, hr_url, s3, real_data):
    lake, settings = s3
    lake.mkdir("lake")
    headrace.env |= settings | {
        "HR_DATABASE_URL": hr_url,
        "HR_LAKE_URL": "s3://lake/hr",
        "DBT_LOG_LEVEL_FILE": "debug",
    }
    output = headrace("run", "hr")
    delivered = pl.read_parquet(io.BytesIO(lake.cat("lake/hr/department_salary_left.parquet")))
    expected = pl.read_parquet(real_data / "hr/department_salary_left.parquet")
    assert delivered.columns == ["department", "salary", "left"]
    assert Counter(delivered.rows()) == Counter(expected.select(delivered.columns).rows())
    assert headrace.fetch_all(ATTRITION_QUERY) == [
        ("high", 1237, 82),
        ("low", 7316, 2172),
        ("medium", 6446, 1317),
    ]
    assert headrace("run", "hr") == "Nothing new.\n" and len(headrace.get_status()["loads"]) == 2
    assert_no_secret(headrace, output)
    assert b"Facello" not in (headrace.warehouse_path).read_bytes()
    assert not (headrace.data_directory / ".scratch").exists()


def test_mariadb_edge_case_values_are_read_exactly_or_refused(headrace, mariadb):
    url, execute_sql = mariadb
    execute_sql("""create database shop character set utf8mb4; use shop; set sql_mode = '', time_zone = '+00:00';
        create table `Order` (CUSTOMER text, `SKU` varchar(9), qty tinyint unsigned, price decimal(50, 20), `date` timestamp null);
        insert into `Order` values ('Zoë 🌊', '007', 200, 12345678901234567890.123456789, '2024-01-02 03:04:05');
        set global time_zone = '+05:00'""")  # fmt: skip
    load_arguments = "load", "sales.orders", f"{url}/shop", "--set=table=order"
    headrace(*load_arguments)
    row = (
        "Zoë 🌊",
        "007",
        200,
        Decimal("12345678901234567890.123456789"),
        None,
        datetime(2024, 1, 2, 3, 4, 5),
        None,
        None,
    )
    assert headrace.fetch_active_rows("sales_orders") == [row]
    execute_sql(
        "set sql_mode = ''; insert into shop.`Order` values ('a', 'b', 1, 1, '0000-00-00'), ('a', 'b', 1, 1.00000000000001, null)"
    )
    output = headrace(*load_arguments, exit_code=1)
    assert '"0000-00-00 00:00:00" is not a date' in output and "9 decimal places" in output
    assert 'no table "orders"' in headrace(*load_arguments[:3], exit_code=1)


@contextmanager
def run_truncating_proxy(url, byte_limit):
    """Yield the URL of a proxy that closes each connection after `byte_limit` response bytes."""
    port = int(re.search(r"127.0.0.1:(\d+)", url)[1])

    def forward_bytes(source, sink, remaining_bytes):
        with suppress(OSError):
            while remaining_bytes > 0 and (data := source.recv(65536)):
                sink.sendall(data)
                remaining_bytes -= len(data)
        for connection in (source, sink):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def accept_connections(listener):
        with suppress(OSError):
            while client := listener.accept()[0]:
                server = socket.create_connection(("127.0.0.1", port))
                for pair in ((client, server, float("inf")), (server, client, byte_limit)):
                    threading.Thread(target=forward_bytes, args=pair, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept_connections, args=[listener], daemon=True).start()
        yield url.replace(f":{port}", f":{listener.getsockname()[1]}")


@pytest.mark.parametrize("server", ["mariadb", "postgres"])
def test_connection_lost_during_a_read_loads_no_rows(headrace, request, server):
    url, execute_sql = request.getfixturevalue(server)
    if server == "mariadb":
        execute_sql(
            "create database big; use big; create table pay select seq as emp_id, 'low' as salary from seq_1_to_900000"
        )
        url += "/big"
    else:
        execute_sql(
            "create table pay as select generate_series(1, 900000) as emp_id, 'low' as salary"
        )
    with run_truncating_proxy(url, 6_000_000) as proxy_url:
        output = headrace.run_command(
            "headrace", "load", "hr.salaries", proxy_url, "--set=table=pay", exit_code=1
        )
    assert "the database failed" in output and "Traceback" not in output
    assert headrace.fetch_one("select count(*) from raw.hr_salaries") == 0
    headrace("load", "hr.salaries", url, "--set=table=pay")
    assert headrace.fetch_one("select count(*) from raw.hr_salaries") == 900_000
    assert_no_secret(headrace, output)


def test_add_accepts_a_database_table(editable_project, postgres):
    url, execute_sql = postgres
    execute_sql("""create table "Visits" ("Order" int, "When" timestamptz, ok boolean, zip text);
        insert into "Visits" values (1, '2024-01-02 03:00+02', true, '01234')""")  # fmt: skip
    output = editable_project("add", "visits", url, "--set=table=visits") + editable_project(
        "run", "visits"
    )
    assert editable_project.fetch_one(
        "select * exclude (load_id, row_number) from staging.stg_visits__visits"
    ) == (1, datetime(2024, 1, 2, 1), True, "01234")
    assert (
        PASSWORD
        not in output
        + (editable_project.project_root / "models/staging/visits/_sources.yml").read_text()
    )


def test_azure_inbox_is_delivered_to_an_azure_outbox(headrace, azure, real_data):
    blobs, settings = azure
    blobs.mkdir("input")
    blobs.mkdir("output")
    headrace.env |= settings | {"HEADRACE_INBOX": "az://input", "HEADRACE_OUTBOX": "az://output"}
    headrace("run", "movies", "--samples")
    assert "never written to a bucket" in headrace(
        "export", "movies", "az://output/movies.csv", exit_code=1
    )
    assert blobs.find("output") == []

    blobs.put_file(str(real_data / "movies/movies_2018.csv"), "input/movies/movies/movies.csv")
    headrace("run", "movies")
    assert blobs.find("output") == ["output/movies.csv", "output/movies_by_year.csv"]
    assert blobs.cat("output/movies.csv").count(b"\n") == 9743
    assert b"\n2002,311\n" in blobs.cat("output/movies_by_year.csv")
    assert headrace("run", "movies") == "Nothing new.\n"
    assert "skipped" in headrace("load", "movies.movies", "az://input/movies/*/*.csv")


def test_cases_from_gcs_join_a_population_table_in_bigquery(headrace, gcs, bigquery, real_data):
    objects, settings = gcs
    objects.put_file(str(real_data / "covid/world/epidemiology.csv"), "input/cases [1].csv")
    headrace.env |= settings | bigquery
    headrace(
        "load",
        "covid.demographics",
        real_data / "covid/world/demographics.csv",
        "--target=bigquery",
    )
    headrace.env["COVID_DEMOGRAPHICS_URL"] = (
        f"bigquery://local/{bigquery['BIGQUERY_DATASET']}_raw/covid_demographics"
    )
    headrace("load", "covid.epidemiology", "gs://input/cases [1].csv")
    headrace("run", "covid")
    rate_query = "select round(total_case_per_100k_pop, 4) from marts.covid_country_latest where location_key = 'NA'"
    assert headrace.fetch_one(rate_query) == 6558.4616
    headrace("export", "covid_country_latest", "gs://input/out/")
    assert objects.cat("input/out/covid_country_latest.csv").count(b"\n") == 234


def test_s3_prefixes_and_literal_names_load(headrace, s3):
    bucket, settings = s3
    bucket.mkdir("drop")
    for name in ("in/a*.csv", "in/ab.csv", "inner/c.csv"):
        bucket.pipe_file(f"drop/{name}", (SALES_HEADER + make_sales_lines(name)).encode())
    headrace.env |= settings
    assert "load 1" in headrace("load", "sales.orders", "s3://drop/in/a*.csv")
    assert len(headrace.fetch_active_rows("sales_orders")) == 12
    headrace("load", "sales.orders", "s3://drop/in")
    assert len(headrace.fetch_active_rows("sales_orders")) == 24
    assert "no file at" in headrace("load", "sales.orders", "s3://drop/absent.csv", exit_code=1)
