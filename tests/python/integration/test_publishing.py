"""Write, audit, publish on DuckDB, and what plain dbt does to it."""

import re

import pytest
from support.harness import make_sales_lines, read_csv_rows
from support.team_project import (
    IMPLAUSIBLE_LINE,
    WEIGHTED_VIEW,
    add_visits,
    fetch_marts,
    fetch_totals,
    kill_after_nodes,
    load_visits,
    write_project_files,
)

FIRST_TOTALS = {"a": 10, "b": 40}
VISITS_NODES = ("--select", "source:visits+", "site_weights")


@pytest.fixture
def project(editable_project):
    add_visits(editable_project)("run", "visits")
    return editable_project


def read_delivered_totals(project, name="totals.csv"):
    return {row["site"]: int(row["score"]) for row in read_csv_rows(project.outbox / name)}


def test_a_failing_test_publishes_nothing_and_shows_its_rows(project):
    marts = fetch_marts(project)
    load_visits(project, IMPLAUSIBLE_LINE)
    project.load_sales("a.csv", make_sales_lines("a"))
    (project.data_directory / ".cache/duckdb/report.json").unlink()
    output = project("run", "visits", "sales", exit_code=1)

    assert 'scores_are_plausible found 1 row. First rows: (site="a", score=7654331)' in output
    assert project.fetch_all(re.search("To list them: (.*?);", output)[1]) == [("a", 7654331)]
    assert (
        "score < 1000000"
        in (project.project_root / re.search(r"SQL is in (\S+)\.", output)[1]).read_text()
    )
    assert fetch_marts(project) == marts and read_delivered_totals(project) == FIRST_TOTALS
    assert project.sum_delivered_items() == 78
    project("export", "site_totals", project.outbox / "export.csv")
    assert read_delivered_totals(project, "export.csv") == FIRST_TOTALS
    report = (project.data_directory / "report/index.html").read_text()
    assert '"Scores"' in report and "7654331" not in report + str(project.get_status())
    assert "not passed their tests" in project("export", "weighted_visits", "x.csv", exit_code=1)

    project("undo", 2)
    load_visits(project, "c,1\n")
    assert "visit_scores in full" in project("run", "visits")
    assert read_delivered_totals(project) == FIRST_TOTALS | {"c": 3}
    assert project.fetch_all("from duckdb_tables() where schema_name = 'unpublished'") == []


@pytest.mark.slow
def test_an_error_or_a_kill_publishes_nothing(project):
    marts = fetch_marts(project)
    load_visits(project, "c,1\n")
    kill_after_nodes(project, "headrace", 5, "run", "visits")
    assert fetch_marts(project) == marts

    # A hook's own commit must not end the build's transaction.
    hook = "{{ config(post_hook='begin; select 1; commit;') }}"
    project.edit_project_file("models/visit_scores.sql", "select *", f"{hook} select *")
    project.edit_project_file("models/site_totals.sql", "sum(score)", "max(site)")
    output = project("run", "visits", "movies", "--samples", exit_code=1)
    assert "failed visits: site_totals" in output and "Conversion Error" in output
    assert "aborted" not in output and "built     movies" in output
    assert fetch_marts(project) == marts


@pytest.mark.slow
def test_failing_rows_of_any_type_are_saved_and_no_variable_skips_a_test(project):
    values = "interval 1 month as a, uuid() as b, map {1: [2]} as c, now() as d, 1::hugeint as e"
    test = f"select {values}, 'x' as e from {{{{ ref('site_totals') }}}} -- A last comment."
    write_project_files(project, {"tests/data/odd_types.sql": test})
    assert "odd_types found 2 rows. First rows: (a=" in project("run", "visits", exit_code=1)
    project.env["DBT_EXCLUDE_RESOURCE_TYPES"] = "test"
    assert "dbt did not run test." in project("run", "visits", exit_code=1)


@pytest.mark.slow
def test_marts_that_keep_their_samples_stay_labelled(headrace):
    headrace("run", "movies", "--samples")
    headrace.load_file("movies.movies", "twice.csv", "id,title,genres\n1,A,x\n1,B,x\n")
    headrace("run", "movies", exit_code=1)
    assert "[sample data]" in headrace("export", "movies", headrace.directory / "movies.csv")
    headrace.load_file("movies.movies", "fixed.csv", "id,title,genres\n1,A,x\n")
    headrace.run_dbt("build", "--select", "source:movies+")
    assert "[sample data]" not in headrace("export", "movies", headrace.directory / "movies.csv")


@pytest.mark.slow
def test_an_undo_refreshes_only_the_incremental_models_that_ignore_the_ledger(project):
    microbatch = """
        {{ config(materialized='incremental', incremental_strategy='microbatch', event_time='day',
            batch_size='year', lookback=0, begin=(modules.datetime.date.today().year - 1) ~ '-01-01') }}
        select *, make_date(year(current_date) - 1, 6, 1) as day from {{ ref('weighted_visits') }}
        {% if model.batch %}where day >= '{{ model.batch.event_time_start }}'
            and day < '{{ model.batch.event_time_end }}'{% endif %}
    """
    load_visits(project, "c,1\n")
    write_project_files(project, {"models/visit_batches.sql": microbatch})
    project("run", "visits")
    assert project.fetch_one("select sum(score) from marts.visit_batches") == 53
    for load_id, rebuild, expected in [
        (1, lambda: project("run", "visits"), {"c": 3}),
        (2, lambda: project.run_dbt("build", *VISITS_NODES), {}),
    ]:
        project("undo", load_id)
        assert "visit_log in full" not in rebuild()
        assert fetch_totals(project) == expected
        for name in ("visit_log", "visit_batches"):
            assert dict(project.fetch_all(f"select site, score from marts.{name}")) == expected


@pytest.mark.slow
def test_a_reverted_edit_that_plain_dbt_built_is_not_delivered(project):
    project.edit_project_file(WEIGHTED_VIEW, "* 1 as", "* 100 as")
    project.run_dbt("run", "--select", "weighted_visits")
    output = project.run_dbt("build", *VISITS_NODES, exit_code=2)
    assert "The logic of visit_log, visit_scores" in output and "--full-refresh" in output
    project.edit_project_file(WEIGHTED_VIEW, "* 100 as", "* 1 as")
    # The stored view still has the edit.
    assert "--full-refresh" in project.run_dbt("run", "--select", "visit_scores", exit_code=2)

    load_visits(project, "c,1\n")
    assert "in full" not in project("run", "visits")
    assert read_delivered_totals(project) == FIRST_TOTALS | {"c": 3}


@pytest.mark.slow
def test_what_plain_dbt_leaves_untested_is_neither_delivered_nor_exported(project):
    project.run_dbt("build", *VISITS_NODES)
    assert project("run", "visits") == "Nothing new.\n"

    project.edit_project_file(WEIGHTED_VIEW, "* 1 as", "* 1000000 as")
    project.run_dbt("build", "--full-refresh", *VISITS_NODES, exit_code=1)
    project.edit_project_file(WEIGHTED_VIEW, "* 1000000 as", "* 1 as")
    assert "no passing build" in project(
        "run", "visits", "--only=deliver", "--redeliver", exit_code=1
    )
    assert read_delivered_totals(project) == FIRST_TOTALS
    assert "not passed their tests" in project("export", "site_totals", "x.csv", exit_code=1)
    assert "in full" in project("run", "visits")
    assert fetch_totals(project) == FIRST_TOTALS

    load_visits(project, "c,1\n")
    project.run_dbt("run", *VISITS_NODES)
    project("export", "site_totals", project.outbox / "export.csv", exit_code=1)
    project.run_dbt("test", *VISITS_NODES)
    project("export", "site_totals", project.outbox / "export.csv")
    assert read_delivered_totals(project, "export.csv") == FIRST_TOTALS | {"c": 3}

    project("run", "visits")
    project.run_dbt("build", "--empty", "--select", "site_totals")
    project("run", "visits")
    assert fetch_totals(project) == FIRST_TOTALS | {"c": 3}


@pytest.mark.slow
def test_a_macro_or_variable_under_is_incremental_is_part_of_the_logic(project):
    macro = (
        "{% macro minimum_score() %}{{ var('floor', 0) }} + {{ env_var('FLOOR', 0) }}{% endmacro %}"
    )
    write_project_files(project, {"macros/own.sql": macro})
    project.edit_project_file(
        "models/visit_scores.sql", "where", "where score > {{ minimum_score() }} and"
    )
    project("run", "visits")
    command = "run", "--select", "visit_scores"
    write_project_files(project, {"macros/unused.sql": "{% macro unused() %}{% endmacro %}"})
    project.run_dbt(*command)
    assert "The logic of" in project.run_dbt(*command, "--vars={floor: 5}", exit_code=2)
    project.env["FLOOR"] = "5"
    assert "The logic of" in project.run_dbt(*command, exit_code=2)
    del project.env["FLOOR"]
    project.edit_project_file("macros/own.sql", " + ", " - ")
    assert "The logic of" in project.run_dbt(*command, exit_code=2)
    assert "(visit_scores in full)" in project("run", "visits")
