"""Format 5 counts each load's erased rows, and records when its rows were pruned."""

from loaders.warehouses.base import Warehouse
from loaders.warehouses.raw_tables import Catalog

NEW_COLUMNS = {"rows_erased": "int64", "pruned_at": "timestamp"}


def render_script(warehouse: Warehouse, catalog: Catalog) -> str:
    loads = warehouse.qualify_raw_table("loads")
    additions = warehouse.target.macros.add_missing_columns(loads, NEW_COLUMNS, catalog["loads"])
    return f"{additions}\nupdate {loads} set rows_erased = 0 where rows_erased is null;\n"
