"""Erases a subject from a source's raw rows and rejects, and from the ledger's messages."""

from collections import defaultdict
from collections.abc import Callable, Generator
from contextlib import contextmanager

import polars as pl

from loaders.config.sources import Source
from loaders.config.write_mode import WriteMode
from loaders.state.erasures import Cells
from loaders.state.ledger import Ledger
from loaders.state.load import IS_ACTIVE, Load
from loaders.state.subject import Occurrence, Subject, render_match, render_text
from loaders.warehouses.base import Warehouse, format_id_list
from loaders.warehouses.records import Row

MESSAGE_COLUMNS = {"loads": ["message"], "builds": ["message"], "deliveries": ["email", "error"]}

type CellReader = Callable[[Source, str, pl.DataFrame], list[Cells]]


class SourceEraser:
    """Finds the rows when it is created, and changes nothing until `stage_changes`."""

    def __init__(
        self, ledger: Ledger, source: Source, subject: Subject, read_cells: CellReader
    ) -> None:
        self._ledger, self._warehouse = ledger, (warehouse := ledger.warehouse)
        self.source, self._subject = source, subject
        self.path = path = warehouse.get_raw_path(source.raw_table)
        self._table = warehouse.qualify_path(path)
        found = subject.search_columns(warehouse, path, [subject.column])
        self.spellings = [occurrence for occurrence in found if occurrence.is_equal]
        self._is_match = render_match(warehouse, self.spellings)
        self._is_tombstone = "_is_deleted is true" if source.mode is WriteMode.SYNC else "false"
        # Earlier versions of a row go with it, since one of them would otherwise become current.
        self.is_erased = (
            f"({self._is_match} or {self.render_has_erased_key()})"
            if source.key
            else self._is_match
        )
        self._is_erased_reject = self._render_reject_condition(read_cells)
        self.row_counts = self._count_rows(self._table, self.is_erased, self._is_tombstone)
        self.reject_counts = self._count_rows(
            warehouse.qualify_raw_table("rejects"), self._is_erased_reject, "false"
        )
        self.remaining = subject.search_table(warehouse, path, f"not {self.is_erased}")
        self.remaining_in_rejects = subject.search_columns(
            warehouse,
            warehouse.get_raw_path("rejects"),
            ["original_text"],
            f"source = '{source.name}' and not ({self._is_erased_reject})",
        )

    def render_has_erased_key(self) -> str:
        """A condition on the key's columns: the key's latest row, tombstones aside, matches."""
        warehouse, source = self._warehouse, self.source
        values = [render_text(warehouse, name) for name in source.key]
        if source.mode is WriteMode.MERGE:
            values = [f"trim({value}, ' ')" for value in values]
        key = warehouse.render_row_key(values)
        return f"""{key} in (
            select {key} from {self._table}
            where not ({self._is_tombstone})
                and _load_id in (
                    select load_id from {warehouse.qualify_raw_table(Load.table)} where {IS_ACTIVE}
                )
                and {key} in (select {key} from {self._table} where {self._is_match})
            group by 1
            having max(_load_id) = max(if({self._is_match}, _load_id, 0))
        )"""

    def _render_reject_condition(self, read_cells: CellReader) -> str:
        subject, lines = self._subject, defaultdict(list)
        for rejects in self._warehouse.stream_frames(
            "select _load_id, line, original_text, original_bytes, _message_id "
            f"from {self._warehouse.qualify_raw_table('rejects')} where source = '{self.source.name}'"
        ):
            if rejects.height:
                cells = read_cells(self.source, subject.column, rejects)
                is_erased = subject.filter.match_rejects(rejects["original_text"], cells)
                for load_id, line in rejects.filter(is_erased).select("_load_id", "line").rows():
                    lines[load_id].append(line)
        conditions = (f"_load_id = {id_} and line in {format_id_list(lines[id_])}" for id_ in lines)
        return " or ".join(conditions) or "false"

    def _count_rows(self, table: str, condition: str, is_tombstone: str) -> list[Row]:
        return self._warehouse.fetch_rows(
            f"select _load_id, count(*) as row_count, countif({is_tombstone}) as tombstone_count "
            f"from {table} where {condition} group by _load_id"
        )

    def stage_changes(self) -> None:
        ledger, warehouse = self._ledger, self._warehouse
        counts = self.row_counts + self.reject_counts
        ledger.fetch_loads(f"load_id in {format_id_list(row['_load_id'] for row in counts)}")
        for row in self.row_counts:
            load = self._count_as_erased(row)
            load.loaded_row_count -= row["row_count"]
            if load.deleted_row_count:
                load.deleted_row_count -= row["tombstone_count"]
        for row in self.reject_counts:
            self._count_as_erased(row).rejected_row_count -= row["row_count"]
        warehouse.stage_statement(f"delete from {self._table} where {self.is_erased}")
        warehouse.stage_statement(
            f"delete from {warehouse.qualify_raw_table('rejects')} where {self._is_erased_reject}"
        )

    def _count_as_erased(self, counts: Row) -> Load:
        load = self._ledger.fetch_load(counts["_load_id"])
        load.erased_row_count += counts["row_count"]
        self._ledger.bump_revision(load)
        return load


def find_ledger_mentions(warehouse: Warehouse, subject: Subject) -> dict[str, list[Occurrence]]:
    return {
        table: subject.search_columns(warehouse, warehouse.get_raw_path(table), names)
        for table, names in MESSAGE_COLUMNS.items()
    }


@contextmanager
def stage_redactions(
    warehouse: Warehouse, subject: Subject, mentions: dict[str, list[Occurrence]]
) -> Generator[None]:
    """Stage the redaction of the texts that were found, by raw table. Commit inside the block."""
    texts = {each.text for found in mentions.values() for each in found}
    if not texts:
        yield
        return
    # A table, since BigQuery limits a script's length. After a kill, the next erase drops it.
    path = warehouse.get_unpublished_path("_redactions")
    pairs = [(text, subject.filter.redact_text(text)) for text in texts]
    warehouse.replace_table(
        path, iter([pl.DataFrame(pairs, ["_old_text", "_new_text"], orient="row")])
    )
    for table, found in mentions.items():
        for column in sorted({warehouse.quote_identifier(each.column) for each in found}):
            warehouse.stage_statement(
                f"update {warehouse.qualify_raw_table(table)} set {column} = redactions._new_text "
                f"from {warehouse.qualify_path(path)} as redactions "
                f"where {column} = redactions._old_text"
            )
    yield
    warehouse.delete_table(path)
