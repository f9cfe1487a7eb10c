"""Numbered migrations of the ledger's format, applied when a warehouse is opened.

A migration returns a SQL script. BigQuery cannot run DDL in a transaction, so each statement must
be safe to repeat; the version is raised last, and a killed migration starts again.
"""

from collections.abc import Callable

from loaders.errors import HeadraceError
from loaders.state.migrations import (
    v2_load_statistics,
    v3_publishing,
    v4_connector_state,
    v5_erasure,
)
from loaders.warehouses.base import Warehouse
from loaders.warehouses.raw_tables import Catalog, create_raw_tables, fetch_catalog

MIGRATIONS: dict[int, Callable[[Warehouse, Catalog], str]] = {
    2: v2_load_statistics.render_script,
    3: v3_publishing.render_script,
    4: v4_connector_state.render_script,
    5: v5_erasure.render_script,
}
FORMAT_VERSION = max(MIGRATIONS)


def fetch_format_version(warehouse: Warehouse) -> int:
    """Refuse a format that is newer than this release's."""
    (row,) = warehouse.fetch_table("ledger")
    if row["format_version"] > FORMAT_VERSION:
        raise HeadraceError(
            f"This warehouse has format version {row['format_version']}, and this release reads "
            f"up to {FORMAT_VERSION}. Upgrade Headrace."
        )
    return row["format_version"]


def has_ledger(warehouse: Warehouse) -> bool:
    return bool(warehouse.fetch_column_types(warehouse.get_raw_path("ledger")))


def is_ledger_current(warehouse: Warehouse) -> bool:
    return has_ledger(warehouse) and fetch_format_version(warehouse) == FORMAT_VERSION


def prepare_warehouse(warehouse: Warehouse) -> None:
    """Create the missing tables and columns, and apply the pending migrations."""
    warehouse.create_schema(warehouse.raw_schema)
    catalog = fetch_catalog(warehouse)
    version = fetch_format_version(warehouse) if "ledger" in catalog else None
    create_raw_tables(warehouse, catalog)
    # A new ledger has the version that the project declares.
    version = version or fetch_format_version(warehouse)
    for number in range(version + 1, FORMAT_VERSION + 1):
        warehouse.execute_script(
            MIGRATIONS[number](warehouse, fetch_catalog(warehouse))
            + f"update {warehouse.qualify_raw_table('ledger')} set format_version = {number} "
            f"where format_version < {number};"
        )
