"""Creates a target's workspace, importing only its own client library."""

from headrace.build.store import BuildStore
from headrace.build.workspace import Workspace
from headrace.dbt.graph import Graph
from headrace.dbt.runner import DbtRunner
from headrace.project import Project
from headrace.summary import ProgressTracker
from loaders.config.targets import Dialect


def create_workspace(
    project: Project,
    graph: Graph,
    store: BuildStore,
    dbt: DbtRunner,
    track_progress: ProgressTracker,
) -> Workspace:
    if project.target.dialect is Dialect.BIGQUERY:
        from headrace.build.publish_bigquery import BigQueryWorkspace

        return BigQueryWorkspace(project, graph, store, dbt, track_progress)
    from headrace.build.publish_duckdb import DuckDBWorkspace

    return DuckDBWorkspace(project, graph, store, dbt, track_progress)
