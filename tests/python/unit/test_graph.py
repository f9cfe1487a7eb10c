"""Pipelines and build plans, from a manifest with no dbt."""

import pytest

from headrace.build.plan import plan_build
from headrace.build.store import Build
from headrace.dbt.lineage import build_graph
from headrace.dbt.manifest import Exposure, Manifest, Node, NodeKind, SourceNode
from loaders.errors import UsageError
from loaders.warehouses.records import RelationPath

# Each node's materialization, or "test", and its parents.
NODES = {
    "seed": ("seed", []),
    "loads": ("view", ["ledger"]),
    "stg": ("view", ["source_a", "loads"]),
    "totals": ("incremental", ["stg", "seed"]),
    "mart": ("table", ["totals"]),
    "mart_view": ("view", ["mart"]),
    "other": ("table", ["source_b", "loads", "seed"]),
    "mart_key": ("test", ["mart"]),
    "seed_test": ("test", ["seed"]),
}
SOURCES = {
    "source_a": SourceNode("a", "t"),
    "source_b": SourceNode("b", "t"),
    "ledger": SourceNode("ledger", "loads", is_managed=False),
    "external": SourceNode("crm", "t", is_managed=False),
}


def make_graph(exposure_meta=None, metas=None, **extra_nodes):
    def make_node(name, materialization):
        if materialization == "test":
            return Node(name, NodeKind.DATA_TEST, name, unique_columns=("id",))
        kind = NodeKind.SEED if materialization == "seed" else NodeKind.MODEL
        path, meta = RelationPath("d", "s", name), (metas or {}).get(name)
        return Node(name, kind, name, materialization, path, meta=meta)

    definitions = NODES | extra_nodes
    nodes = {name: make_node(name, kind) for name, (kind, _) in definitions.items()}
    parent_ids = {name: parents for name, (_, parents) in definitions.items()}
    exposures = [Exposure("file", "mart", exposure_meta or {}, "a.yml")]
    return build_graph(Manifest(nodes, SOURCES, parent_ids, exposures, "", []), "")


def test_a_pipeline_is_everything_downstream_of_its_sources_with_what_that_needs():
    graph = make_graph()
    assert set(graph.pipelines["a"].node_ids) == NODES.keys() - {"other"}
    assert graph.pipelines["a"].load_dependent_ids == ["mart", "mart_key", "mart_view", "totals"]
    assert graph.select_groups(["a", "b", "standalone"]) == [["a"], ["b"]]
    assert (graph.models["mart"].key, graph.unscoped_test_ids) == (("id",), [])
    assert graph.models["mart_view"].read_ids == ["mart", "mart_view"]
    assert [name for name, model in graph.models.items() if model.reads_raw_rows] == ["stg"]


@pytest.mark.parametrize("kind", ["table", "test"])
def test_a_model_or_test_on_two_pipelines_makes_them_one_group(kind):
    graph = make_graph(joined=(kind, ["mart", "other"]))
    assert graph.select_groups(["b"]) == [["a", "b"]]
    assert all("joined" in pipeline.load_dependent_ids for pipeline in graph.pipelines.values())
    assert "totals" not in graph.pipelines["b"].load_dependent_ids
    assert graph.unscoped_test_ids == ["joined"] * (kind == "test")


def test_every_node_is_in_a_pipeline():
    extra_nodes = {
        "tested_seed": ("seed", []),
        "seed_check": ("test", ["mart", "tested_seed"]),
        "unused_seed": ("seed", []),
        "audit": ("table", ["loads"]),
        "imported": ("table", ["external"]),
        "external_test": ("test", ["external"]),
        "orphan_test": ("test", []),
    }
    pipelines = make_graph(**extra_nodes).pipelines
    assert {id_ for p in pipelines.values() for id_ in p.node_ids} == NODES.keys() | extra_nodes
    assert {"tested_seed", "seed_check"} <= set(pipelines["a"].node_ids)
    standalone = pipelines["standalone"]
    assert standalone.group == ["standalone"] and "tested_seed" not in standalone.node_ids
    assert standalone.always_rebuilt_ids == ["external_test", "imported"]
    assert standalone.load_dependent_ids == ["audit"]
    assert [name for name, p in pipelines.items() if p.reads_whole_ledger] == ["standalone"]


@pytest.mark.parametrize(
    ("metas", "expected"),
    [
        ({}, ["enriched", "enriched_test"]),
        ({"enriched": {"always_rebuild": False}}, []),
        (
            {"mart": {"always_rebuild": True}},
            ["enriched", "enriched_test", "mart", "mart_key", "mart_view"],
        ),
    ],
)
def test_what_is_rebuilt_on_every_run_is_tested_whole(metas, expected):
    graph = make_graph(
        metas=metas, enriched=("table", ["mart", "external"]), enriched_test=("test", ["enriched"])
    )
    assert graph.pipelines["a"].always_rebuilt_ids == expected
    assert set(graph.unscoped_test_ids) == graph.test_ids.intersection(expected)


def test_a_misspelled_build_setting_is_an_error():
    with pytest.raises(UsageError, match="nearest valid key is always_rebuild"):
        make_graph(metas={"mart": {"always_rebuilt": True}})


def test_only_an_exposure_with_a_file_name_is_a_delivery():
    assert not make_graph(exposure_meta={"dashboard_url": "x"}).deliveries
    assert make_graph(exposure_meta={"file_name": "a.csv"}).deliveries["file"].model_id == "mart"
    with pytest.raises(UsageError, match=r"a\.yml: file: meta .* nearest valid key is file_name"):
        make_graph(exposure_meta={"filename": "a.csv"})


class FakeBuildStore:
    """The loads are at revision 7. `built_revisions` has each pipeline with a matching build."""

    def __init__(self, built_revisions):
        self.built_revisions = built_revisions

    def get_load_revision(self, pipeline, graph):
        return 7

    def find_matching_build(self, pipeline, graph):
        revision = self.built_revisions.get(pipeline)
        return Build(pipeline=pipeline, revision=revision) if revision else None


def test_the_plan_covers_only_what_is_out_of_date():
    graph = make_graph(joined=("table", ["mart", "other"]))

    def make_plan(rebuild_all=False, **built_revisions):
        return plan_build(["a", "b"], graph, FakeBuildStore(built_revisions), rebuild_all)

    assert make_plan(a=7, b=7) is None
    plan = make_plan(a=7, b=5)
    assert (plan.revisions, plan.request.tested_revisions) == ({"b": 7}, {"b": 5})
    assert plan.request.node_ids == ["joined", "other"]
    assert make_plan(b=7).request.node_ids == graph.pipelines["a"].node_ids
    request = make_plan(rebuild_all=True, a=7, b=7).request
    assert request.full_refresh and not request.tested_revisions
