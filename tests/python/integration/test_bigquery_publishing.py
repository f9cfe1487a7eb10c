"""Publishing and the lease on the BigQuery emulator. The analyzer checks every statement."""

import json
import re
import sys
import threading
import time
from collections import Counter
from contextlib import closing
from unittest import mock

import pytest
from google.api_core.exceptions import BadRequest
from google.cloud.bigquery import Client
from support.bigquery import create_client, fetch_table
from support.harness import SALES_HEADER, Headrace, make_sales_lines
from support.team_project import (
    IMPLAUSIBLE_LINE,
    MARTS,
    WEIGHTED_VIEW,
    add_visits,
    compare_marts,
    load_visits,
    read_diff_counts,
    write_project_files,
)

from loaders.config.targets import read_target
from loaders.errors import HeadraceError
from loaders.state.lease import Lease
from loaders.state.migrations import prepare_warehouse
from loaders.warehouses.factory import open_warehouse

pytestmark = pytest.mark.services

KILL_WHILE_PUBLISHING_SCRIPT = """
import os, signal
from google.cloud.bigquery import Client
from headrace.cli import main
send = Client.query_and_wait

def send_one_copy(client, sql, **options):
    if "_unpublished`" not in sql.partition(" copy ")[2].partition(";")[0]:
        return send(client, sql, **options)
    send(client, next(s for s in sql.split(";") if "int_sales__load_days" in s), **options)
    os.kill(os.getpid(), signal.SIGKILL)

Client.query_and_wait = send_one_copy
main()
"""


@pytest.fixture
def project(editable_project, bigquery_settings, recorded_statements):
    editable_project.env |= bigquery_settings | {"DBT_TARGET": "bigquery"}
    return add_visits(editable_project)


def fetch_marts(project):
    return {name: Counter(fetch_table(project, f"marts.{name}").rows()) for name in MARTS}


def run_query(project, sql):
    return [tuple(row) for row in create_client(project.env).query_and_wait(sql)]


def list_unpublished_tables(project):
    tables = create_client(project.env).list_tables(
        f"{project.env['BIGQUERY_DATASET']}_unpublished"
    )
    return [table.table_id for table in tables]


def test_only_tested_tables_are_published_and_diff_predicts_them(project):
    view = (
        "{{ config(materialized='view') }} select sum(score) as score from {{ ref('site_totals') }}"
    )
    test = "select * from {{ ref('grand_total') }} where score > 5000"
    write_project_files(
        project, {"models/grand_total.sql": view, "tests/data/total_is_small.sql": test}
    )
    project("run", "visits")
    marts = fetch_marts(project)

    load_visits(project, IMPLAUSIBLE_LINE)
    output = project("run", "visits", exit_code=1)
    assert fetch_marts(project) == marts
    assert run_query(project, output.split("To list them: ")[1].split(";")[0]) == [("a", 7654331)]
    project("undo", 2)
    load_visits(project, "a,9000\n")
    assert "total_is_small found 1 row" in project("run", "visits", exit_code=1)

    project("undo", 3)
    load_visits(project, "a,5\nc,1\n")
    project.edit_project_file(WEIGHTED_VIEW, "using (site)", "using (site) where site != 'b'")
    report = json.loads(project("diff", "visits", "--json"))
    assert fetch_marts(project) == marts
    project("run", "visits")
    assert read_diff_counts(report) == compare_marts(marts, fetch_marts(project))
    assert read_diff_counts(report)["site_totals"] == (1, 1, 1)
    view_name = f"`{project.env['BIGQUERY_PROJECT']}`.`{project.env['BIGQUERY_DATASET']}_marts`.`grand_total`"
    assert run_query(project, f"select * from {view_name}") == [(18,)]
    assert list_unpublished_tables(project) == []

    project.edit_project_file(WEIGHTED_VIEW, "* 1 as", "* 2 as")
    assert "--full-refresh" in project.run_dbt("run", "-s", "weighted_visits+", exit_code=2)
    project.run_dbt("build", "--full-refresh", "-s", "weighted_visits+")
    assert "in full" not in project("run", "visits")


def test_the_next_run_completes_a_publish_that_was_killed(bigquery_headrace, recorded_statements):
    runner = bigquery_headrace
    runner.env["HEADRACE_LEASE_SECONDS"] = "8"
    runner.load_sales("a.csv", make_sales_lines("a"))
    runner("run", "sales")
    runner.load_sales("b.csv", make_sales_lines("b"))
    runner.run_command(
        sys.executable, "-c", KILL_WHILE_PUBLISHING_SCRIPT, "run", "sales", exit_code=-9
    )

    def sum_items(table):
        return fetch_table(runner, table)["total_items"].sum()

    assert (sum_items("intermediate.int_sales__load_days"), sum_items("marts.sales_daily")) == (
        156,
        78,
    )
    assert "not passed their tests" in runner("export", "sales_daily", "x.csv", exit_code=1)
    output = runner("run", "sales")
    assert "an interrupted build" in output and "built" not in output
    assert (sum_items("marts.sales_daily"), runner.sum_delivered_items()) == (156, 156)

    recorded_statements.clear()
    runner.load_sales("c.csv", make_sales_lines("c"))
    assert "in full" not in runner("run", "sales")
    assert runner.sum_delivered_items() == 234
    # No published table is written by a query, which would scan all of its history.
    writes = [
        s for sql in recorded_statements for s in sql.split(";") if "create or replace table" in s
    ]
    published = [s for s in writes if "_unpublished`" not in s.split("table", 1)[1].split()[0]]
    assert len(published) == 11 and all(" copy " in statement for statement in published)


def test_a_load_during_a_build_is_tested_before_it_is_published(project, tmp_path, monkeypatch):
    project("run", "visits")
    load_visits(project, "c,1\n")
    other, send = Headrace(tmp_path / "other", project.project_root, project.env), Client.query
    late_file = other.write_file("late.csv", "site,amount\nc,100\n")

    def query_after_concurrent_load(client, query, *args, **options):
        if "scores_are_plausible" in query and not other.data_directory.exists():
            other.run_command("headrace", "load", "visits.visits", late_file)
        return send(client, query, *args, **options)

    monkeypatch.setattr(Client, "query", query_after_concurrent_load)
    project("run", "visits")
    assert ("c", 303) in fetch_marts(project)["site_totals"]


def test_two_runners_send_one_email(bigquery_headrace, tmp_path, smtp):
    bigquery_headrace.env |= smtp.settings
    bigquery_headrace.load_sales("a.csv", make_sales_lines("a"))
    runners = [Headrace(tmp_path / name, env=bigquery_headrace.env) for name in "ab"]
    processes = [runner.spawn("run", "sales") for runner in runners]
    outputs = "".join(process.communicate()[0] for process in processes)
    assert [process.returncode for process in processes] == [0, 0], outputs
    assert outputs.count("Waiting for another runner") == outputs.count("built ") == 1
    assert len(smtp.messages) == 1


@pytest.fixture
def warehouse(bigquery_headrace, tmp_path, recorded_statements):
    environment = bigquery_headrace.build_environment() | {"HEADRACE_LEASE_SECONDS": "5"}
    with mock.patch.dict("os.environ", environment):
        target = read_target(bigquery_headrace.project_root, "bigquery")
        with closing(open_warehouse(target, tmp_path)) as warehouse:
            prepare_warehouse(warehouse)
            yield warehouse


def test_a_lease_is_renewed_and_a_holder_that_lost_it_stops(warehouse, monkeypatch):
    events, first = [], Lease(warehouse)

    def hold_second():
        with Lease(warehouse).hold(lambda: events.append("waiting")):
            events.append("second")

    with first.hold(pytest.fail):
        (thread := threading.Thread(target=hold_second)).start()
        time.sleep(8)
        first.verify()
        events.append("first")
    thread.join()
    assert events == ["waiting", "first", "second"]

    # As if the process were suspended.
    monkeypatch.setattr(first, "_renew_until", lambda stop: None)
    with pytest.raises(HeadraceError, match="lease expired"), first.hold(pytest.fail):
        hold_second()
        first.verify()


def test_a_cancelled_transaction_is_retried(bigquery_headrace, monkeypatch):
    bigquery_headrace.add_to_inbox("sales/orders/a.csv", SALES_HEADER + make_sales_lines("a"))
    send, transactions = Client.query_and_wait, []

    def cancel_every_other_transaction(client, sql, **options):
        if "begin transaction" in sql or sql.startswith("update"):
            transactions.append(sql)
            if len(transactions) % 2:
                raise BadRequest("Transaction is aborted due to concurrent update against table t")
        return send(client, sql, **options)

    monkeypatch.setattr(Client, "query_and_wait", cancel_every_other_transaction)
    assert bigquery_headrace("run", "sales").count("emailed") == 1
    assert bigquery_headrace.sum_delivered_items() == 78
    for table in ("loads", "builds", "deliveries", "lease"):
        assert any(f"`{table}`" in sql for sql in transactions)


def test_copy_takes_snapshots_to_bigquery_and_back(
    editable_project, bigquery_settings, recorded_statements
):
    project = add_visits(editable_project)
    project.env |= bigquery_settings
    snapshot = """
snapshots:
  - name: site_history
    relation: ref('site_totals')
    config: {unique_key: site, strategy: check, check_cols: [score]}
"""
    write_project_files(project, {"snapshots/sites.yml": snapshot})
    project("run", "visits")
    load_visits(project, "a,1\n")
    project("run", "visits")
    project("copy", "--from=duckdb", "--to=bigquery")
    load_visits(project, "a,2\n", "--target=bigquery")
    project("run", "visits", "--target=bigquery")
    assert "kept as" not in project("copy", "--from=bigquery", "--to=duckdb")
    project("run", "visits")
    assert project.fetch_all(
        "select score, dbt_valid_to is null from marts.site_history where site = 'a' order by dbt_valid_from"
    ) == [(10, False), (11, False), (13, True)]


def test_grants_and_a_new_partitioning_reach_the_published_table(
    editable_project, bigquery_settings, monkeypatch
):
    """The emulator has no table privileges, so their statements are recorded and not sent."""
    project, statements, send = editable_project, [], Client.query
    project.env |= bigquery_settings | {"DBT_TARGET": "bigquery"}

    def intercept_privileges(client, query, *args, **options):
        if "OBJECT_PRIVILEGES" in query:
            query = "select 'roles/bigquery.dataViewer' as privilege_type, 'user:old@example.com' as grantee"
        elif match := re.search(r"(?ms)^\s*(grant|revoke) .*", query):
            statements.extend(
                " ".join(text.split()) for text in match[0].split(";") if text.strip()
            )
            query = "select 1"
        return send(client, query, *args, **options)

    monkeypatch.setattr(Client, "query", intercept_privileges)
    model = "{{ config(%s) }} select date '2024-01-02' as day"
    write_project_files(project, {"models/days.sql": model % "materialized='view'"})
    project("run", "standalone")
    config = "partition_by=partition_on('day', 'date'), grants={'roles/bigquery.dataViewer': ['user:new@example.com']}"
    write_project_files(project, {"models/days.sql": model % config})
    project("run", "standalone")

    dataset = f"{project.env['BIGQUERY_DATASET']}_marts"
    table = create_client(project.env).get_table(f"{dataset}.days")
    assert (table.table_type, table.time_partitioning.field) == ("TABLE", "day")
    subject = f"`roles/bigquery.dataViewer` on table `{project.env['BIGQUERY_PROJECT']}`.`{dataset}`.`days`"
    assert statements == [
        f'revoke {subject} from "user:old@example.com"',
        f'grant {subject} to "user:new@example.com"',
    ]
