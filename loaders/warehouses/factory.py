"""Opens a target's warehouse, importing only its own client library."""

from pathlib import Path

from loaders.config.targets import Dialect, Target
from loaders.warehouses.base import Warehouse


def open_warehouse(target: Target, temp_directory: Path, read_only: bool = False) -> Warehouse:
    if target.dialect is Dialect.BIGQUERY:
        from loaders.warehouses.bigquery import BigQueryWarehouse

        return BigQueryWarehouse(target, temp_directory)
    from loaders.warehouses.duckdb import DuckDBWarehouse

    return DuckDBWarehouse(target, temp_directory, read_only)
