"""Typed records of what Headrace reads from dbt: its manifest and its results."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from loaders.warehouses.records import RelationPath, Row


class NodeKind(StrEnum):
    # A model or snapshot.
    MODEL = "model"
    SEED = "seed"
    DATA_TEST = "test"
    UNIT_TEST = "unit_test"
    HOOK = "operation"


class ResultStatus(StrEnum):
    SUCCESS = "success"
    PASS = "pass"
    WARN = "warn"
    FAIL = "fail"
    ERROR = "error"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class Node:
    name: str
    kind: NodeKind
    # Of all that decides its result. Descriptions and charts do not.
    definition_digest: str
    materialization: str | None = None
    # None for a test or an ephemeral model.
    path: RelationPath | None = None
    # The schema as configured, before `generate_schema_name`.
    layer: str | None = None
    # If its rows cannot be built again, the columns that identify one; empty for all of them.
    history_key: tuple[str, ...] | None = None
    has_grants: bool = False
    # The columns that a `unique` or `unique_key` test checks.
    unique_columns: tuple[str, ...] = ()
    meta: dict[str, Any] | None = None
    yaml_path: str = ""

    @property
    def is_relation(self) -> bool:
        return self.kind in {NodeKind.MODEL, NodeKind.SEED}


@dataclass(frozen=True)
class SourceNode:
    pipeline: str
    table: str
    # Of its mode, key and columns, which `standing_rows` renders.
    definition_digest: str = ""
    warn_after_seconds: float | None = None
    # Whether Headrace loads it.
    is_managed: bool = True


@dataclass(frozen=True)
class Exposure:
    name: str
    model_id: str | None
    meta: dict[str, Any]
    yaml_path: str


@dataclass(frozen=True)
class Manifest:
    # Each keyed by dbt's unique id.
    nodes: dict[str, Node]
    sources: dict[str, SourceNode]
    parent_ids: dict[str, list[str]]
    exposures: list[Exposure]
    macro_digest: str
    variable_names: list[str]


@dataclass(frozen=True)
class NodeResult:
    node_id: str
    name: str
    kind: NodeKind
    status: ResultStatus
    failure_count: int
    message: str
    seconds: float
    # A data test's query, and the file that dbt wrote it to.
    query: str | None = None
    query_path: str | None = None

    @property
    def has_failed(self) -> bool:
        return self.status in {ResultStatus.ERROR, ResultStatus.FAIL}


@dataclass(frozen=True)
class BuildResult:
    nodes: list[NodeResult]
    # The row of raw.relations for each relation built, as the start hook computed it.
    relation_rows: list[Row]
    # The incremental models among these were built from nothing.
    refreshed_ids: list[str]
