"""Where a build is written and tested before any reader can see it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count

from headrace.build.store import Build, BuildStore, Relation
from headrace.dbt.graph import Graph
from headrace.dbt.manifest import BuildResult
from headrace.dbt.runner import BuildRequest, DbtRunner
from headrace.project import Project
from headrace.summary import ProgressTracker
from loaders.errors import HeadraceError
from loaders.warehouses.records import RelationPath


@dataclass
class Workspace(ABC):
    """`open` it, build, and then `publish` or `discard`. It can then be opened again."""

    project: Project
    graph: Graph
    store: BuildStore
    dbt: DbtRunner
    track_progress: ProgressTracker

    def __post_init__(self) -> None:
        self.warehouse = self.store.ledger.warehouse

    @abstractmethod
    def open(self, request: BuildRequest) -> BuildRequest:
        """Return the request, directed into the workspace."""

    @abstractmethod
    def locate_versions(self, node_id: str) -> tuple[RelationPath, RelationPath]:
        """Call before building. Return where the published and the new rows are afterwards."""

    @abstractmethod
    def publish(self, builds: Sequence[Build], relations: Sequence[Relation]) -> None: ...

    @abstractmethod
    def discard(self, saved_queries: Mapping[RelationPath, str] = {}) -> None:
        """First save each query's rows as a table, as far as the build's failure allows."""

    def finish_publishing(self) -> list[Build]:
        """Return the builds whose publishing was interrupted, each now passed or failed."""
        return []

    def build_nodes(self, request: BuildRequest) -> BuildResult:
        if not request.node_ids:
            return BuildResult([], [], [])
        finished_counts, total = count(1), len(request.node_ids)
        with self.track_progress() as update:
            update("Starting dbt", 0, 0)
            self.dbt.load_manifest(self.project, self.graph.fingerprint)
            result = self.dbt.build_nodes(
                self.project,
                request,
                lambda name: update(f"dbt build: {name}", next(finished_counts), total),
            )
        # Unit tests read no rows, so DBT_EXCLUDE_RESOURCE_TYPES may leave them out.
        missing_ids = {
            id_ for id_ in request.node_ids if id_ in self.graph.models or id_.startswith("test.")
        }.difference(node.node_id for node in result.nodes)
        if missing_ids and not any(node.has_failed for node in result.nodes):
            raise HeadraceError(
                f"dbt did not run {min(missing_ids)}. Unset any DBT_ variable that excludes it."
            )
        return result
