"""Deletes the rows of loads that have long been inactive, and measures what that frees."""

from datetime import timedelta
from typing import NamedTuple

from loaders.config.sources import Source
from loaders.state.ledger import Ledger
from loaders.state.load import HAS_RAW_ROWS, IS_ACTIVE, Load
from loaders.warehouses.base import format_id_list
from loaders.warehouses.records import Row, get_utc_now

DEFAULT_RETENTION_DAYS = 30
MAX_RETENTION_DAYS = 36_500
HAS_STORED_ROWS = f"{HAS_RAW_ROWS} and pruned_at is null"


class SourceStorage(NamedTuple):
    source: str
    size_bytes: int
    row_count: int
    inactive_row_count: int
    prunable_row_count: int

    def estimate_bytes(self, row_count: int) -> int:
        return self.size_bytes * row_count // max(self.row_count, 1)

    def to_row(self) -> Row:
        return {
            "source": self.source,
            "rows": self.row_count,
            "bytes": self.size_bytes,
            "inactive_bytes": self.estimate_bytes(self.inactive_row_count),
            "prunable_bytes": self.estimate_bytes(self.prunable_row_count),
        }


def _render_is_prunable(retention_days: float) -> str:
    cutoff = get_utc_now() - timedelta(days=retention_days)
    return f"{HAS_STORED_ROWS} and not {IS_ACTIVE} and changed_at <= timestamp '{cutoff}'"


def fetch_storage(
    ledger: Ledger, retention_days: float = DEFAULT_RETENTION_DAYS
) -> list[SourceStorage]:
    warehouse = ledger.warehouse
    rows = warehouse.fetch_rows(f"""
        select
            source,
            sum(rows_landed) as row_count,
            sum(if({IS_ACTIVE}, 0, rows_landed)) as inactive_row_count,
            sum(if({_render_is_prunable(retention_days)}, rows_landed, 0)) as prunable_row_count
        from {warehouse.qualify_raw_table(Load.table)}
        where {HAS_STORED_ROWS} group by source order by source""")
    sizes = warehouse.fetch_raw_table_sizes([_get_raw_table(row["source"]) for row in rows])
    return [SourceStorage(size_bytes=size, **row) for row, size in zip(rows, sizes, strict=True)]


def _get_raw_table(source_name: str) -> str:
    """The source need not be declared any longer."""
    pipeline, _, table = source_name.partition(".")
    return Source(pipeline, table).raw_table


def fetch_prunable_loads(ledger: Ledger, retention_days: float) -> list[Load]:
    return ledger.fetch_loads(_render_is_prunable(retention_days))


def stage_pruning(ledger: Ledger, loads: list[Load]) -> None:
    warehouse, pruned_at = ledger.warehouse, get_utc_now()
    load_ids = format_id_list(load.load_id for load in loads)
    for table in sorted({"rejects", *(_get_raw_table(load.source) for load in loads)}):
        if warehouse.fetch_column_types(warehouse.get_raw_path(table)):
            warehouse.stage_statement(
                f"delete from {warehouse.qualify_raw_table(table)} where _load_id in {load_ids}"
            )
    for load in loads:
        load.pruned_at = pruned_at
        ledger.mark_dirty(load)
