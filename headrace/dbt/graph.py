"""The pipelines, models and deliveries of a project, as records that can be cached."""

from collections.abc import Iterable

from msgspec import Struct

from headrace.dbt.meta import DeliveryConfig
from headrace.dbt.report_meta import ElementConfig
from loaders.warehouses.records import RelationPath


class PipelineNode(Struct, frozen=True):
    # dbt's unique ids of its models, seeds and tests, and of all that those need.
    node_ids: list[str]
    # The nodes to run when its loads have changed, and those to run every time.
    load_dependent_ids: list[str]
    always_rebuilt_ids: list[str]
    code_digest: str
    # The pipelines that share a model or a test with it, directly or not, and itself.
    group: list[str]
    # Whether it has a table that any pipeline's load changes.
    reads_whole_ledger: bool


class ModelNode(Struct, frozen=True):
    """A model, seed or snapshot that has a relation."""

    name: str
    path: RelationPath
    materialization: str
    key: tuple[str, ...]
    pipelines: list[str]
    report_elements: tuple[ElementConfig, ...]
    is_mart: bool
    has_grants: bool
    history_key: tuple[str, ...] | None
    # Itself and all upstream of it; and the sources among those, as PIPELINE.TABLE.
    upstream_ids: list[str]
    source_names: list[str]
    # The relations that a query of it reads: itself, and through any views.
    read_ids: list[str]
    # Whether such a query reads raw rows, and so loads that are not tested yet.
    reads_raw_rows: bool

    @property
    def is_view(self) -> bool:
        return self.materialization in {"view", "materialized_view"}

    @property
    def is_incremental(self) -> bool:
        return self.materialization == "incremental"


class DeliveryNode(Struct, frozen=True):
    model_id: str
    config: DeliveryConfig


class Graph(Struct, frozen=True):
    pipelines: dict[str, PipelineNode]
    # By dbt's unique id.
    models: dict[str, ModelNode]
    deliveries: dict[str, DeliveryNode]
    test_ids: frozenset[str]
    # The tests whose rows can change for a reason other than one pipeline's loads.
    unscoped_test_ids: list[str]
    # For each source, the age past which dbt's freshness check warns.
    freshness_seconds: dict[str, float]
    # Of the files that it was read from.
    fingerprint: str = ""

    def select_groups(self, pipelines: Iterable[str]) -> list[list[str]]:
        """Return the groups that hold these pipelines. Each is published as a whole."""
        groups = (self.pipelines[name].group for name in pipelines if name in self.pipelines)
        return list({group[0]: group for group in groups}.values())

    def select_downstream_models(self, source_names: Iterable[str]) -> dict[str, ModelNode]:
        names = set(source_names)
        return {id_: m for id_, m in self.models.items() if names.intersection(m.source_names)}
