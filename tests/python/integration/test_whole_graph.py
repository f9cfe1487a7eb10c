"""`headrace run` leaves no node of dbt's graph out, and none out of date."""

import duckdb
import pytest
from support.harness import make_sales_lines, read_csv_rows
from support.team_project import add_visits, fetch_totals, load_visits, write_project_files

pytestmark = pytest.mark.slow

SNAPSHOT = """
snapshots:
  - name: site_history
    relation: ref('site_totals')
    config: {unique_key: site, strategy: check, check_cols: all}
"""


@pytest.fixture
def project(editable_project):
    return add_visits(editable_project)


def execute_sql(project, sql):
    with duckdb.connect(project.warehouse_path) as connection:
        connection.execute(sql)


def render_exposure(model):
    return f"""
exposures:
  - name: {model}
    type: application
    owner: {{name: Team}}
    depends_on: [ref('{model}')]
    config: {{meta: {{file_name: {model}.csv}}}}
"""


def read_delivered_value(project, model):
    ((value,),) = (row.values() for row in read_csv_rows(project.outbox / f"{model}.csv"))
    return int(value)


def test_a_test_across_pipelines_or_on_an_unused_seed_blocks_what_it_reads(project):
    files = {
        "seeds/limits.csv": "maximum\n100\n",
        "tests/data/within_limit.sql": """
            select site from {{ ref('site_totals') }}, {{ ref('limits') }} where score > maximum
        """,
        "tests/data/sales_cover_scores.sql": """
            select 1 as problem from {{ ref('sales_daily') }}
            where total_items > 2 * (select sum(score) from {{ ref('site_totals') }})
        """,
    }
    write_project_files(project, files)
    project.load_sales("a.csv", make_sales_lines("a"))
    project("run", "visits")
    assert project.sum_delivered_items() == 78

    project.load_sales("b.csv", make_sales_lines("b"))
    project.load_file("movies.movies", "a.csv", "id,title,genres\n1,A,x\n")
    assert "sales_cover_scores found 1 row" in project("run", "sales", "movies", exit_code=1)
    assert project.sum_delivered_items() == 78 and (project.outbox / "movies.csv").exists()
    load_visits(project, "c,50\n")
    assert "within_limit found 1 row" in project("run", "visits", exit_code=1)
    project.edit_project_file("seeds/limits.csv", "100", "200")
    project("run", "visits")
    assert (project.sum_delivered_items(), fetch_totals(project)["c"]) == (156, 150)


def test_marts_on_seeds_the_ledger_an_ordinary_source_or_the_clock_stay_current(project):
    models = {
        "weight_sum": "select sum(weight) as n from {{ ref('site_weights') }}",
        "load_count": "select count(*) as n from {{ ref('stg_ledger__loads') }}",
        "bonus_sum": "select sum(bonus) as n from {{ source('crm', 'bonuses') }}",
        "with_bonus": """
            select sum(score + bonus) as n
            from {{ ref('site_totals') }}, {{ source('crm', 'bonuses') }}
        """,
        "frozen_bonus": """
            {{ config(meta={'always_rebuild': false}) }}
            select sum(bonus) as n from {{ source('crm', 'bonuses') }}
        """,
        "clock": "{{ config(meta={'always_rebuild': true}) }} select epoch_us(now()) as n",
    }
    for name, sql in models.items():
        # dbt's own selectors would split at the space.
        files = {f"models/own marts/{name}.sql": sql, f"models/{name}.yml": render_exposure(name)}
        write_project_files(project, files)
    sources = "sources: [{name: crm, schema: raw, tables: [{name: bonuses}, {name: absent}]}]"
    write_project_files(project, {"models/crm.yml": sources})
    execute_sql(project, "create table raw.bonuses as select 1 as bonus")

    def run_and_read():
        project("run", "visits", "standalone")
        return {name: read_delivered_value(project, name) for name in models}

    first = run_and_read()
    assert list(first.values())[:5] == [6, 1, 1, 52, 1]
    execute_sql(project, "update raw.bonuses set bonus = 5")
    project.load_sales("a.csv", make_sales_lines("a"))
    second = run_and_read()
    assert list(second.values())[:5] == [6, 2, 5, 60, 1] and second["clock"] > first["clock"]
    assert len(list(project.outbox.glob("totals_*.eml"))) == 1

    write_project_files(project, {"tests/data/no_parents.sql": "select 1 as problem"})
    assert "failed standalone: test no_parents" in project("run", exit_code=1)


def test_edits_to_a_python_model_a_package_and_a_large_seed_are_noticed(project):
    package = project.directory / "package"
    project.write_file("package/dbt_project.yml", "name: helpers\nmacro-paths: [jinja]")
    macro = project.write_file("package/jinja/a.sql", "{% macro offset() %}1{% endmacro %}")
    files = {
        "packages.yml": f"packages: [{{local: {package}}}]",
        "seeds/large.csv": "n,text\n1," + "x" * 100_000 + "\n" + ("0," + "x" * 100_000 + "\n") * 11,
        "models/shifted.sql": """
            select sum(score) + {{ helpers.offset() }} + (select sum(n) from {{ ref('large') }}) as n
            from {{ ref('site_totals') }}
        """,
        "models/doubled.py": "def model(dbt, session):\n    return dbt.ref('shifted').select('n * 2 as n').df()\n",
    }
    write_project_files(project, files)
    project.run_dbt("deps")

    def run_and_fetch():
        project("run", "visits")
        return project.fetch_one("from marts.doubled")

    assert run_and_fetch() == 104
    project.edit_project_file("models/doubled.py", "n * 2", "n * 3")
    assert run_and_fetch() == 156
    macro.write_text(macro.read_text().replace("1", "2"))
    assert run_and_fetch() == 159
    project.edit_project_file("seeds/large.csv", "\n1,", "\n2,")
    assert run_and_fetch() == 162


def test_copy_keeps_the_history_of_snapshots(project):
    write_project_files(project, {"snapshots/sites.yml": SNAPSHOT})
    for lines in ("a,1\n", "a,2\n", "b,3\n"):
        load_visits(project, lines)
        project("run", "visits")
    query = "from marts.site_history order by all"
    history = project.fetch_all(query)
    assert len(history) == 4

    def fetch_from_dev(sql):
        with duckdb.connect(project.data_directory / "dev.duckdb") as connection:
            return connection.execute(sql).fetchall()

    assert "site_history, with 4 rows" in project("copy", "--from=duckdb", "--to=dev")
    project("run", "visits", "--target=dev")
    assert fetch_from_dev(query) == history

    assert "kept as" not in project("copy", "--from=duckdb", "--to=dev")
    fetch_from_dev("update marts.site_history set dbt_scd_id = 'other' where score = 11")
    backup = project("copy", "--from=duckdb", "--to=dev").split("kept as ")[1].splitlines()[0]
    assert fetch_from_dev(query) == history
    assert fetch_from_dev(f"select score from {backup} where dbt_scd_id = 'other'") == [(11,)]


def test_a_mart_that_is_a_view_of_raw_rows_is_named(project):
    view = "{{ config(materialized='view') }} select * from {{ ref('%s') }}"
    files = {"models/live.sql": view % "weighted_visits", "models/safe.sql": view % "site_totals"}
    write_project_files(project, files)
    output = project("run", "visits")
    assert "live is a view of raw rows" in output and "safe is" not in output
