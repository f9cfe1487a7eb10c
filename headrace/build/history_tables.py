"""Copies to another target a table that no build can make again, such as a dbt snapshot."""

from headrace.build.store import Relation
from headrace.dbt.graph import ModelNode
from loaders.formatting import format_count
from loaders.warehouses.base import Warehouse
from loaders.warehouses.records import RelationPath, get_utc_now


def copy_history_table(
    origin: Warehouse, model: ModelNode, destination: Warehouse, node_id: str, copy: ModelNode
) -> str:
    """Return a note. The table is uploaded apart, so that it replaces the other at once."""
    upload_path = destination.get_unpublished_path(f"copied_{copy.name}")
    query = f"select * from {origin.qualify_path(model.path)}"
    destination.replace_table(upload_path, origin.stream_frames(query))
    upload, table = map(destination.qualify_path, (upload_path, copy.path))
    (row,) = destination.fetch_rows(f"select count(*) as row_count from {upload}")
    note = f"copied {model.name}, with {format_count(row['row_count'], 'row')} of history"

    if _has_other_rows(destination, copy, upload_path):
        backup = copy.path._replace(name=f"{copy.path.name}_before_{get_utc_now():%Y%m%d_%H%M%S}")
        name = destination.qualify_path(backup)
        destination.execute_script(f"create table {name} as select * from {table};")
        note += f". {destination.target.name} had other rows too, so its table is kept as {name}"
    destination.commit([Relation(node_id=node_id)])  # So the next run builds what reads it.
    destination.copy_tables([(upload_path, copy.path)])
    destination.delete_table(upload_path)
    return note


def _has_other_rows(warehouse: Warehouse, model: ModelNode, upload_path: RelationPath) -> bool:
    if not (columns := warehouse.fetch_column_types(model.path)):
        return False
    key = model.history_key or columns
    if not set(key) <= warehouse.fetch_column_types(upload_path).keys():
        return True
    row_key = warehouse.render_row_key(list(map(warehouse.quote_identifier, key)))
    table, upload = map(warehouse.qualify_path, (model.path, upload_path))
    query = f"select 1 from {table} where {row_key} not in (select {row_key} from {upload}) limit 1"
    return bool(warehouse.fetch_rows(query))
