"""`headrace run` and `export`: what is built, tested and delivered, and what stops it."""

import threading

import duckdb
import polars as pl
import pytest
from support.harness import SALES_HEADER, make_sales_lines, read_csv_rows

from headrace.dbt import background
from headrace.dbt.runner import DbtRunner

MOVIES_HEADER = "id,title,genres\n"


def execute_sql(headrace, sql):
    with duckdb.connect(headrace.warehouse_path) as connection:
        connection.execute(sql)


def test_failing_test_stops_only_its_pipeline_and_is_retried(headrace):
    headrace.load_file("movies.movies", "good.csv", MOVIES_HEADER + "1,A (1990),x\n")
    headrace("run", "movies", "sales")
    last_delivery = (headrace.outbox / "movies.csv").read_bytes()

    headrace.load_file("movies.movies", "twice.csv", MOVIES_HEADER + "2,B (1991),x\n2,C (1992),x\n")
    headrace.load_sales("a.csv", make_sales_lines("a"))
    for _ in range(2):
        assert "failed movies: test unique_stg_movies__movies_movie_id found 1 row" in headrace(
            "run", "movies", "sales", exit_code=1
        )
        assert (headrace.outbox / "movies.csv").read_bytes() == last_delivery
    assert headrace.sum_delivered_items() == 78
    assert "no passing build" in headrace("run", "movies", "--only=deliver", exit_code=1)

    headrace.load_file("movies.movies", "fixed.csv", MOVIES_HEADER + "2,B (1991),x\n")
    headrace("run", "movies")
    assert read_csv_rows(headrace.outbox / "movies_by_year.csv") == [
        {"year": "1991", "movies_count": "1"}
    ]


@pytest.mark.parametrize(
    ("corrupting_sql", "dbt_test", "requires_full_test"),
    [
        (
            "update intermediate.int_sales__running_totals set total_cost = total_cost + 0.001",
            "sales_marts_match_loads",
            False,
        ),
        (
            "delete from raw.sales_orders where _load_id = 3 and _row_number = 1",
            "sales_loads_match_raw",
            False,
        ),
        (
            "delete from raw.sales_orders where _load_id = 1 and _row_number = 1",
            "sales_loads_match_raw",
            True,
        ),
        ("delete from marts.click_sessions", "click_sessions_match_loads", True),
        ("update marts.click_pages_daily set page_views = 9", "click_marts_match_loads", True),
    ],
)
def test_reconciliation_tests_detect_corrupted_tables(
    headrace, corrupting_sql, dbt_test, requires_full_test
):
    headrace.load_sales("a.csv", make_sales_lines("a"))
    headrace.load_file(
        "clicks.events", "a.csv", "user_id,page_url,timestamp,device\nu,/,1700000000,pc\n"
    )
    pipeline = "sales" if "sales" in dbt_test else "clicks"
    headrace("run", pipeline)
    headrace.load_sales("b.csv", make_sales_lines("b"))
    execute_sql(headrace, corrupting_sql)
    if requires_full_test:
        headrace("run", pipeline)
        assert f"FAIL 1 {dbt_test}" in headrace.run_dbt("test", "-s", dbt_test, exit_code=1)
    else:
        assert dbt_test in headrace("run", pipeline, exit_code=1)


def test_editing_sql_triggers_a_build_and_editing_descriptions_does_not(editable_project):
    editable_project.load_sales("a.csv", make_sales_lines("a"))
    editable_project("run", "sales")
    editable_project.edit_project_file(
        "models/marts/sales/_models.yml", "One row for each day", "A row for each day"
    )
    assert "built" not in editable_project("run", "sales")

    editable_project.edit_project_file(
        "models/staging/sales/base_sales__orders.sql",
        "    orders.item_count,",
        "    orders.item_count * 2 as item_count,",
    )
    assert "sales_loads_match_raw" in editable_project("run", "sales", exit_code=1)
    editable_project.edit_project_file(
        "models/staging/sales/base_sales__orders.sql",
        "orders.item_count * 2 as item_count",
        "orders.item_count",
    )
    # The failed edit was never published, so nothing needs to be built again from nothing.
    assert "in full" not in editable_project("run", "sales")
    assert editable_project.fetch_one("select sum(total_items) from marts.sales_daily") == 78

    editable_project.edit_project_file(
        "models/marts/sales/sales_daily.sql", "int_sales__load_days", "no_such_model"
    )
    assert "no_such_model" in editable_project("run", "sales", exit_code=1)


@pytest.mark.slow
def test_added_column_extends_the_raw_table_and_a_lossy_change_is_refused(editable_project):
    sources, last_column = "models/staging/sales/_sources.yml", "          - name: sold_at\n"
    text = SALES_HEADER.replace("\n", ",Region\n") + make_sales_lines("a").replace("\n", ",North\n")
    editable_project.load_file("sales.orders", "a.csv", text)
    region = "          - {name: region, data_type: text, description: Region.}\n"
    editable_project.edit_project_file(sources, last_column, region + last_column)
    editable_project.run_dbt("run", "-s", "stg_ledger__loads")
    assert editable_project.fetch_active_rows("sales_orders", "region") == [(None,)] * 12
    editable_project.load_file("sales.orders", "a.csv", text, "--replace")
    assert editable_project.fetch_active_rows("sales_orders", "region") == [("North",)] * 12

    editable_project.edit_project_file(
        sources, "region, data_type: text", "region, data_type: date"
    )
    assert "values of region would change as date" in editable_project("run", exit_code=1)
    editable_project.edit_project_file(sources, "name: region,", "name: area,")
    assert "no longer declared" in editable_project("run", exit_code=1)
    assert "no longer declared" in editable_project.run_dbt(
        "run", "-s", "source:sales+1", exit_code=2
    )


def test_exports_escape_formulas_and_undo_is_redelivered(headrace):
    lines = '=1+1,@P,-42,1\n"a ""b"",\nc",-42,1,0.00001\n+cmd,-x,1,100\n'
    headrace.load_sales("a.csv", lines)
    headrace("run", "sales")
    headrace("export", "sales_by_customer_product", headrace.directory / "out.csv")
    assert [tuple(row.values())[:4] for row in read_csv_rows(headrace.directory / "out.csv")] == [
        ("'+cmd", "'-x", "1", "100"),
        ("'=1+1", "'@P", "-42", "-42"),
        ('a "b",\nc', "-42", "1", "0.00001"),
    ]
    headrace("export", "marts.sales_by_customer", headrace.directory / "new/out.parquet")
    assert pl.read_parquet(headrace.directory / "new/out.parquet")["customer_name"][1] == "=1+1"
    assert "Did you mean sales_daily" in headrace("export", "sales_dayly", "out.csv", exit_code=2)

    headrace("undo", 1)
    headrace("run", "sales")
    assert headrace.sum_delivered_items() == 0
    emails = sorted(headrace.outbox.glob("*.eml"), key=lambda path: path.stat().st_mtime_ns)
    assert "no longer count:\n- load 1" in emails[1].read_text()
    assert len(list((headrace.outbox / "archive").iterdir())) == 2


def test_delivery_to_an_unwritable_outbox_is_retried(headrace):
    headrace.load_sales("a.csv", make_sales_lines("a"))
    blocker = headrace.write_file("data/outbox", "a file at the directory's path")
    assert "was not delivered" in headrace("run", "sales", exit_code=1)
    blocker.unlink()
    headrace("run", "sales")
    assert headrace.sum_delivered_items() == 78
    assert [delivery["status"] for delivery in headrace.get_status()["deliveries"]] == ["delivered"]


@pytest.mark.slow
@pytest.mark.parametrize("is_project_valid", [True, False])
def test_a_large_load_parses_the_project_once_and_in_the_background(
    editable_project, monkeypatch, is_project_valid
):
    project, parsing_threads, invoke = editable_project, [], DbtRunner._invoke_command

    def record_parse(runner, dbt_project, arguments, *rest):
        if arguments[0] == "parse":
            parsing_threads.append(threading.current_thread())
        return invoke(runner, dbt_project, arguments, *rest)

    monkeypatch.setattr(DbtRunner, "_invoke_command", record_parse)
    monkeypatch.setattr(background, "MIN_ROW_COUNT", 10)
    project.add_to_inbox("sales/orders/a.csv", SALES_HEADER + make_sales_lines("a"))
    if is_project_valid:
        project("run", "sales")
        assert project.fetch_one("select sum(total_items) from marts.sales_by_customer") == 78
        assert len(parsing_threads) == 1
    else:
        (project.project_root / "models/broken.sql").write_text("select * from {{ ref('absent') }}")
        assert "absent" in project("run", "sales", exit_code=1)
        assert project.fetch_one("select count(*) from raw.sales_orders") == 12
    assert parsing_threads[0] is not threading.current_thread()
