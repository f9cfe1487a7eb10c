"""On DuckDB, one transaction holds a build, and its commit publishes it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import override

from headrace.build.store import Build, Relation
from headrace.build.workspace import Workspace
from headrace.dbt.runner import BuildRequest
from loaders.errors import HeadraceError
from loaders.warehouses.duckdb import DuckDBWarehouse
from loaders.warehouses.records import RelationPath


class DuckDBWorkspace(Workspace):
    warehouse: DuckDBWarehouse

    @override
    def open(self, request: BuildRequest) -> BuildRequest:
        return replace(request, transaction=self.warehouse.begin_transaction())

    @override
    def locate_versions(self, node_id: str) -> tuple[RelationPath, RelationPath]:
        path, copy = self.graph.models[node_id].path, self.warehouse.get_unpublished_path(node_id)
        self.warehouse.copy_tables([(path, copy)])
        return copy, path

    @override
    def publish(self, builds: Sequence[Build], relations: Sequence[Relation]) -> None:
        try:
            self.store.save_builds(builds, relations)
        finally:
            self.warehouse.rollback()

    @override
    def discard(self, saved_queries: Mapping[RelationPath, str] = {}) -> None:
        warehouse, files = self.warehouse, {}
        for index, (path, query) in enumerate(saved_queries.items()):
            file = warehouse.quote_text(str(warehouse.temp_directory / f"saved_{index}.parquet"))
            with suppress(HeadraceError):
                warehouse.execute_script(f"copy ({query}) to {file};")
                files[path] = file
        warehouse.rollback()
        for path, file in files.items():
            warehouse.create_schema(path.schema)
            warehouse.execute_script(
                f"create or replace table {warehouse.qualify_path(path)} as "
                f"from read_parquet({file}, hive_partitioning = false);"
            )
