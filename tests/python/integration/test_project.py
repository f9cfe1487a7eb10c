"""The dbt project under plain dbt, and the conventions that its models follow."""

import re

from support.conventions import find_convention_violations
from support.harness import ROOT


def test_plain_dbt_builds_an_empty_warehouse_and_models_follow_the_conventions(headrace):
    headrace.run_dbt("compile")
    headrace.run_dbt("docs", "generate")
    assert headrace.get_status()["loads"] == []
    output = headrace.run_command("dbt", "build", "--warn-error")
    assert "Nothing is loaded yet" in output and "deprecat" not in output.lower()
    headrace("run", "--samples", "--only=load")
    assert "Nothing is loaded yet" not in headrace.run_dbt("build", "--warn-error")
    assert headrace.run_dbt("source", "freshness", "--warn-error").count("PASS freshness") == 6
    headrace.run_dbt("docs", "generate")
    manifest, catalog = map(headrace.read_dbt_artifact, ("manifest", "catalog"))
    assert find_convention_violations(manifest, catalog) == []

    charted = {
        id_
        for id_, node in manifest["nodes"].items()
        if node["config"]["meta"].keys() & {"cards", "charts", "tables"}
    }
    dashboards = [e for e in manifest["exposures"].values() if e["type"] == "dashboard"]
    assert {node for e in dashboards for node in e["depends_on"]["nodes"]} == charted
    for mart in (
        node["name"]
        for node in manifest["nodes"].values()
        if node["resource_type"] == "model" and node["schema"] == "marts"
    ):
        assert headrace.fetch_one(f"select count(*) from marts.{mart}") > 0


def test_key_tests_report_exactly_the_duplicate_keys(editable_project):
    (editable_project.project_root / "models/keys.sql").write_text(
        "select *, date '1960-01-01' + a::int as day, 'c' || a as code from ("
        "select n as a, n % 7 as b from range(300000) as numbers (n) "
        "union all values (5, 5), (5, 5), (299999, 1), (null, 1), (null, 1), (null, 2))"
    )
    (editable_project.project_root / "models/keys.yml").write_text("""
models:
  - name: keys
    data_tests:
      - unique_key: {name: pairs, arguments: {columns: [a, b]}}
      - unique_key: {name: scoped, arguments: {columns: [a, b]}, config: {where: a > 5}}
      - unique_key: {name: bits, arguments: {columns: [a, b], sequence: a}}
      - unique_key: {name: days, arguments: {columns: [day], sequence: day}}
      - unique_key: {name: codes, arguments: {columns: [code], sequence: code}}
      - unique: {name: singles, arguments: {column_name: a}}
""")
    output = editable_project.run_dbt("build", "--select=keys", exit_code=1)
    assert "FAIL 2 pairs" in output
    results = editable_project.read_dbt_artifact("run_results")["results"]
    tests = [result for result in results if result["unique_id"].startswith("test.")]
    failure_counts = {result["unique_id"].split(".")[2]: result["failures"] for result in tests}
    assert failure_counts == {
        "pairs": 2,
        "scoped": 0,
        "bits": 2,
        "days": 3,
        "codes": 3,
        "singles": 2,
    }


def test_yaml_passes_the_checks_that_dbt_runs_only_for_bigquery(headrace):
    headrace.env["BIGQUERY_PROJECT"] = "local"
    output = headrace.run_command(
        "dbt", "parse", "--target=bigquery", "--no-partial-parse", "--warn-error"
    )
    assert "deprecat" not in output.lower()


def test_python_names_no_pipeline_and_loaders_do_not_import_headrace():
    for path in [*ROOT.glob("loaders/**/*.py"), *ROOT.glob("headrace/**/*.py")]:
        code = path.read_text()
        assert not re.search(r"""["'](covid|sales|movies|clicks|hr)["'._]""", code), path
        assert path.parts[len(ROOT.parts)] == "headrace" or "from headrace" not in code, path


def test_missing_bigquery_setting_is_a_one_line_error(headrace, closed_address):
    headrace.env["BIGQUERY_API_ENDPOINT"] = f"http://{closed_address}"
    assert headrace("run", "--target=bigquery", exit_code=1).startswith(
        "BIGQUERY_PROJECT is not set."
    )
    headrace.env |= {
        "BIGQUERY_PROJECT": "local",
        "BIGQUERY_KEYFILE": str(headrace.directory / "absent.json"),
    }
    output = headrace("run", "--target=bigquery", exit_code=1)
    assert output.startswith("No Google credentials") and output.count("\n") == 1
