"""One Airflow 3 DAG for each pipeline. This file runs on Airflow's own Python, from 3.11 on.

Airflow needs the `headrace` command on its PATH or, on Composer, HEADRACE_IMAGE.
"""

import os
from datetime import timedelta
from pathlib import Path

import yaml
from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, BaseOperator, Param

PROJECT_DIRECTORY = os.environ.get("DBT_PROJECT_DIR") or str(Path(__file__).resolve().parents[1])
# A container image with Headrace and the project. Each task then runs in a pod.
IMAGE = os.environ.get("HEADRACE_IMAGE")
DEFAULT_SCHEDULE = "@daily"
# The models, if any, that no source of Headrace feeds.
STANDALONE = {"standalone": {"schedule": "@hourly"}}
# The object name is passed in an environment variable, so the shell never evaluates it.
LOAD_OBJECT_SCRIPT = """
if [ -n "$NAME" ]; then
    case "$BUCKET" in s3://* | gs://* | az://*) ;; *) BUCKET="gs://$BUCKET" ;; esac
    exec headrace load "$SOURCE" "$BUCKET/$NAME"
fi
"""


def get_meta(node: dict) -> dict:
    return (node.get("meta") or {}) | ((node.get("config") or {}).get("meta") or {})


def read_pipelines() -> dict[str, dict]:
    """Return the `meta` of each dbt source that has a table which Headrace loads."""
    directory, pipelines = Path(PROJECT_DIRECTORY, "models"), {}
    if not directory.is_dir():
        raise FileNotFoundError(f"{directory} does not exist. Set DBT_PROJECT_DIR to the project.")
    for path in sorted(directory.rglob("*.y*ml")):
        if "sources:" not in (text := path.read_text(encoding="utf-8-sig")):
            continue
        for source in (yaml.safe_load(text) or {}).get("sources") or []:
            if any("mode" in get_meta(table) for table in source.get("tables", [])):
                pipelines.setdefault(source["name"], {}).update(get_meta(source))
    return STANDALONE | pipelines


def create_task(pipeline: str, step: str, trigger_rule: str = "all_success") -> BaseOperator:
    command, variables = f"headrace run {pipeline} --only {step}", {}
    if step == "load" and (table := PIPELINES[pipeline].get("trigger_table")):
        command = LOAD_OBJECT_SCRIPT + command
        # Kubernetes would expand $(VARIABLE) in a value.
        escape = " | replace('$', '$$')" if IMAGE else ""
        variables = {
            "SOURCE": f"{pipeline}.{table}",
            "BUCKET": "{{ params.bucket" + escape + " }}",
            "NAME": "{{ params.name" + escape + " }}",
        }
    if IMAGE:
        return create_pod_task(step, command, variables, trigger_rule)
    return BashOperator(
        task_id=step,
        bash_command=command,
        env=variables | {"DBT_PROJECT_DIR": PROJECT_DIRECTORY},
        append_env=True,
        trigger_rule=trigger_rule,
    )


def create_pod_task(
    step: str, command: str, variables: dict[str, str], trigger_rule: str
) -> BaseOperator:
    """The pod's settings come from the Kubernetes secret `headrace`."""
    from airflow.providers.cncf.kubernetes.operators.pod import KubernetesPodOperator
    from airflow.providers.cncf.kubernetes.secret import Secret

    return KubernetesPodOperator(
        task_id=step,
        image=IMAGE,
        cmds=["sh", "-c", command],
        env_vars=variables,
        secrets=[Secret("env", None, "headrace")],
        namespace="composer-user-workloads",
        config_file="/home/airflow/composer_kube_config",
        kubernetes_conn_id="kubernetes_default",
        startup_timeout_seconds=600,
        trigger_rule=trigger_rule,
    )


PIPELINES = read_pipelines()
for pipeline, meta in PIPELINES.items():
    with DAG(
        f"headrace_{pipeline}",
        schedule=meta.get("schedule", DEFAULT_SCHEDULE),
        max_active_runs=1,
        params={
            key: Param("", type="string") for key in ("bucket", "name") if meta.get("trigger_table")
        },
        default_args={"retries": 2, "retry_delay": timedelta(minutes=2)},
    ):
        # A refused file must not block the build of valid files, but it still fails the DAG run.
        load, deliver = create_task(pipeline, "load"), create_task(pipeline, "deliver")
        load >> create_task(pipeline, "build", trigger_rule="all_done") >> deliver
        [load, deliver] >> EmptyOperator(task_id="done")
