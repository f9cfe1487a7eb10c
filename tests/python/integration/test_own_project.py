"""A project of a team's own: `init --empty` and `--pipeline`, renaming, and a first mart."""

import re
import shutil

import pytest
from support.harness import Headrace
from support.team_project import write_project_files

PIPELINES = ["clicks", "covid", "hr", "movies", "sales"]
FIRST_MART = """
    {{ config(materialized='incremental', unique_key='branch') }}
    select
        branch, sum(minutes) as minutes, sum(paid * minutes) as paid, avg(minutes) as mean,
        max(day) as last_day, count(*) > 1 as yes
    from {{ ref('stg_gym__gym') }}
    group by branch"""


def find_pipeline_names(text):
    return set(re.findall(rf"(?i)(?<![a-z])({'|'.join(PIPELINES)})(?![a-z])", text))


def read_project_text(root):
    paths = (
        p for p in root.rglob("*") if p.is_file() and "data" not in p.relative_to(root).parts[:1]
    )
    return "\n".join(f"{path.relative_to(root)} {path.read_text()}" for path in paths)


def test_an_empty_project_names_no_built_in_pipeline(empty_project):
    assert find_pipeline_names(read_project_text(empty_project.project_root)) == set()


def test_init_takes_several_pipelines_and_refuses_an_unknown_one(tmp_path):
    headrace = Headrace(tmp_path)
    headrace("init", tmp_path / "a", "--pipeline", "hr", "sales", "--pipeline", "movies")
    staged = {path.name for path in (tmp_path / "a/models/staging").iterdir()}
    assert staged == {"hr", "ledger", "movies", "sales"}
    assert "There are: clicks" in headrace("init", tmp_path / "b", "--pipeline=sale", exit_code=2)
    headrace("init", tmp_path / "b", "--pipeline=hr", "--empty", exit_code=2)
    assert not (tmp_path / "b").exists()


@pytest.mark.slow
@pytest.mark.parametrize("pipeline", PIPELINES)
def test_each_built_in_pipeline_runs_alone_in_a_renamed_project(tmp_path, pipeline):
    root = tmp_path / "project"
    Headrace(tmp_path)("init", root, "--pipeline", pipeline)
    project = Headrace(tmp_path, root)
    project.edit_project_file("dbt_project.yml", "headrace", "acme")
    project.edit_project_file("profiles.yml", "\nheadrace:", "\nacme:")
    assert f"built     {pipeline}:" in project("run", "--samples")
    # A second build scopes its tests, by looking nodes up under the project's name.
    project("undo", 1)
    assert f"built     {pipeline}:" in project("run")
    tables = project.fetch_all("select schema_name || '.' || table_name from duckdb_tables()")
    assert find_pipeline_names(repr(tables)) == {pipeline}


@pytest.mark.slow
def test_deleting_a_pipelines_directories_removes_it(editable_project):
    project, root = editable_project, editable_project.project_root
    for pipeline in ("clicks", "covid", "sales"):
        for directory in [*root.glob(f"*/{pipeline}"), *root.glob(f"*/*/{pipeline}")]:
            shutil.rmtree(directory)
    assert project("run", "--samples").count("built ") == 2
    project.run_dbt("build", "--warn-error")


@pytest.mark.slow
def test_a_pipeline_that_has_never_had_data_is_not_built(editable_project):
    project = editable_project
    project.edit_project_file("models/marts/hr/hr_attrition.sql", "select", "select broken,")
    project.load_sales("a.csv", "a,P,1,2.5\n")
    assert re.findall(r"built +(\w+)", project("run")) == ["sales"]
    assert project("run", "--only=deliver") == "Nothing new.\n"
    assert "hr" not in project("diff").split()
    assert [build["pipeline"] for build in project.get_status()["builds"]] == ["sales"]
    assert "tests have nothing to check" in project.run_dbt("test")
    project.load_file("movies.movies", "a.csv", "movieId,title,genres\n1,Heat (1995),Crime\n")
    assert "movies_by_year does not exist" in project.run_dbt("test", exit_code=1)


@pytest.mark.slow
@pytest.mark.parametrize("target", ["duckdb", pytest.param("bigquery", marks=pytest.mark.services)])
def test_a_first_mart_is_given_yaml_that_works(request, empty_project, target):
    project = empty_project
    if target == "bigquery":
        project.env |= request.getfixturevalue("bigquery_settings") | {"DBT_TARGET": target}
    assert "built" not in project("run")
    header = "branch,minutes,paid,day\n"
    project("add", "gym", project.write_file("a.csv", header + "North,3,0.0625,2026-01-13\n"))
    project.edit_project_file("dbt_project.yml", "name: headrace", "name: acme")
    assert "change the key `headrace:` under `models:`" in project("run", exit_code=1)
    project.edit_project_file("dbt_project.yml", "  headrace:", "  acme:")

    write_project_files(project, {"models/marts/gym/branches.sql": FIRST_MART})
    output = project("run", exit_code=1)
    assert "macro" not in output and "models/marts/gym/_branches.yml" in output
    (text,) = re.findall(r"(?ms)^models:$.*?^$", output)
    types = ["string", "int64", "numeric", "float64", "date", "bool"]
    assert re.findall(r"data_type: (.*)", text) == types
    write_project_files(project, {"models/marts/gym/_branches.yml": text})
    project("run")
    project.load_file("gym.gym", "b.csv", header + "North,4,0.0001,2026-01-14\n")
    assert "in full" not in project("run")
    output = project("query", "select minutes, paid, mean from marts.branches", "--format=csv")
    assert output == "minutes,paid,mean\n7,0.1879,3.5\n"

    project.edit_project_file("models/marts/gym/branches.sql", "branch, ", "branch, 1 as extra, ")
    output = project("run", exit_code=1)
    assert "\n\n      - name: extra\n        data_type: int64\n\n" in output
    project.edit_project_file("models/marts/gym/branches.sql", "1 as extra, ", "")
    project.edit_project_file("models/marts/gym/_branches.yml", "numeric", "int64")
    assert "declares paid as int64, but the SQL gives numeric" in project("run", exit_code=1)
