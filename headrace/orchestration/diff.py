"""`headrace diff`."""

from collections.abc import Iterator

from headrace.build.diff import ProjectDiff, diff_groups
from headrace.build.plan import exclude_empty_groups
from headrace.build.publish import create_workspace
from headrace.build.store import BuildStore
from headrace.dbt.graph_cache import read_graph
from headrace.dbt.runner import DbtRunner
from headrace.orchestration.load_step import get_origin
from headrace.project import Project
from headrace.summary import ProgressTracker
from loaders.connectors.inbox import list_inbox
from loaders.state.ledger import Ledger


def preview_run(
    project: Project, pipelines: list[str], track_progress: ProgressTracker
) -> ProjectDiff:
    dbt = DbtRunner()
    with project.open_ledger() as ledger, project.hold_lease(ledger):
        graph = read_graph(project, dbt)
        builds = BuildStore(ledger)
        groups = exclude_empty_groups(graph.select_groups(pipelines), graph, builds)
        result = diff_groups(create_workspace(project, graph, builds, dbt, track_progress), groups)
        result.unread_inputs = list(_list_unread_inputs(project, ledger, pipelines))
    return result


def _list_unread_inputs(project: Project, ledger: Ledger, pipelines: list[str]) -> Iterator[str]:
    for source in project.get_sources(*pipelines):
        if files := list_inbox(project.inbox, source):
            origins = [file.origin for file in files]
            loads = ledger.fetch_matching_loads(f"source = '{source.name}'", "origin", origins)
            known = {(load.origin, load.signature) for load in loads}
            yield from (file.origin for file in files if (file.origin, file.signature) not in known)
        if get_origin(source, project.target):
            yield f"the origin of {source.name}"
