"""The DAG file as Composer loads it, with Airflow's classes mocked."""

import ast
import runpy
import sys
from unittest import mock

import pytest
from support.harness import ROOT

DAG_PATH = ROOT / "dags/headrace_dags.py"
MODULES = [
    "sdk",
    "providers.standard.operators.bash",
    "providers.standard.operators.empty",
    "providers.cncf.kubernetes.operators.pod",
    "providers.cncf.kubernetes.secret",
]


@pytest.fixture
def airflow(monkeypatch):
    module = mock.MagicMock()
    for name in MODULES:
        monkeypatch.setitem(sys.modules, f"airflow.{name}", module)
    monkeypatch.delenv("DBT_PROJECT_DIR", raising=False)
    return module


def read_schedules(airflow, path):
    airflow.reset_mock()
    runpy.run_path(str(path))
    return {call.args[0]: call.kwargs["schedule"] for call in airflow.DAG.call_args_list}


def test_pipelines_and_schedules_come_from_the_sources(airflow, empty_project):
    assert read_schedules(airflow, DAG_PATH) == {
        "headrace_clicks": "*/15 * * * *",
        **{f"headrace_{name}": "@daily" for name in ("covid", "hr", "movies")},
        **{f"headrace_{name}": "@hourly" for name in ("sales", "standalone")},
    }
    empty_project("add", "gym", empty_project.write_file("a.csv", "branch\nNorth\n"))
    path = empty_project.project_root / "dags/headrace_dags.py"
    expected = {"headrace_standalone": "@hourly", "headrace_gym": "@daily"}
    assert read_schedules(airflow, path) == expected
    empty_project.edit_project_file(
        "models/staging/gym/_sources.yml",
        "    tables:",
        "    config: {meta: {schedule: 0 6 * * *}}\n    tables:",
    )
    assert read_schedules(airflow, path) == expected | {"headrace_gym": "0 6 * * *"}


def test_with_an_image_every_task_is_a_pod_and_needs_no_newer_python(airflow, monkeypatch):
    ast.parse(DAG_PATH.read_text(), feature_version=(3, 11))
    monkeypatch.setenv("HEADRACE_IMAGE", "registry.example/headrace:1")
    pipelines = runpy.run_path(str(DAG_PATH))["PIPELINES"]

    pods = [call.kwargs for call in airflow.KubernetesPodOperator.call_args_list]
    assert not airflow.BashOperator.called
    assert {(pod["image"], pod["cmds"][-1].splitlines()[-1]) for pod in pods} == {
        ("registry.example/headrace:1", f"headrace run {pipeline} --only {step}")
        for pipeline in pipelines
        for step in ("load", "build", "deliver")
    }
