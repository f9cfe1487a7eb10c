"""Decides how much of a group of pipelines to build and test."""

from dataclasses import dataclass

from headrace.build.store import BuildStore
from headrace.dbt.graph import Graph
from headrace.dbt.runner import BuildRequest
from headrace.project import STANDALONE_PIPELINE

# The one model of an empty project.
LEDGER_MODEL = "stg_ledger__loads"


@dataclass(frozen=True)
class BuildPlan:
    # The pipelines to build, each with the ledger revision of its loads.
    revisions: dict[str, int]
    request: BuildRequest

    @property
    def pipelines(self) -> list[str]:
        return list(self.revisions)


def exclude_empty_groups(
    groups: list[list[str]], graph: Graph, store: BuildStore
) -> list[list[str]]:
    """Leave out the groups whose only inputs are sources that have never had a load."""

    def has_input(name: str) -> bool:
        if name == STANDALONE_PIPELINE:
            models = (model.name for model in graph.models.values())
            return any(model_name != LEDGER_MODEL for model_name in models)
        return store.has_history(name) or bool(graph.pipelines[name].always_rebuilt_ids)

    return [group for group in groups if any(map(has_input, group))]


def plan_build(
    group: list[str], graph: Graph, store: BuildStore, rebuild_all: bool
) -> BuildPlan | None:
    """Return None if there is nothing to do. The start hook chooses the models to refresh in full."""
    revisions, tested_revisions, node_ids = {}, {}, set()
    for name in group:
        pipeline, revision = graph.pipelines[name], store.get_load_revision(name, graph)
        build = None if rebuild_all else store.find_matching_build(name, graph)
        if not build:
            node_ids.update(pipeline.node_ids)
        elif build.revision != revision or pipeline.always_rebuilt_ids:
            node_ids.update(pipeline.always_rebuilt_ids)
            node_ids.update(pipeline.load_dependent_ids if build.revision != revision else [])
            tested_revisions[name] = build.revision
        else:
            continue
        revisions[name] = revision
    request = BuildRequest(sorted(node_ids), rebuild_all, tested_revisions, graph.unscoped_test_ids)
    return BuildPlan(revisions, request) if revisions else None
