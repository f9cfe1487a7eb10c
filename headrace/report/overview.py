"""What the page shows of the ledger. It gets only these fields, with no absolute path."""

import os
from collections import Counter
from pathlib import Path
from typing import Any
from urllib.parse import quote

from headrace.build.store import BuildStore
from headrace.dbt.graph import Graph
from headrace.delivery.paths import get_base_name, redact_paths
from headrace.delivery.store import Delivery, DeliveryStatus, DeliveryStore
from headrace.project import STANDALONE_PIPELINE, Project
from headrace.report.status import RECENT_COUNT, read_status
from loaders.urls import get_scheme
from loaders.warehouses.records import Row

MAX_REFUSALS = 50
MAX_MESSAGE_LENGTH = 2000
LOAD_KEYS = ("load_id", "source", "status", "loaded_at", "seconds")
LOAD_COUNT_KEYS = ("rows_landed", "rows_rejected", "rows_duplicate")
BUILD_KEYS = ("tests", "warnings", "seconds", "started_at")
DELIVERY_KEYS = ("name", "pipeline", "status", "row_count", "is_sample", "created_at")


def read_overview(project: Project, graph: Graph | None, builds: BuildStore) -> dict[str, Any]:
    status = read_status(project, builds.ledger, builds, RECENT_COUNT)
    refusal_counts = Counter(load.pipeline for load in builds.ledger.open_refusals)
    deliveries = _list_current_deliveries(project, graph, builds)
    for pipeline in status["pipelines"]:
        name, build = pipeline["pipeline"], pipeline["last_build"]
        pipeline["last_build"] = build and _select_fields(project, build, BUILD_KEYS, "message")
        pipeline["has_sources"] = name != STANDALONE_PIPELINE
        pipeline["refusal_count"] = refusal_counts[name]
        pipeline["files"] = [
            _describe_delivery(project, each.to_row()) | {"url": _get_link(project, each)}
            for each in deliveries
            if each.pipeline == name
        ]
    return {
        "target": status["target"],
        "pipelines": status["pipelines"],
        "loads": [_describe_load(project, row) for row in status["loads"]],
        "refusals": [
            _describe_load(project, row, "message") for row in status["refusals"][-MAX_REFUSALS:]
        ],
        "deliveries": [_describe_delivery(project, row) for row in status["deliveries"]],
    }


def _list_current_deliveries(
    project: Project, graph: Graph | None, builds: BuildStore
) -> list[Delivery]:
    """Return the latest record of each file that this target writes."""
    suffix = "" if project.target.is_delivery_target else f"@{project.target.name}"
    latest = {d.name: d for d in DeliveryStore(builds.ledger.warehouse).recent if d.location}
    names = [name + suffix for name in graph.deliveries] if graph else latest
    return [latest[name] for name in names if name in latest]


def _select_fields(project: Project, row: Row, keys: tuple[str, ...], *message_keys: str) -> Row:
    messages = {
        key: redact_paths(row[key] or "", project)[:MAX_MESSAGE_LENGTH] for key in message_keys
    }
    return {key: row[key] for key in keys} | messages


def _describe_load(project: Project, row: Row, *message_keys: str) -> Row:
    name = "!".join(filter(None, [get_base_name(row["origin"]), row["member"]]))
    fields = _select_fields(project, row, LOAD_KEYS + LOAD_COUNT_KEYS, *message_keys)
    return fields | {"input": name[:MAX_MESSAGE_LENGTH]}


def _describe_delivery(project: Project, row: Row) -> Row:
    fields = _select_fields(project, row, DELIVERY_KEYS, "error")
    return fields | {"file": get_base_name(row["location"] or "")}


def _get_link(project: Project, delivery: Delivery) -> str | None:
    """A link to a file outside the project would give away its path."""
    location = str(delivery.location)
    if get_scheme(location) or delivery.status is DeliveryStatus.PUBLISHING:
        return None
    path, report = Path(os.path.normpath(location)), project.report_directory
    roots = (root for root in (project.data_directory, project.root) if report.is_relative_to(root))
    if not (any(map(path.is_relative_to, roots)) and path.is_file()):
        return None
    return quote(Path(os.path.relpath(path, report)).as_posix())
