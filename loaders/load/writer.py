"""Stages one input's rows in the warehouse, and fills in its load's counts and statistics."""

import hashlib
import json
from collections.abc import Callable
from datetime import timedelta

import polars as pl

from loaders.config.sources import Source
from loaders.load.history import LoadHistory
from loaders.load.protocol import Input
from loaders.load.statistics import LoadStatistics
from loaders.state.ledger import Ledger
from loaders.state.load import IS_ACTIVE, Load

MESSAGE_KEY = ["_message_id", "_published_at"]
# How far this machine's clock may lag the publisher's.
MAX_CLOCK_SKEW = timedelta(days=1)


class LoadWriter:
    """The RowSink of one load."""

    def __init__(
        self,
        ledger: Ledger,
        history: LoadHistory,
        source: Source,
        load: Load,
        on_progress: Callable[[int], None],
    ) -> None:
        self._warehouse, self._source, self._load = ledger.warehouse, source, load
        self._history, self._on_progress = history, on_progress
        self._erasure_filter = history.erasure_filter
        self._has_message_ids = self._needs_checksum = False
        self._start_pass()

    def _start_pass(self) -> None:
        self._load.loaded_row_count = self._load.erased_row_count = self._row_hash_sum = 0
        self._rejected_texts: list[str] = []
        self._statistics = LoadStatistics(self._source)

    def write_input(self, input_: Input) -> str | None:
        """Return the note on the input's columns, if no earlier load has it."""
        load, history = self._load, self._history
        self._has_message_ids = input_.has_message_ids
        self._needs_checksum = not (input_.checksum or input_.has_message_ids)
        has_state = input_.is_incremental or self._needs_checksum
        state_load = history.fetch_state_load() if has_state else None
        input_.saved_state = state_load.connector_state if state_load else None
        result = input_.parse_into(self, self._source, history.get_date_orders())
        load.read_row_count, load.connector_state = result.read_row_count, result.state
        load.duplicate_row_count += result.duplicate_row_count
        load.deleted_row_count = result.deleted_row_count
        if result.is_partial and state_load:
            load.set_dependencies({state_load.load_id})
        if result.date_order and result.date_spellings:
            load.date_order = result.date_order
            load.date_spellings = ",".join(sorted(set(result.date_spellings)))
        load.currencies_json = json.dumps(result.currencies) if result.currencies else None
        column_note = None if load.is_sample else result.column_note
        if column_note and history.has_note(column_note):
            column_note = None
        load.message = (
            self._erasure_filter.redact_text(" ".join(filter(None, [*result.notes, column_note])))
            or None
        )
        self._statistics.apply_to(load)
        if self._needs_checksum:
            content = (
                self._row_hash_sum % 2**64,
                load.read_row_count,
                sorted(self._rejected_texts),
            )
            load.checksum = hashlib.sha256(repr(content).encode()).hexdigest()
        return column_note

    def write_rows(self, rows: pl.DataFrame) -> None:
        rows = self._drop_redelivered(rows)
        # A sync has matched its rows already, but not its tombstones.
        is_matched = "_is_deleted" in rows.columns and not rows["_is_deleted"].any()
        if self._erasure_filter and not is_matched:
            rows = self._drop_erased(rows, self._erasure_filter.match_rows(rows))
        if not rows.height:
            return
        self._load.loaded_row_count += rows.height
        load_ids = pl.Series("_load_id", [self._load.load_id]).new_from_index(0, rows.height)
        self._warehouse.stage_rows(
            self._source.raw_table, self._load.load_id, rows.hstack([load_ids])
        )
        self._statistics.add_rows(rows)
        if self._needs_checksum:
            # A sum, since a database returns its rows in any order.
            self._row_hash_sum += int(rows.drop("_row_number").hash_rows().sum())
        self._on_progress(self._load.loaded_row_count)

    def write_rejects(self, rejects: pl.DataFrame) -> None:
        load, rejects = self._load, self._drop_redelivered(rejects)
        if self._erasure_filter:
            cells = [json.loads(text or "{}") for text in rejects["cells"]]
            is_erased = self._erasure_filter.match_rejects(rejects["original_text"], cells)
            rejects = self._drop_erased(rejects, is_erased)
        if not rejects.height:
            return
        load.rejected_row_count += rejects.height
        self._rejected_texts += rejects["original_text"].to_list()
        if "original_bytes" not in rejects.columns:
            # A later `erase` can split a message again, but not a line without its file's header.
            rejects = rejects.with_columns(original_bytes=pl.col("cells").cast(pl.Binary))
        # The same columns for every input, since a commit concatenates its rejects.
        template = pl.DataFrame(
            schema={
                "original_bytes": pl.Binary,
                "_message_id": pl.String,
                "_published_at": pl.Datetime("us"),
            }
        )
        rejects = rejects.with_columns(
            _load_id=pl.lit(load.load_id, pl.Int64), source=pl.lit(load.source)
        )
        rejects = pl.concat([template, rejects.drop("cells")], how="diagonal")
        self._warehouse.stage_rows("rejects", load.load_id, rejects)

    def reset(self) -> None:
        self._warehouse.unstage_load(self._source.raw_table, self._load.load_id)
        self._start_pass()

    def _drop_erased(self, rows: pl.DataFrame, is_erased: pl.Series) -> pl.DataFrame:
        self._load.erased_row_count += int(is_erased.sum())
        return rows.filter(~is_erased)

    def _drop_redelivered(self, rows: pl.DataFrame) -> pl.DataFrame:
        if not (self._has_message_ids and rows.height):
            return rows
        unique = rows.unique(MESSAGE_KEY, keep="first", maintain_order=True)
        loaded = self._fetch_loaded_messages(unique)
        new = unique.join(loaded, MESSAGE_KEY, "anti", maintain_order="left")
        self._load.duplicate_row_count += rows.height - new.height
        return new

    def _fetch_loaded_messages(self, messages: pl.DataFrame) -> pl.DataFrame:
        """Only an active load that was made after they were published can hold them."""
        warehouse = self._warehouse
        first, last = messages["_published_at"].sort().gather([0, -1])
        candidates = (
            f"from {warehouse.qualify_raw_table(Load.table)} where {IS_ACTIVE} and checksum is null "
            f"and source = '{self._source.name}' and loaded_at >= timestamp '{first - MAX_CLOCK_SKEW}'"
        )
        (earliest,) = warehouse.fetch_rows(f"select min(load_id) as load_id {candidates}")
        rows = []
        if earliest["load_id"]:
            query = " union all ".join(
                f"select _message_id, _published_at from {warehouse.qualify_raw_table(table)} "
                f"where _load_id >= {earliest['load_id']} and _load_id in (select load_id {candidates}) "
                f"and _published_at between timestamp '{first}' and timestamp '{last}'"
                for table in (self._source.raw_table, "rejects")
            )
            message_ids = messages["_message_id"].to_list()
            rows = warehouse.fetch_matching_rows(query, "_message_id", message_ids)
        return pl.DataFrame(rows, schema=messages.select(MESSAGE_KEY).schema)
