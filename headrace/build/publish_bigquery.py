"""On BigQuery, a build goes to a dataset of its own, and its tables are then copied into place.

BigQuery has no transaction over DDL. So a build's row first records what is to be published, and
every step after that can be repeated.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import override

import msgspec

from headrace.build.failures import describe_failures
from headrace.build.store import Build, BuildStatus, Relation
from headrace.build.workspace import Workspace
from headrace.dbt.runner import BuildRequest
from loaders.errors import HeadraceError
from loaders.warehouses.bigquery import BigQueryWarehouse
from loaders.warehouses.records import RelationPath

# As in macros/headrace/incremental/checkpoints.sql.
CHECKPOINT_PREFIX = "_checkpoint_"

# Each table's unpublished path, and its own.
type PathPairs = list[tuple[RelationPath, RelationPath]]


class Publication(msgspec.Struct):
    tables: PathPairs
    view_ids: list[str]
    granted_ids: list[str]
    relations: list[Relation]


class BigQueryWorkspace(Workspace):
    warehouse: BigQueryWarehouse
    _redirects: Mapping[str, RelationPath] = {}

    @override
    def open(self, request: BuildRequest) -> BuildRequest:
        models = self.graph.models
        name_counts = Counter(model.path.name for model in models.values())
        self._redirects = {}
        for node_id in (id_ for id_ in request.node_ids if id_ in models):
            _, schema, name = models[node_id].path
            unique_name = name if name_counts[name] == 1 else f"{schema}_{name}"
            self._redirects[node_id] = self.warehouse.get_unpublished_path(unique_name)
        self.discard()  # A killed build leaves its tables.
        self.warehouse.create_schema(self.warehouse.unpublished_schema)
        extended_ids = [
            id_
            for id_ in self._redirects
            if models[id_].history_key is not None
            or (models[id_].is_incremental and not request.full_refresh)
        ]
        self.warehouse.copy_tables([pair[::-1] for pair in self._pair_paths(extended_ids)])
        return replace(request, redirects=self._redirects)

    def _pair_paths(self, node_ids: Sequence[str]) -> PathPairs:
        """An incremental model's checkpoint moves with it."""
        pairs, checkpoint_schema = [], f"{self.project.target.settings['dataset']}_intermediate"
        for node_id in node_ids:
            unpublished, own = self._redirects[node_id], self.graph.models[node_id].path
            pairs.append((unpublished, own))
            if self.graph.models[node_id].is_incremental:
                checkpoint = unpublished._replace(name=CHECKPOINT_PREFIX + unpublished.name)
                name = CHECKPOINT_PREFIX + own.name
                pairs.append((checkpoint, RelationPath(own.database, checkpoint_schema, name)))
        return pairs

    @override
    def locate_versions(self, node_id: str) -> tuple[RelationPath, RelationPath]:
        path = self.graph.models[node_id].path
        return path, self._redirects.get(node_id, path)

    @override
    def discard(self, saved_queries: Mapping[RelationPath, str] = {}) -> None:
        for path, query in saved_queries.items():
            with suppress(HeadraceError):
                name = self.warehouse.qualify_path(path)
                self.warehouse.execute_script(f"create or replace table {name} as {query};")
        for unpublished, _ in self._pair_paths(list(self._redirects)):
            self.warehouse.delete_table(unpublished)

    @override
    def publish(self, builds: Sequence[Build], relations: Sequence[Relation]) -> None:
        models = self.graph.models
        tables = self.warehouse.list_tables(self.warehouse.unpublished_schema)
        table_ids = [id_ for id_, path in self._redirects.items() if path in tables]
        publication = Publication(
            tables=self._pair_paths(table_ids),
            view_ids=[id_ for id_ in self._redirects if id_ not in table_ids],
            granted_ids=[id_ for id_ in table_ids if models[id_].has_grants],
            relations=list(relations),
        )
        for build in builds:
            build.status = BuildStatus.PUBLISHING
            build.publication_json = msgspec.json.encode(publication).decode()
        self.store.save_builds(builds, [Relation(node_id=r.node_id) for r in relations])
        self._apply_publication(builds, publication)
        self.discard()

    @override
    def finish_publishing(self) -> list[Build]:
        builds = self.store.unfinished_builds
        for text in dict.fromkeys(str(build.publication_json) for build in builds):
            publication = msgspec.json.decode(text, type=Publication)
            group = [build for build in builds if build.publication_json == text]
            try:
                self._check_tables_exist(publication)
                self._apply_publication(group, publication)
            except HeadraceError as error:
                # Their relations stay unknown, so the next build makes them in full.
                for build in group:
                    build.status, build.publication_json = BuildStatus.FAILED, None
                    build.message = f"An interrupted build could not be published: {error}"
                self.store.save_builds(group)
            for unpublished, _ in publication.tables:
                self.warehouse.delete_table(unpublished)
        return builds

    def _check_tables_exist(self, publication: Publication) -> None:
        existing = self.warehouse.list_tables(self.warehouse.unpublished_schema)
        for path, _ in publication.tables:
            if path not in existing and not path.name.startswith(CHECKPOINT_PREFIX):
                raise HeadraceError(f"{self.warehouse.qualify_path(path)} no longer exists.")

    def _apply_publication(self, builds: Sequence[Build], publication: Publication) -> None:
        self.warehouse.copy_tables(publication.tables)
        relations, pipelines = publication.relations, self.graph.pipelines
        if all(
            build.pipeline in pipelines
            and pipelines[build.pipeline].code_digest == build.code_digest
            for build in builds
        ):
            self._publish_views_and_grants(publication)
        else:  # The views' tested code is gone, so they wait for the next build.
            relations = [r for r in relations if r.node_id not in publication.view_ids]
        for build in builds:
            build.status, build.publication_json = BuildStatus.PASSED, None
        self.store.save_builds(builds, relations)

    def _publish_views_and_grants(self, publication: Publication) -> None:
        """A view cannot be copied, so dbt creates it again, over the published tables."""
        result = self.build_nodes(BuildRequest(publication.view_ids, full_refresh=True))
        if failures := describe_failures(result.nodes):
            raise HeadraceError(" ".join(failures))
        if publication.granted_ids:
            self.dbt.load_manifest(self.project, self.graph.fingerprint)
            self.dbt.apply_grants(self.project, publication.granted_ids)
