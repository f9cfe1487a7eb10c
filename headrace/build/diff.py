"""Builds what is pending in a workspace, compares each mart with the published one, and discards it."""

from contextlib import suppress
from dataclasses import replace

from msgspec import Struct

from headrace.build import failures
from headrace.build.plan import BuildPlan, plan_build
from headrace.build.table_diff import TableDiff, compare_tables
from headrace.build.workspace import Workspace
from headrace.dbt.graph import ModelNode
from headrace.dbt.manifest import NodeResult, ResultStatus
from headrace.dbt.runner import BuildRequest
from loaders.errors import HeadraceError
from loaders.state.load import HAS_RAW_ROWS, Load
from loaders.warehouses.records import Row


class ChangedLoad(Struct):
    load_id: int
    source: str
    origin: str
    status: str


class MartDiff(Struct):
    name: str
    pipelines: list[str]
    # False if a failure would keep the next run from publishing it.
    would_publish: bool
    changes: TableDiff
    # What has changed upstream of it since it was published.
    loads: list[ChangedLoad]
    edited_models: list[str]
    is_always_rebuilt: bool


class Failure(Struct):
    pipelines: list[str]
    message: str
    rows: list[Row]


class ProjectDiff(Struct):
    marts: list[MartDiff] = []
    failures: list[Failure] = []
    # Inputs that the next run would read first, and that are not part of this comparison.
    unread_inputs: list[str] = []


def diff_groups(workspace: Workspace, groups: list[list[str]]) -> ProjectDiff:
    if workspace.store.unfinished_builds:
        raise HeadraceError("A build is only partly published. Use `headrace run` to complete it.")
    result = ProjectDiff()
    for group in groups:
        if plan := plan_build(group, workspace.graph, workspace.store, rebuild_all=False):
            try:
                _diff_plan(workspace, plan, workspace.open(plan.request), result)
            except HeadraceError as error:
                result.failures.append(Failure(plan.pipelines, str(error), []))
            finally:
                workspace.discard()
    return result


def _diff_plan(
    workspace: Workspace, plan: BuildPlan, request: BuildRequest, result: ProjectDiff
) -> None:
    graph, store = workspace.graph, workspace.store
    mart_ids = [
        id_ for id_ in request.node_ids if id_ in graph.models and graph.models[id_].is_mart
    ]
    versions = {id_: workspace.locate_versions(id_) for id_ in mart_ids}
    # The tests come last, since dbt would skip the models below a failing one.
    test_ids = graph.test_ids.intersection(request.node_ids)
    built = workspace.build_nodes(replace(request, node_ids=set(request.node_ids) - test_ids))
    if errors := failures.describe_failures(built.nodes):
        raise HeadraceError(" ".join(errors))

    edited_ids = [
        row["node_id"]
        for row in built.relation_rows
        if row["code"] != getattr(store.relations.get(row["node_id"]), "code", None)
    ]
    loads, marts = _fetch_changed_loads(workspace, plan), []
    for node_id in mart_ids:
        model = graph.models[node_id]
        changes = compare_tables(workspace.warehouse, *versions[node_id], model.key)
        if changes.has_changes:
            marts.append(_explain_changes(workspace, node_id, model, changes, loads, edited_ids))

    tested = workspace.build_nodes(replace(request, node_ids=test_ids))
    failed = [node for node in tested.nodes if node.has_failed]
    for mart in marts:
        mart.would_publish = not failed
    result.marts += marts
    result.failures += [
        _describe_failure(workspace, plan, node)
        for node in failures.select_failures(failed, len(failed))
    ]


def _fetch_changed_loads(workspace: Workspace, plan: BuildPlan) -> list[Load]:
    conditions = []
    for name in plan.pipelines:
        revision = max((b.revision for b in workspace.store.get_published([name])), default=0)
        conditions.append(f"(starts_with(source, '{name}.') and revision > {revision})")
    return workspace.store.ledger.fetch_loads(f"{HAS_RAW_ROWS} and ({' or '.join(conditions)})")


def _explain_changes(
    workspace: Workspace,
    node_id: str,
    model: ModelNode,
    changes: TableDiff,
    loads: list[Load],
    edited_ids: list[str],
) -> MartDiff:
    graph = workspace.graph
    return MartDiff(
        name=model.name,
        pipelines=model.pipelines,
        would_publish=True,
        changes=changes,
        loads=[
            ChangedLoad(load.load_id, load.source, load.label, load.status)
            for load in loads
            if load.source in model.source_names
        ],
        edited_models=[
            graph.models[id_].name
            for id_ in edited_ids
            if id_ in model.upstream_ids and (id_ == node_id or not changes.is_new)
        ],
        is_always_rebuilt=any(node_id in p.always_rebuilt_ids for p in graph.pipelines.values()),
    )


def _describe_failure(workspace: Workspace, plan: BuildPlan, node: NodeResult) -> Failure:
    rows = []
    if node.status is ResultStatus.FAIL and failures.has_failing_rows(node):
        with suppress(HeadraceError):  # Another test's error may have aborted the transaction.
            query = failures.render_failing_rows_query(node, failures.MAX_SHOWN_ROWS)
            rows = workspace.warehouse.fetch_rows(query)
    return Failure(plan.pipelines, failures.describe_result(node), rows)
