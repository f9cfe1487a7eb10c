"""raw.builds and raw.relations: the outcome of each build, and the code that built each relation."""

import uuid
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from enum import StrEnum
from typing import ClassVar

from msgspec import field

from headrace.dbt.graph import Graph, ModelNode
from loaders.digest import compute_digest
from loaders.state.ledger import Ledger
from loaders.warehouses.records import Record, get_utc_now


class BuildStatus(StrEnum):
    PUBLISHING = "publishing"
    PASSED = "passed"
    FAILED = "failed"


class Build(Record, kw_only=True):
    table: ClassVar[str] = "builds"

    build_id: str = field(default_factory=lambda: uuid.uuid4().hex)
    pipeline: str
    status: BuildStatus = BuildStatus.FAILED
    revision: int = 0
    code_digest: str | None = field(default=None, name="code")
    relations_digest: str | None = field(default=None, name="logic")
    model_count: int = field(default=0, name="models")
    test_count: int = field(default=0, name="tests")
    warning_count: int = field(default=0, name="warnings")
    message: str | None = None
    started_at: datetime = field(default_factory=get_utc_now)
    seconds: float = 0.0
    publication_json: str | None = field(default=None, name="publication")

    @property
    def has_passed(self) -> bool:
        return self.status is BuildStatus.PASSED


class Relation(Record, kw_only=True):
    """macros/headrace/provenance/ computes the digests, for plain dbt too."""

    table: ClassVar[str] = "relations"

    node_id: str
    code: str | None = None
    logic: str | None = None
    inactive_loads: str | None = None
    is_sample: bool = False
    is_tested: bool = False


class BuildStore:
    """Holds each pipeline's last passing build, every attempt since, and each relation's record."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        last_passed_at = f"max(if(status = '{BuildStatus.PASSED}', started_at, null)) over (partition by pipeline)"
        clauses = f"qualify coalesce(started_at >= {last_passed_at}, true) order by started_at"
        self._recent: dict[str, list[Build]] = defaultdict(list)
        for build in ledger.warehouse.fetch_records(Build, clauses):
            self._recent[build.pipeline].append(build)
        rows = ledger.warehouse.fetch_table(Relation.table)
        self.relations = {row["node_id"]: Relation.from_row(row) for row in rows}

    @property
    def unfinished_builds(self) -> list[Build]:
        builds = (build for recent in self._recent.values() for build in recent)
        return [build for build in builds if build.status is BuildStatus.PUBLISHING]

    def get_recent(self, pipeline: str) -> list[Build]:
        return self._recent[pipeline]

    def get_last(self, pipeline: str) -> Build | None:
        return next(reversed(self._recent[pipeline]), None)

    def has_history(self, pipeline: str) -> bool:
        """Return whether the pipeline has ever been loaded or built."""
        return bool(self.ledger.get_pipeline_summary(pipeline).revision or self.get_last(pipeline))

    def get_published(self, pipelines: Sequence[str]) -> list[Build]:
        """Return the last passing build of each pipeline that has one."""
        return [build for name in pipelines for build in self._recent[name] if build.has_passed]

    def get_published_ids(self, pipelines: Sequence[str]) -> list[str]:
        return [build.build_id for build in self.get_published(pipelines)]

    def get_load_revision(self, pipeline: str, graph: Graph) -> int:
        if graph.pipelines[pipeline].reads_whole_ledger:
            return self.ledger.revision
        return self.ledger.get_pipeline_summary(pipeline).revision

    def compute_relations_digest(
        self, pipeline: str, graph: Graph, changed: Sequence[Relation] = ()
    ) -> str:
        relations = self.relations | {relation.node_id: relation for relation in changed}
        records = filter(None, map(relations.get, graph.pipelines[pipeline].node_ids))
        return compute_digest([(r.node_id, r.logic, r.is_tested) for r in records])

    def find_matching_build(self, pipeline: str, graph: Graph) -> Build | None:
        """Return the last build, if it passed with today's code and no other code has run since."""
        last = self.get_last(pipeline)
        digests = (
            graph.pipelines[pipeline].code_digest,
            self.compute_relations_digest(pipeline, graph),
        )
        is_match = last and last.has_passed and (last.code_digest, last.relations_digest) == digests
        return last if is_match else None

    def is_current(self, pipeline: str, graph: Graph) -> bool:
        build = self.find_matching_build(pipeline, graph)
        return bool(build and build.revision == self.get_load_revision(pipeline, graph))

    def is_tested(self, model: ModelNode, graph: Graph) -> bool:
        """Return whether a query of the model reads only rows that have passed their tests."""
        records = [self.relations.get(node_id) for node_id in model.read_ids]
        return all(record and record.is_tested for record in records) and (
            not model.reads_raw_rows or all(self.is_current(p, graph) for p in model.pipelines)
        )

    def has_samples(self, model: ModelNode, graph: Graph) -> bool:
        """A table keeps its samples until a build of the real loads is published."""
        table_ids = (id_ for id_ in model.read_ids if not graph.models[id_].is_view)
        records = filter(None, map(self.relations.get, table_ids))
        loads = self.ledger.get_pipeline_summary(*model.pipelines)
        return loads.has_samples or any(record.is_sample for record in records)

    def save_builds(self, builds: Sequence[Build], relations: Sequence[Relation] = ()) -> None:
        self.ledger.warehouse.commit([*builds, *relations])
        self.relations |= {relation.node_id: relation for relation in relations}
        for build in builds:
            earlier = [] if build.has_passed else self._recent[build.pipeline]
            self._recent[build.pipeline] = [*(b for b in earlier if b is not build), build]
