"""Format 4 records each load's connector state and deleted keys, and a table's name as `member`."""

from loaders.warehouses.base import Warehouse
from loaders.warehouses.raw_tables import Catalog

NEW_COLUMNS = {"connector_state": "string", "rows_deleted": "int64"}
SCHEME_PREFIXES = ("mysql", "mariadb", "postgres", "sqlite")


def render_script(warehouse: Warehouse, catalog: Catalog) -> str:
    loads = warehouse.qualify_raw_table("loads")
    additions = warehouse.target.macros.add_missing_columns(loads, NEW_COLUMNS, catalog["loads"])
    is_table = " or ".join(f"lower(origin) like '{prefix}%://%'" for prefix in SCHEME_PREFIXES)
    return additions + (
        f"update {loads} set member = substr(source, strpos(source, '.') + 1) "
        f"where member is null and ({is_table});\n"
    )
