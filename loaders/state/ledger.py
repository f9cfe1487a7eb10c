"""Queries and changes the ledger of loads."""

from collections.abc import Callable, Collection, Sequence
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from loaders.errors import CommitConflictError, UsageError
from loaders.retry import call_with_retry
from loaders.state.erasures import Erasure
from loaders.state.load import HAS_RAW_ROWS, IS_ACTIVE, IS_RESTORABLE, Load, LoadStatus
from loaders.warehouses.base import Warehouse
from loaders.warehouses.records import Record, Row, get_utc_now

CONFLICT_TIMEOUT_SECONDS = 40
MAX_CONFLICT_DELAY_SECONDS = 10


class SourceSummary(NamedTuple):
    source: str
    last_load_id: int
    active_load_count: int
    active_row_count: int
    active_sample_count: int
    refusal_count: int
    # Of the last change to a load that has rows, and of the last undo.
    revision: int
    undo_revision: int
    last_loaded_at: datetime | None
    last_changed_at: datetime


class PipelineSummary(NamedTuple):
    sources: list[SourceSummary]

    @property
    def active_load_count(self) -> int:
        return sum(source.active_load_count for source in self.sources)

    @property
    def has_samples(self) -> bool:
        return any(source.active_sample_count for source in self.sources)

    @property
    def revision(self) -> int:
        return max((source.revision for source in self.sources), default=0)


class Ledger:
    """Queries see committed loads. Changes reach the warehouse, with their rows, on `commit`."""

    def __init__(self, warehouse: Warehouse) -> None:
        self.warehouse = warehouse
        self._table = warehouse.qualify_raw_table(Load.table)
        self.revision = -1
        self.reload()

    def reload(self) -> None:
        """Discard uncommitted changes."""
        self.warehouse.rollback()
        # Read first: if another runner commits before any later query, our commit fails.
        (row,) = self.warehouse.fetch_table("ledger")
        self._move_to_revision(row["revision"])

    def _move_to_revision(self, revision: int) -> None:
        if revision != self.revision:
            vars(self).pop("source_summaries", None)
            vars(self).pop("erasures", None)
        self.revision = revision
        # One object for each load, so that a query returns uncommitted changes to its rows.
        self._loads_by_id: dict[int, Load] = {}
        self._dirty_loads: dict[int, Load] = {}
        self._last_added_id = 0
        vars(self).pop("open_refusals", None)

    def _convert_rows(self, rows: list[Row]) -> list[Load]:
        rows.sort(key=lambda row: row["load_id"])
        return [self._loads_by_id.setdefault(row["load_id"], Load.from_row(row)) for row in rows]

    def fetch_loads(self, condition: str = "true", clauses: str = "") -> list[Load]:
        """Return loads in the order of their ids. `clauses` follow the WHERE clause."""
        query = f"select * from {self._table} where {condition} {clauses}"
        return self._convert_rows(self.warehouse.fetch_rows(query))

    def fetch_matching_loads(
        self, condition: str, column: str, values: Collection[str], clauses: str = ""
    ) -> list[Load]:
        query = f"select * from {self._table} where {condition}"
        return self._convert_rows(
            self.warehouse.fetch_matching_rows(query, column, values, clauses)
        )

    def fetch_load(self, load_id: int) -> Load:
        if load_id not in self._loads_by_id and not self.fetch_loads(f"load_id = {load_id}"):
            raise UsageError(f"There is no load {load_id}. `headrace status` lists them.")
        return self._loads_by_id[load_id]

    @cached_property
    def source_summaries(self) -> dict[str, SourceSummary]:
        rows = self.warehouse.fetch_rows(f"""
            select
                source,
                max(load_id) as last_load_id,
                countif({IS_ACTIVE}) as active_load_count,
                sum(if({IS_ACTIVE}, rows_landed, 0)) as active_row_count,
                countif({IS_ACTIVE} and is_sample) as active_sample_count,
                countif(status = '{LoadStatus.REFUSED}') as refusal_count,
                max(if({HAS_RAW_ROWS}, loads.revision, 0)) as revision,
                max(if(status = '{LoadStatus.UNDONE}', loads.revision, 0)) as undo_revision,
                max(if({IS_ACTIVE}, loaded_at, null)) as last_loaded_at,
                max(changed_at) as last_changed_at
            from {self._table} as loads group by source order by source""")
        return {row["source"]: SourceSummary(**row) for row in rows}

    @cached_property
    def erasures(self) -> list[Erasure]:
        return list(map(Erasure.from_row, self.warehouse.fetch_table(Erasure.table)))

    def get_undo_revision(self, source_name: str) -> int:
        summary = self.source_summaries.get(source_name)
        return summary.undo_revision if summary else 0

    def get_pipeline_summary(self, *pipelines: str) -> PipelineSummary:
        summaries = self.source_summaries.values()
        return PipelineSummary([s for s in summaries if s.source.partition(".")[0] in pipelines])

    @cached_property
    def open_refusals(self) -> list[Load]:
        """Refusals of inputs that have not been read again since."""
        if not any(summary.refusal_count for summary in self.source_summaries.values()):
            return []
        is_refused, by_origin = f"status = '{LoadStatus.REFUSED}'", "partition by source, origin"
        # A member of an archive is closed by itself, by the whole archive, or by a new version.
        return self.fetch_loads(
            f"origin in (select origin from {self._table} where {is_refused})",
            f"""qualify {is_refused} and (
                load_id = max(load_id) over ({by_origin})
                or (
                    member is not null
                    and load_id = max(load_id) over ({by_origin}, member)
                    and load_id > max(if(member is null, load_id, 0)) over ({by_origin})
                    and signature is not distinct from
                        first_value(signature) over ({by_origin} order by load_id desc)
                )
            )""",
        )

    def fetch_date_evidence(self, source: str) -> list[tuple[str, str]]:
        """Return each distinct (date_spellings, date_order) of the source's real loads."""
        rows = self.warehouse.fetch_rows(
            f"select distinct date_spellings, date_order from {self._table} "
            f"where source = '{source}' and {IS_RESTORABLE} and not is_sample "
            "and date_spellings is not null order by date_spellings, date_order"
        )
        return [(row["date_spellings"], row["date_order"]) for row in rows]

    def fetch_messages(self, source: str, fragment: str) -> list[str]:
        """Return the distinct messages with `fragment` in them, of the source's real loads."""
        rows = self.warehouse.fetch_rows(
            f"select distinct message from {self._table} where source = '{source}' "
            f"and {IS_RESTORABLE} and not is_sample and strpos(message, '{fragment}') > 0"
        )
        return [row["message"] for row in rows]

    @property
    def next_load_id(self) -> int:
        committed_ids = [summary.last_load_id for summary in self.source_summaries.values()]
        return max([self._last_added_id, *committed_ids]) + 1

    def add_load(self, load: Load) -> None:
        load.snapshot_id = load.snapshot_id or load.load_id
        self._loads_by_id[load.load_id] = load
        self._last_added_id = max(self._last_added_id, load.load_id)
        self.bump_revision(load)

    def bump_revision(self, load: Load) -> None:
        load.revision = self.revision + 1
        self.mark_dirty(load)

    def mark_dirty(self, load: Load) -> None:
        """Save a change that no model needs to see."""
        self._dirty_loads[load.load_id] = load

    def set_status(self, load: Load, status: LoadStatus, superseded_by: int | None = None) -> None:
        load.status, load.superseded_by, load.changed_at = status, superseded_by, get_utc_now()
        self.bump_revision(load)

    def find_active_successor(self, load: Load) -> Load | None:
        """Return the load itself if it is active, or else the active one that replaced it."""
        while load.superseded_by:
            load = self.fetch_load(load.superseded_by)
        return load if load.is_active else None

    def commit(self, records: Sequence[Record] = ()) -> None:
        """`records` are of the ledger's other tables."""
        if self._dirty_loads or records:
            self.warehouse.commit([*self._dirty_loads.values(), *records], self.revision)
            self._move_to_revision(self.revision + 1)

    def commit_with_retry[T](self, make_changes: Callable[[], T]) -> T:
        """When another runner commits first, make the changes again on the ledger it left."""

        def run_attempt() -> T:
            try:
                result = make_changes()
                self.commit()
            except Exception:
                self.reload()
                raise
            return result

        return call_with_retry(
            run_attempt, CommitConflictError, CONFLICT_TIMEOUT_SECONDS, MAX_CONFLICT_DELAY_SECONDS
        )
