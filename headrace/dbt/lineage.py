"""Derives from dbt's manifest which models, tests and deliveries make up each pipeline.

Every node belongs to at least one pipeline, so a run of them all leaves out nothing.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from headrace.dbt.graph import DeliveryNode, Graph, ModelNode, PipelineNode
from headrace.dbt.manifest import Manifest, NodeKind
from headrace.dbt.meta import parse_delivery, parse_model_meta
from headrace.project import STANDALONE_PIPELINE
from loaders.config.sources import LEDGER_SOURCE
from loaders.digest import compute_digest

# These hold no rows of their own.
VIRTUAL_MATERIALIZATIONS = {"view", "ephemeral"}
INTERNAL_LAYERS = {"staging", "intermediate"}
# The ledger's tables that change only with its revision.
REVISED_LEDGER_TABLES = {"ledger", "loads", "rejects"}


def find_reachable(start_ids: Iterable[str], edges: Mapping[str, Iterable[str]]) -> set[str]:
    reached, frontier = set(), set(start_ids)
    while frontier:
        reached |= frontier
        frontier = {other for node_id in frontier for other in edges.get(node_id, [])} - reached
    return reached


def build_graph(manifest: Manifest, settings_digest: str) -> Graph:
    """`settings_digest` covers what can change any node: dbt_project.yml and variables."""
    lineage = Lineage(manifest)
    freshness_seconds = {
        f"{source.pipeline}.{source.table}": source.warn_after_seconds
        for source in manifest.sources.values()
        if source.warn_after_seconds
    }
    return Graph(
        pipelines={name: lineage.build_pipeline(name, settings_digest) for name in lineage.own_ids},
        models={
            id_: lineage.build_model(id_)
            for id_ in sorted(lineage.relation_ids)
            if manifest.nodes[id_].path
        },
        deliveries=lineage.deliveries,
        test_ids=frozenset(lineage.test_ids),
        unscoped_test_ids=sorted(
            id_
            for id_ in lineage.test_ids
            if len(lineage.get_owners(id_)) > 1 or id_ in lineage.volatile_ids
        ),
        freshness_seconds=freshness_seconds,
    )


class Lineage:
    def __init__(self, manifest: Manifest) -> None:
        self.manifest, nodes = manifest, manifest.nodes
        self.child_ids = defaultdict(list)
        for node_id, parent_ids in manifest.parent_ids.items():
            for parent_id in parent_ids:
                self.child_ids[parent_id].append(node_id)
        self.relation_ids = {id_ for id_, node in nodes.items() if node.is_relation}
        self.test_ids = {
            id_ for id_, n in nodes.items() if n.kind in {NodeKind.DATA_TEST, NodeKind.UNIT_TEST}
        }
        self.stored_ids = {
            id_
            for id_ in self.relation_ids
            if nodes[id_].materialization not in VIRTUAL_MATERIALIZATIONS
        }
        self.metas = {
            id_: parse_model_meta(node.meta or {}, f"{node.yaml_path}: {node.name}: meta")
            for id_, node in nodes.items()
            if node.is_relation
        }
        self.deliveries = {
            e.name: DeliveryNode(e.model_id, config)
            for e in manifest.exposures
            if (config := parse_delivery(e.meta, f"{e.yaml_path}: {e.name}: meta")) and e.model_id
        }
        self.source_ids: dict[str, set[str]] = defaultdict(set)
        self.ledger_ids = set()
        for source_id, source in manifest.sources.items():
            if source.is_managed:
                self.source_ids[source.pipeline].add(source_id)
            elif source.pipeline == LEDGER_SOURCE and source.table in REVISED_LEDGER_TABLES:
                self.ledger_ids.add(source_id)
        self.managed_ids = set().union(*self.source_ids.values())
        self.volatile_ids = self._find_volatile_ids()
        self.own_ids = self._assign_nodes()

    def _find_upstream(self, node_ids: Iterable[str]) -> set[str]:
        return find_reachable(node_ids, self.manifest.parent_ids)

    def _find_downstream(self, node_ids: Iterable[str]) -> set[str]:
        return find_reachable(node_ids, self.child_ids)

    def _find_volatile_ids(self) -> set[str]:
        """Return the nodes that can change with no load and no edit."""
        settings = {id_: meta.always_rebuild for id_, meta in self.metas.items()}
        external_ids = self.manifest.sources.keys() - self.managed_ids - self.ledger_ids
        edges = {
            id_: [child_id for child_id in child_ids if settings.get(child_id) is not False]
            for id_, child_ids in self.child_ids.items()
        }
        return find_reachable(external_ids | {id_ for id_ in settings if settings[id_]}, edges)

    def _assign_nodes(self) -> dict[str, set[str]]:
        """Return each pipeline's own nodes: its sources, and all that is downstream of them."""
        own_ids = {name: self._find_downstream(ids) for name, ids in self.source_ids.items()}
        model_input_ids = self._find_upstream(self.relation_ids & set().union(*own_ids.values()))
        for ids in own_ids.values():
            # What only a test ties to the pipeline must not be published without that test.
            ids |= self._find_downstream(
                self.relation_ids & self._find_upstream(ids) - model_input_ids
            )
        owned_ids = set().union(*own_ids.values())
        required_sets = list(map(self._find_upstream, own_ids.values()))
        output_ids = {node.model_id for node in self.deliveries.values()} | {
            id_ for id_, meta in self.metas.items() if meta.report_elements
        }
        shared_ids = set().union(*required_sets) - output_ids
        covered_test_ids = {
            id_
            for id_ in self.test_ids
            if (parent_ids := self.manifest.parent_ids[id_])
            and any(ids >= set(parent_ids) for ids in required_sets)
        }
        if ids := (self.relation_ids - shared_ids | self.test_ids - covered_test_ids) - owned_ids:
            own_ids[STANDALONE_PIPELINE] = ids | own_ids.get(STANDALONE_PIPELINE, set())
        return own_ids

    def get_owners(self, node_id: str) -> list[str]:
        return [name for name, ids in self.own_ids.items() if node_id in ids]

    def build_pipeline(self, name: str, settings_digest: str) -> PipelineNode:
        manifest, own_ids = self.manifest, self.own_ids[name]
        required_ids = self._find_upstream(own_ids)
        node_ids = (required_ids & manifest.nodes.keys()) | {
            id_
            for id_ in self.test_ids
            if (parent_ids := manifest.parent_ids[id_]) and required_ids >= set(parent_ids)
        }
        source_ids = self.source_ids.get(name, set())
        ledger_only_ids = required_ids & (
            self._find_downstream(self.ledger_ids) - self._find_downstream(self.managed_ids)
        )
        ledger_table_ids = ledger_only_ids & (self.stored_ids | own_ids)
        changed_ids = self._find_downstream(source_ids | ledger_table_ids) | ledger_only_ids
        defined = manifest.nodes | manifest.sources
        definitions = {
            id_: defined[id_].definition_digest
            for id_ in (required_ids | node_ids) & defined.keys()
        }
        neighbours = {
            name: [other for other, other_ids in self.own_ids.items() if ids & other_ids]
            for name, ids in self.own_ids.items()
        }
        return PipelineNode(
            node_ids=sorted(node_ids),
            load_dependent_ids=self._select_affected(node_ids, changed_ids),
            always_rebuilt_ids=self._select_affected(node_ids, self.volatile_ids),
            code_digest=compute_digest(settings_digest, manifest.macro_digest, definitions),
            group=sorted(find_reachable([name], neighbours), key=list(self.own_ids).index),
            reads_whole_ledger=bool(ledger_table_ids),
        )

    def _select_affected(self, node_ids: set[str], changed_ids: set[str]) -> list[str]:
        """Return the nodes to run once the rows of `changed_ids` may have changed."""
        # A view of a table that is built apart must be too, for its own readers to see the new rows.
        rebuilt_ids = self._find_downstream(node_ids & changed_ids & self.stored_ids)
        return sorted(
            id_
            for id_ in node_ids
            if (id_ in self.relation_ids and id_ in rebuilt_ids)
            or (
                self.manifest.nodes[id_].kind is NodeKind.DATA_TEST
                and not (changed_ids | rebuilt_ids).isdisjoint(self.manifest.parent_ids[id_])
            )
        )

    def build_model(self, node_id: str) -> ModelNode:
        nodes, sources = self.manifest.nodes, self.manifest.sources
        node, upstream_ids = nodes[node_id], self._find_upstream([node_id])
        assert node.path and node.materialization
        keys = (nodes[child_id].unique_columns for child_id in self.child_ids[node_id])
        view_parents = {
            id_: self.manifest.parent_ids[id_]
            for id_ in upstream_ids & self.relation_ids - self.stored_ids
        }
        read_ids = find_reachable([node_id], view_parents)
        is_delivered = any(node_id == each.model_id for each in self.deliveries.values())
        return ModelNode(
            name=node.name,
            path=node.path,
            materialization=node.materialization,
            key=next(filter(None, keys), ()),
            pipelines=self.get_owners(node_id),
            report_elements=self.metas[node_id].report_elements,
            is_mart=is_delivered or node.layer not in INTERNAL_LAYERS,
            has_grants=node.has_grants,
            history_key=node.history_key,
            upstream_ids=sorted(upstream_ids & nodes.keys()),
            source_names=sorted(
                f"{sources[id_].pipeline}.{sources[id_].table}"
                for id_ in upstream_ids & self.managed_ids
            ),
            read_ids=sorted(id_ for id_ in read_ids & nodes.keys() if nodes[id_].path),
            reads_raw_rows=bool(read_ids & self.managed_ids),
        )
