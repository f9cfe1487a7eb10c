"""Queries the current rows of a synced source, which are also the state of its sync."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from loaders.config.sources import Source
from loaders.state.erasures import ErasureFilter
from loaders.state.ledger import Ledger
from loaders.state.load import IS_ACTIVE, Load
from loaders.warehouses.records import Row

if TYPE_CHECKING:
    import polars as pl


class CurrentRows:
    """A row that was loaded in another mode has 0 for both hashes, and so counts as changed."""

    def __init__(self, ledger: Ledger, source: Source, erasure_filter: ErasureFilter) -> None:
        self.warehouse = warehouse = ledger.warehouse
        summary = ledger.source_summaries.get(source.name)
        self.undo_revision = ledger.get_undo_revision(source.name)
        self.may_exist = bool(summary and summary.active_row_count)
        self.erasure_filter = erasure_filter
        self._source = source
        key = [f"raw_rows.{warehouse.quote_identifier(name)}" for name in source.key]
        self._relation, self._all_versions = self._render_relation(key), self._render_relation([])

    def _render_relation(self, key: list[str]) -> str:
        warehouse, source = self.warehouse, self._source
        rows = warehouse.target.macros.select_current_rows(
            warehouse.qualify_raw_table(source.raw_table),
            "(select *, rows_deleted is not null and depends_on is null as is_full_sync "
            f"from {warehouse.qualify_raw_table(Load.table)}) as loads",
            f"{IS_ACTIVE} and not is_sample and source = '{source.name}'",
            key,
            True,
        )
        names = dict.fromkeys(filter(None, [*source.key, source.cursor]))
        return (
            f"(select {', '.join(map(warehouse.quote_identifier, names))}, "
            "coalesce(_key_hash, 0) as _key_hash, coalesce(_row_hash, 0) as _row_hash "
            f"from ({rows}) as active_rows) as current_rows"
        )

    def fetch_aggregates(self, columns: str, clauses: str = "", is_exact: bool = True) -> Row:
        """Unless `is_exact`, earlier versions of rows count too, which saves a join."""
        relation = self._relation if is_exact else self._all_versions
        return self.warehouse.fetch_rows(f"select {columns} from {relation} {clauses}")[0]

    def stream_frames(self, columns: str, clauses: str = "") -> Iterator[pl.DataFrame]:
        return self.warehouse.stream_frames(f"select {columns} from {self._relation} {clauses}")
