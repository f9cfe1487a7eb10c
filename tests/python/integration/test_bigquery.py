"""The BigQuery target, through the real client and adapter.

The server is an emulator, unless HEADRACE_TEST_PROJECT names a real project.
"""

import itertools
import sys

import pytest
from fakes.pubsub import publish_messages
from google.cloud.bigquery import Client
from support import googlesql
from support.bigquery import assert_same_marts, create_client, fetch_table, sum_loaded_items
from support.harness import ROOT, SALES_HEADER, Headrace, make_sales_lines
from zetasql.core.exceptions import ServerError

pytestmark = pytest.mark.services

BIGQUERY_TARGET = "--target=bigquery"


def test_marts_equal_duckdb_after_a_full_build_an_undo_and_an_incremental_build(
    bigquery_headrace, headrace, recorded_statements
):
    samples, real_data = ROOT / "samples", ROOT.parent / "shared/data"
    for runner in (headrace, bigquery_headrace):
        runner("run", "--samples")
    assert_same_marts(bigquery_headrace, headrace)

    for runner in (headrace, bigquery_headrace):
        (first_load_id, _) = (
            load["load_id"]
            for load in runner.get_status()["loads"]
            if load["source"] == "sales.orders"
        )
        runner("undo", first_load_id)
        runner("load", "clicks.events", samples / "clicks/events")
        runner.load_file(
            "clicks.events",
            "late.csv",
            "user_id,page_url,timestamp,device\nu1,/,2026-03-05 10:00,\nu2,/,x,\n",
            "--set=max_bad_rows=1",
        )
        if real_data.is_dir():
            runner(
                "load",
                "covid.epidemiology",
                real_data / "covid/series/epidemiology.csv",
                real_data / "covid/world/epidemiology.csv",
            )
            runner("load", "covid.demographics", real_data / "covid/world/demographics.csv")
            runner("load", "covid.locations", real_data / "covid/series/index.csv")
            runner("load", "movies.movies", real_data / "movies/movies_2018.csv")
            runner(
                "load",
                "sales.orders",
                real_data / "sales/superstore.csv",
                real_data / "sales/online_retail/2010-12-0*.csv",
            )
        assert "in full" not in runner("run")
    assert_same_marts(bigquery_headrace, headrace)
    for file in headrace.outbox.glob("*.csv"):
        assert (bigquery_headrace.outbox / file.name).read_bytes() == file.read_bytes()
    assert bigquery_headrace("run") == "Nothing new.\n"

    bigquery_headrace.run_command("dbt", "docs", "generate")
    table = create_client(bigquery_headrace.env).get_table(
        f"{bigquery_headrace.env['BIGQUERY_DATASET']}_marts.click_events"
    )
    assert (
        table.description
        and table.schema[0].description
        and table.time_partitioning.field == "event_date"
    )
    assert any("merge into" in sql and "click_sessions" in sql for sql in recorded_statements)


@pytest.mark.parametrize(
    "sql", ["select '1'::int", "select strptime('1', '%d')", "select 1; select nothing"]
)
def test_analyzer_rejects_duckdb_sql(sql):
    googlesql.analyze("select cast('1' as int); select 2", {})
    with pytest.raises(ServerError, match=r"Syntax error|not found|Unrecognized name"):
        googlesql.analyze(sql, {})


def list_load_jobs(bigquery_headrace):
    jobs = create_client(bigquery_headrace.env).list_jobs()
    return [
        job
        for job in jobs
        if job.job_id.startswith(f"{bigquery_headrace.env['BIGQUERY_DATASET']}_raw_upload_sales")
    ]


KILL_BEFORE_COMMIT_SCRIPT = """
import os, signal
from google.cloud.bigquery import Client
from headrace.cli import main
send = Client.query_and_wait
Client.query_and_wait = lambda client, sql, **options: (
    os.kill(os.getpid(), signal.SIGKILL) if "begin transaction" in sql else send(client, sql, **options)
)
main()
"""


def test_load_killed_between_load_job_and_commit_counts_once(
    bigquery_headrace, recorded_statements
):
    files = [
        bigquery_headrace.write_file(
            f"{day}.csv",
            SALES_HEADER.replace("\n", ",date\n")
            + make_sales_lines("a").replace("\n", f",2024-01-0{day}\n"),
        )
        for day in (1, 2, 3)
    ]
    bigquery_headrace.run_command(
        sys.executable,
        "-c",
        KILL_BEFORE_COMMIT_SCRIPT,
        "load",
        "sales.orders",
        *files,
        exit_code=-9,
    )
    assert (len(list_load_jobs(bigquery_headrace)), sum_loaded_items(bigquery_headrace)) == (1, 0)
    bigquery_headrace("load", "sales.orders", *files)
    assert (len(list_load_jobs(bigquery_headrace)), sum_loaded_items(bigquery_headrace)) == (
        1,
        3 * 78,
    )


def test_concurrent_loads_of_the_same_file_count_once(bigquery_headrace, tmp_path, monkeypatch):
    other, send = Headrace(tmp_path / "other", env=bigquery_headrace.env), Client.query_and_wait
    shared_file, unique_file = (
        bigquery_headrace.write_file(f"{prefix}.csv", SALES_HEADER + make_sales_lines(prefix))
        for prefix in "ab"
    )

    def query_after_concurrent_load(client, sql, **options):
        if "begin transaction" in sql and not other.data_directory.exists():
            other.run_command("headrace", "load", "sales.orders", shared_file)
        return send(client, sql, **options)

    monkeypatch.setattr(Client, "query_and_wait", query_after_concurrent_load)
    assert "same as load 1" in bigquery_headrace("load", "sales.orders", unique_file, shared_file)
    assert sum_loaded_items(bigquery_headrace) == 2 * 78


def test_copy_to_bigquery_and_back_preserves_history(
    headrace, tmp_path, bigquery_settings, pubsub, recorded_statements, monkeypatch
):
    headrace.env |= bigquery_settings | {"PUBSUB_EMULATOR_HOST": pubsub.address}
    click = b'{"user_id": 1, "page_url": "/", "timestamp": 1700000000}'
    url = publish_messages(pubsub.address, "clicks", [click, b"\xff"])
    headrace("load", "clicks.events", url, "--set=idle_seconds=1")
    for name in "ab":
        headrace.load_sales(f"{name}.csv", make_sales_lines(name))
    headrace.load_sales("a.csv", make_sales_lines("a", 13), "--replace")
    headrace("run", "--samples")
    assert "headrace copy --from duckdb --to bigquery" in headrace(
        "run", BIGQUERY_TARGET, exit_code=1
    )

    # The seventh upload fails, after some loads were committed.
    monkeypatch.setattr("loaders.state.copy.LOADS_PER_COMMIT", 3)
    upload_numbers, upload = itertools.count(), Client.load_table_from_file

    def upload_or_fail(*args, **kwargs):
        if next(upload_numbers) >= 6:
            raise ConnectionError("injected upload failure")
        return upload(*args, **kwargs)

    with monkeypatch.context() as patch:
        patch.setattr(Client, "load_table_from_file", upload_or_fail)
        output = headrace("copy", "--from=duckdb", "--to=bigquery", exit_code=1)
    assert "injected upload failure" in output
    assert (
        0 < len(headrace.get_status(BIGQUERY_TARGET)["loads"]) < len(headrace.get_status()["loads"])
    )
    headrace("copy", "--from=duckdb", "--to=bigquery")
    headrace.env["CLICKS_SUBSCRIPTION"] = url
    output = headrace("run", BIGQUERY_TARGET)
    assert "CLICKS_SUBSCRIPTION_BIGQUERY" in output and "emailed" not in output
    assert_same_marts(headrace, headrace)
    assert fetch_table(headrace, "raw.rejects")["original_bytes"].to_list() == [b"\xff"]
    assert "load 3" in headrace.load_sales(
        "c.csv", make_sales_lines("b", 14), BIGQUERY_TARGET, exit_code=1
    )

    pubsub.ack_loss_rate = 0.5
    publish_messages(pubsub.address, "clicks", [click] * 9)
    # A slow commit can outlast idle_seconds, which leaves the redeliveries to the next load.
    command = ("load", "clicks.events", url, "--set=idle_seconds=1", BIGQUERY_TARGET)
    output = headrace(*command)
    pubsub.ack_loss_rate = 0
    assert "duplicate" in output + headrace(*command)
    assert fetch_table(headrace, "raw.clicks_events").height == 10
    headrace("undo", 4, BIGQUERY_TARGET)
    headrace("run", "sales", "clicks", BIGQUERY_TARGET)
    assert "has history that duckdb lacks" in headrace(
        "copy", "--from=duckdb", "--to=bigquery", exit_code=1
    )
    headrace("copy", "--from=bigquery", "--to=duckdb")
    del headrace.env["CLICKS_SUBSCRIPTION"]
    headrace("run")
    assert_same_marts(headrace, headrace)
    assert headrace.fetch_one(
        "select (select count(*) from marts.click_events), sum(total_items) from marts.sales_daily"
    ) == (10, 156)


def test_run_fresh_starts_an_empty_target_without_the_local_history(headrace, bigquery_settings):
    headrace.env |= bigquery_settings
    headrace.load_sales("local.csv", make_sales_lines("local"))
    local_loads = headrace.get_status()["loads"]
    headrace.add_to_inbox("sales/orders/new.csv", SALES_HEADER + make_sales_lines("new", 3))
    assert "--fresh" in headrace("run", "sales", BIGQUERY_TARGET, exit_code=1)
    assert headrace.get_status(BIGQUERY_TARGET)["loads"] == []

    headrace("run", "sales", BIGQUERY_TARGET, "--fresh")
    assert sum_loaded_items(headrace) == 6
    assert fetch_table(headrace, "marts.sales_daily")["total_items"].sum() == 6
    assert headrace.get_status()["loads"] == local_loads
    assert headrace("run", "sales", BIGQUERY_TARGET) == "Nothing new.\n"


def test_added_pipeline_builds_on_bigquery(
    editable_project, bigquery_settings, recorded_statements
):
    editable_project.env |= bigquery_settings | {"DBT_TARGET": "bigquery"}
    editable_project(
        "add",
        "visits",
        editable_project.write_file(
            "v.csv", "Id,Rows,When,Rate,Ok\n007,1,2024-01-02,0.12345678901,true\n"
        ),
    )
    editable_project("run", "visits")
    sources = "models/staging/visits/_sources.yml"
    editable_project.edit_project_file(
        sources,
        "        columns:\n",
        "        columns:\n          - {name: extra, data_type: date}\n",
    )
    editable_project("run", "visits")
    assert fetch_table(editable_project, "raw.visits_visits").select(
        "id", "rate", "extra"
    ).rows() == [("007", 0.12345678901, None)]
