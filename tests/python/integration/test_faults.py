"""Killed processes, a full disk, concurrent access and older warehouse formats."""

import gzip
import os
import random
import subprocess
import sys
import time
from decimal import Decimal

import duckdb
import psutil
import pytest
from fakes.servers import get_tool_path
from support.harness import ROOT, SALES_HEADER, make_sales_lines, skip_unless, wait_until

ROWS_PER_FILE = 40_000
ITEMS_PER_FILE = ROWS_PER_FILE * (ROWS_PER_FILE + 1) // 2


def assert_exact_totals_and_no_temp_files(headrace, file_count):
    headrace("run", "sales")
    assert headrace.sum_delivered_items() == file_count * ITEMS_PER_FILE
    assert headrace.fetch_one("select count(*) from raw.sales_orders") == file_count * ROWS_PER_FILE
    assert {p.name for p in headrace.data_directory.iterdir()} <= {
        ".cache",
        ".lock",
        "inbox",
        "logs",
        "outbox",
        "report",
        "warehouse.duckdb",
    }
    assert not list(headrace.data_directory.rglob("*.partial"))
    assert (
        headrace.fetch_all("select table_name from duckdb_tables() where table_name like '%dbt_%'")
        == []
    )


def make_large_csv(number):
    return SALES_HEADER + "".join(
        f"c{number}-{n % 500},P,{n + 1},2.5\n" for n in range(ROWS_PER_FILE)
    )


@pytest.mark.slow
def test_random_kills_neither_lose_nor_duplicate_rows(headrace):
    rng, required_kill_count = random.Random(6), int(os.environ.get("HEADRACE_TEST_KILLS", 10))
    assert headrace.kill_after(0.35, "run", "sales")
    headrace.add_to_inbox("sales/orders/0.csv", make_large_csv(0))
    headrace("run", "sales")
    headrace.add_to_inbox("sales/orders/1.csv", make_large_csv(1))
    started = time.monotonic()
    headrace.run_command("headrace", "run", "sales")
    run_seconds, file_count, kill_count = time.monotonic() - started, 2, 0
    while kill_count < required_kill_count:
        headrace.add_to_inbox(f"sales/orders/{file_count}.csv", make_large_csv(file_count))
        file_count += 1
        # Loading is early and delivery late; between them dbt is mostly starting up.
        fraction = rng.choice([rng.uniform(0.05, 0.3), rng.uniform(0.55, 1.1)])
        started = time.monotonic()
        if headrace.kill_after(fraction * run_seconds, "run", "sales"):
            kill_count += 1
        else:  # The run finished first. Its duration reflects the machine's current load.
            run_seconds = time.monotonic() - started
    assert_exact_totals_and_no_temp_files(headrace, file_count)


@pytest.mark.services
def test_full_disk_loses_no_rows(headrace):
    headrace.data_directory.mkdir()
    mounted = subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", headrace.data_directory],
        capture_output=True,
    )
    skip_unless(mounted.returncode == 0, "permission to mount a tmpfs")
    try:
        headrace("run", "sales")
        failure_count = 0
        for number, free_bytes in enumerate([0, 20_000, 300_000, 1_000_000, 3_000_000]):
            headrace.write_file(f"data/inbox/sales/orders/{number}.csv", make_large_csv(number))
            disk = os.statvfs(headrace.data_directory)
            filler = headrace.write_file(
                "data/filler", bytes(disk.f_bavail * disk.f_frsize - free_bytes)
            )
            with headrace.spawn("run", "sales") as process:
                assert "Traceback" not in (output := process.stdout.read()), output
            if process.returncode != 0:
                assert process.returncode == 1 and "No space left" in output, output
                failure_count += 1
            filler.unlink()
        assert failure_count >= 3
        assert_exact_totals_and_no_temp_files(headrace, 5)
    finally:
        subprocess.run(["umount", "--lazy", headrace.data_directory], check=True)


@pytest.mark.slow
def test_concurrent_commands_are_serialized(headrace):
    files = [
        headrace.write_file(f"{prefix}.csv", SALES_HEADER + make_sales_lines(prefix))
        for prefix in "abab"
    ]
    commands = [headrace.spawn("load", "sales.orders", file) for file in files] + [
        headrace.spawn("run", "sales")
    ]
    outputs = [command.communicate()[0] for command in commands]
    assert [command.returncode for command in commands] == [0] * 5, outputs
    assert len(headrace.fetch_active_rows("sales_orders")) == 24


def is_sleeping_with_command_lock(pid):
    process = psutil.Process(pid)
    has_lock = any(file.path.endswith("/.lock") for file in process.open_files())
    return has_lock and process.status() == psutil.STATUS_SLEEPING


def test_locked_warehouse_is_retried_until_a_timeout_that_names_the_holder(headrace):
    headrace.load_sales("a.csv", make_sales_lines("a"))
    script = f"import duckdb; c = duckdb.connect({str(headrace.data_directory / 'warehouse.duckdb')!r}, read_only=True); print(flush=True); input()"
    with subprocess.Popen(
        [sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as reader:
        reader.stdout.readline()
        headrace("status")
        headrace.env["HEADRACE_LOCK_SECONDS"] = "0.5"
        assert f"PID {reader.pid}" in headrace("undo", 1, exit_code=1)
        del headrace.env["HEADRACE_LOCK_SECONDS"]
        undo = headrace.spawn("undo", 1)
        wait_until(lambda: is_sleeping_with_command_lock(undo.pid), "undo to retry the connection")
        reader.communicate(b"\n")
    assert "undone load 1" in undo.communicate()[0]


@pytest.mark.services
def test_duckdb_1_4_client_reads_every_table_and_view(editable_project, create_database):
    headrace, database = editable_project, create_database("sqlite")
    database.execute(
        "create table orders (id integer primary key);\n insert into orders values (1)"
    )
    headrace("add", "shop", database.url)
    headrace("run", "--samples")
    headrace("prune", "--yes")  # It rewrites the file.
    script = """import duckdb, sys
sql = duckdb.connect(sys.argv[1], read_only=True)
tables = sql.execute("select table_schema, table_name from information_schema.tables order by all").fetchall()
print([len(sql.execute(f"from {schema}.{name}").fetchall()) for schema, name in tables])"""
    old, new = (
        headrace.run_command(python, "-c", script, headrace.warehouse_path)
        for python in (get_tool_path("duckdb1/bin/python"), sys.executable)
    )
    assert old == new and "1600" in old


def test_format_1_warehouse_opens_with_all_history(headrace):
    headrace.write_file(
        "data/warehouse.duckdb",
        gzip.decompress((ROOT / "tests/python/fixtures/format_1.duckdb.gz").read_bytes()),
    )
    status = headrace.get_status()
    assert [load["status"] for load in status["loads"]] == [
        "superseded",
        "loaded",
        "undone",
        "loaded",
        "refused",
        "loaded",
        "loaded",
        "loaded",
    ]
    assert [delivery["status"] for delivery in status["deliveries"]] == ["delivered"] * 4
    assert headrace.fetch_all("select original_text from raw.rejects order by 1") == [
        ("not json",),
        ("z,P,two,1",),
    ]
    assert "load 4" in headrace.load_sales("other.csv", make_sales_lines("a", 14), exit_code=1)

    headrace("undo", 4)
    headrace("run")
    assert headrace.fetch_one(
        "select sum(total_items), sum(total_cost) from marts.sales_daily"
    ) == (
        156,
        Decimal(390),
    )
    assert headrace.fetch_one("select display_title from marts.movies") == "The Mill"
    assert headrace.fetch_one("select page_path, page_views from marts.click_pages_daily") == (
        "/cart",
        1,
    )

    with duckdb.connect(headrace.warehouse_path) as connection:
        connection.execute("update raw.ledger set format_version = format_version + 1")
    assert "Upgrade Headrace" in headrace("run", exit_code=1)
