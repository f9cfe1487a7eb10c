"""Format 3 records unfinished publishing and deferred recipients.

Its new tables, `relations` and `lease`, are created from their declarations.
"""

from loaders.warehouses.base import Warehouse
from loaders.warehouses.raw_tables import Catalog

NEW_COLUMNS = {"builds": {"publication": "string"}, "deliveries": {"deferred_recipients": "string"}}


def render_script(warehouse: Warehouse, catalog: Catalog) -> str:
    macros = warehouse.target.macros
    additions = "".join(
        macros.add_missing_columns(warehouse.qualify_raw_table(table), columns, catalog[table])
        for table, columns in NEW_COLUMNS.items()
    )
    return additions + (
        f"update {warehouse.qualify_raw_table('builds')} "
        "set status = 'failed', message = 'The build was interrupted.' where status = 'started';\n"
    )
