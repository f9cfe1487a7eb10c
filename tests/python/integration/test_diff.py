"""`headrace diff` reports what the next `run` changes, and changes nothing."""

import json
from decimal import Decimal

import pytest
from support.harness import SALES_HEADER
from support.team_project import (
    IMPLAUSIBLE_LINE,
    WEIGHTED_VIEW,
    add_visits,
    compare_marts,
    fetch_marts,
    load_visits,
    read_diff_counts,
    write_project_files,
)

pytestmark = pytest.mark.slow


@pytest.fixture
def project(editable_project):
    add_visits(editable_project)("run", "visits")
    return editable_project


def fetch_state(project):
    tables = project.fetch_all("select schema_name || '.' || table_name from duckdb_tables()")
    files = {path: path.read_bytes() for path in project.outbox.rglob("*") if path.is_file()}
    return {name: project.fetch_all(f"from {name} order by all") for (name,) in tables}, files


def diff_and_run(project):
    """Return each mart's report, after checking it against what the run then does."""
    state, before = fetch_state(project), fetch_marts(project)
    report = json.loads(project("diff", "visits", "--json"), parse_float=Decimal)
    assert fetch_state(project) == state
    project("run", "visits")
    assert read_diff_counts(report) == compare_marts(before, fetch_marts(project))
    return {mart["name"]: mart for mart in report["marts"]}


def test_diff_reports_the_rows_that_the_next_run_changes(project):
    load_visits(project, "a,5\nc,1\nc,1\n")
    totals = diff_and_run(project)["site_totals"]
    assert [load["load_id"] for load in totals["loads"]] == [2] and not totals["edited_models"]
    assert totals["changes"]["sums"] == {"score": {"before": 50, "after": 61}}
    assert totals["changes"]["examples"] == [
        {"before": None, "after": {"site": "c", "score": 6}},
        {"before": {"site": "a", "score": 10}, "after": {"site": "a", "score": 15}},
    ]

    project.edit_project_file(WEIGHTED_VIEW, "* 1 as", "* if(site = 'b', 2, 1) as")
    project.edit_project_file(WEIGHTED_VIEW, "using (site)", "using (site) where site != 'c'")
    totals = diff_and_run(project)["site_totals"]
    assert (totals["loads"], totals["edited_models"]) == ([], ["weighted_visits"])
    assert totals["changes"]["columns_changed"] == {"score": 1}
    assert project("diff", "visits") == "The next run would change no mart.\n"


def test_diff_shows_columns_new_marts_failures_and_unread_files(project):
    project.edit_project_file(
        "models/site_totals.sql",
        "cast(sum(score) as int64) as score",
        "cast(sum(score) + 0.000000001 as decimal(38, 9)) as score, count(*) as visits",
    )
    nested = "select [1, null] as list, {'é': 1.5} as record, null as nothing from {{ ref('site_totals') }}"
    write_project_files(project, {"models/nested.sql": nested})
    output = project("diff", "visits")
    for expected in (
        "site_totals: 0 rows added, 0 removed, 2 changed, by site",
        "sum      score: 50 -> 50.000000002",
        "column   visits is added",
        "column   score: bigint -> decimal(38,9)",
        "cause    the code of site_totals",
        "nested (new): 2 rows added, 0 removed, 0 changed, by whole rows",
        "The next run would change 2 marts.",
    ):
        assert expected in output
    output = project("diff", "visits", "--json")
    assert output.isascii() and '"after": 50.000000002' in output and json.loads(output)

    load_visits(project, IMPLAUSIBLE_LINE)
    project.add_to_inbox("sales/orders/new.csv", SALES_HEADER + "a,P,1,1\n")
    output = project("diff", "visits", "sales", exit_code=1)
    assert "failed visits: test scores_are_plausible found 1 row.\n  (site=" in output
    assert "blocked" in output and "Not compared: inbox/sales/orders/new.csv" in output

    project.edit_project_file("models/site_totals.sql", "count(*)", "no_such_column")
    assert "no_such_column" in project("diff", "visits", exit_code=1)
