"""The DAGs under real Airflow."""

import json

import pytest
from fakes.servers import get_tool_path
from support.harness import ROOT, SALES_HEADER, make_sales_lines

pytestmark = pytest.mark.services


def test_each_dag_loads_builds_and_delivers(headrace, s3):
    bucket, settings = s3
    airflow = get_tool_path("airflow/bin/airflow")
    headrace.env |= settings | {
        "AIRFLOW_HOME": str(headrace.directory / "airflow"),
        "AIRFLOW__CORE__DAGS_FOLDER": str(ROOT / "dags"),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
    }
    for sample in ROOT.glob("samples/*/*/sample*"):
        headrace.add_to_inbox(sample.relative_to(ROOT / "samples"), sample.read_bytes())
    headrace.run_command(airflow, "db", "migrate")
    pipelines = [pipeline["pipeline"] for pipeline in headrace.get_status()["pipelines"]]
    for pipeline in pipelines:
        headrace.run_command(
            airflow, "dags", "test", f"headrace_{pipeline}", cwd=headrace.directory
        )
    status = headrace.get_status()
    assert [(p["state"], p["rows"] > 0) for p in status["pipelines"]] == [("passed", True)] * len(
        pipelines
    )
    assert len(status["deliveries"]) == 5

    previous_item_count, name = headrace.sum_delivered_items(), "it's $(echo x) {{ 1 }}.csv"
    bucket.mkdir("drop")
    bucket.pipe_file(f"drop/{name}", (SALES_HEADER + make_sales_lines("a")).encode())
    conf = json.dumps({"bucket": "s3://drop", "name": name, "size": "200"})
    headrace.run_command(
        airflow, "dags", "test", "headrace_sales", "--conf", conf, cwd=headrace.directory
    )
    assert headrace.sum_delivered_items() == previous_item_count + 78
