"""The earlier loads of one source that can bear on the inputs of one commit."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cached_property
from itertools import chain
from typing import Any

from loaders.config.sources import Source
from loaders.digest import compute_digest
from loaders.load.overlap import MIN_SHARED_ROWS
from loaders.load.partitions import differ_in_partition, get_partition_values
from loaders.state.erasures import create_source_filter
from loaders.state.ledger import Ledger
from loaders.state.load import HAS_RAW_ROWS, IS_ACTIVE, IS_RESTORABLE, Load, LoadStatus
from loaders.warehouses.base import format_id_list

IS_COMPARABLE = f"{IS_RESTORABLE} and rows_landed > 0 and pruned_at is null"


def compute_retry_digest(ledger: Ledger, source: Source) -> str:
    """Hash the source config and ledger state; a refused file is retried when this changes."""
    undo_revision = ledger.get_undo_revision(source.name)
    return compute_digest(repr(source), ledger.fetch_date_evidence(source.name), undo_revision)


class LoadHistory:
    """Combines ledger queries with this commit's own loads. Samples and real loads are separate."""

    def __init__(self, ledger: Ledger, source: Source, is_sample: bool) -> None:
        self._ledger, self._source = ledger, source
        self._scope = f"source = '{source.name}' and is_sample = {is_sample}"
        self._has_committed_loads = source.name in ledger.source_summaries
        self.erasure_filter = create_source_filter(ledger.erasures, source)
        self._uncommitted: list[Load] = []
        self._loads_by_label: dict[str, list[Load]] = defaultdict(list)
        self._loads_by_checksum: dict[str, list[Load]] = {}
        self._candidates_by_query: dict[tuple[str, str], list[Load]] = {}

    @cached_property
    def _date_evidence(self) -> list[tuple[str, str]]:
        return self._ledger.fetch_date_evidence(self._source.name)

    def get_date_orders(self) -> dict[str, str]:
        """Return the order of each date spelling on which the earlier loads agree."""
        uncommitted = [(load.date_spellings, load.date_order) for load in self._uncommitted]
        orders = defaultdict(set)
        for spellings, order in self._date_evidence + uncommitted:
            for spelling in spellings.split(",") if spellings else []:
                orders[spelling].add(order)
        return {spelling: found.pop() for spelling, found in orders.items() if len(found) == 1}

    @cached_property
    def retry_digest(self) -> str:
        return compute_retry_digest(self._ledger, self._source)

    def prefetch_origins(self, origins: Collection[str]) -> None:
        """Call once, with every origin of the commit, before any load is added."""
        is_skipped = f"status = '{LoadStatus.SKIPPED}'"
        latest = (
            f"load_id = max(if({condition}, load_id, 0)) over (partition by origin, member)"
            for condition in ("true", "checksum is not null", IS_ACTIVE, is_skipped)
        )
        clause = f"qualify {' or '.join(latest)}"
        if self._has_committed_loads:
            for load in self._ledger.fetch_matching_loads(self._scope, "origin", origins, clause):
                self._loads_by_label[load.label].append(load)

    def prefetch_checksums(self, checksums: Iterable[str | None]) -> None:
        new = {value for value in checksums if value and value not in self._loads_by_checksum}
        self._loads_by_checksum |= {checksum: [] for checksum in new}
        if new and self._has_committed_loads:
            condition = f"{self._scope} and {HAS_RAW_ROWS}"
            for load in self._ledger.fetch_matching_loads(condition, "checksum", new):
                self._loads_by_checksum[str(load.checksum)].append(load)

    def add_load(self, load: Load) -> None:
        if load.checksum and load.has_raw_rows:
            self.prefetch_checksums([load.checksum])
            self._loads_by_checksum[load.checksum].append(load)
        self._ledger.add_load(load)
        self._uncommitted.append(load)
        self._loads_by_label[load.label].append(load)

    def find_same_content(self, new: Load) -> list[Load]:
        """Return the loads with rows, active or not, that have these bytes in this partition."""
        self.prefetch_checksums([new.checksum])
        loads = self._loads_by_checksum.get(new.checksum or "", [])
        return [old for old in loads if not differ_in_partition(old.label, new.label, self._source)]

    def get_content_key(self, load: Load) -> tuple[object, ...]:
        return load.checksum, *get_partition_values(load.label, self._source).items()

    @cached_property
    def _column_notes(self) -> list[str]:
        has_loads = self._has_committed_loads
        return self._ledger.fetch_messages(self._source.name, "Columns not ") if has_loads else []

    def has_note(self, column_note: str) -> bool:
        uncommitted = (load.message or "" for load in self._uncommitted if load.has_raw_rows)
        return any(column_note in message for message in chain(uncommitted, self._column_notes))

    def fetch_state_load(self) -> Load | None:
        """Return the latest active load that has a connector state."""
        loads = self.fetch_active_loads(
            "connector_state is not null", "order by load_id desc limit 1"
        )
        return next((load for load in reversed(loads) if load.connector_state), None)

    def get_last_attempt(self, new: Load) -> Load | None:
        return next(reversed(self._loads_by_label[new.label]), None)

    def is_unchanged(self, new: Load) -> bool:
        """Compare with the last attempt in which the input could be read at all."""
        attempts = reversed(self._loads_by_label[new.label])
        old = next((old for old in attempts if old.checksum), None)
        return bool(old and old.checksum == new.checksum and old.status is not LoadStatus.REFUSED)

    def find_same_origin_load(self, new: Load) -> Load | None:
        """Return the active load of what the path last held, also under an earlier name."""
        for old in reversed(self._loads_by_label[new.label]):
            was_renamed = old.status is LoadStatus.SKIPPED
            for load in reversed(self.find_same_content(old) if was_renamed else [old]):
                if load.is_active:
                    return load
        return None

    def _fetch_loads(self, condition: str, clauses: str = "") -> list[Load]:
        """Return matching committed loads and all uncommitted ones, for the caller to filter."""
        return self._fetch_committed_loads(condition, clauses) + self._uncommitted

    def _fetch_committed_loads(self, condition: str, clauses: str) -> list[Load]:
        if not self._has_committed_loads:
            return []
        return self._ledger.fetch_loads(f"{self._scope} and {condition}", clauses)

    def fetch_active_loads(self, condition: str = "true", clauses: str = "") -> list[Load]:
        loads = self._fetch_loads(f"{IS_ACTIVE} and {condition}", clauses)
        return [load for load in loads if load.is_active]

    def fetch_layout_loads(self, after_id: int) -> list[Load]:
        """Of the loads after `after_id`, return at least one for each set of columns with values."""
        loads = self._uncommitted
        if not loads or loads[0].load_id > after_id + 1:
            layout = f"value_columns, rows_landed < {MIN_SHARED_ROWS}"
            loads = self._fetch_loads(
                f"{IS_COMPARABLE} and load_id > {after_id}",
                f"qualify row_number() over (partition by {layout} order by load_id) = 1",
            )
        return [x for x in loads if x.load_id > after_id and _is_comparable(x)]

    def fetch_overlap_candidates(
        self, new: Load, load_ids: Collection[int] | None = None, limit: int | None = None
    ) -> list[Load]:
        """Return the active and superseded loads whose dates do not exclude a shared row.

        With `load_ids`, return only those. With `limit`, return at least that many, or all.
        """
        condition = IS_COMPARABLE
        if load_ids is not None:
            condition += f" and load_id in {format_id_list(load_ids)}"
        if new.date_column:
            condition += (
                f" and (date_column is distinct from '{new.date_column}' "
                f"or {self._render_date_overlap(new)} "
                f"or (rows_undated > 0 and {bool(new.undated_row_count)}))"
            )
        query = condition, f"limit {limit}" if limit else ""
        if query not in self._candidates_by_query:
            self._candidates_by_query[query] = self._fetch_committed_loads(*query)
        return [
            old
            for old in chain(self._candidates_by_query[query], self._uncommitted)
            if (load_ids is None or old.load_id in load_ids)
            and _can_overlap(old, new)
            and _is_comparable(old)
        ]

    def _render_date_overlap(self, new: Load) -> str:
        """Inputs of dates outside the committed range share one query, and so its cached result."""
        if self._candidates_by_query and self._has_committed_loads:
            first, last = self._committed_date_range
            if not (first and last and first <= new.last_date and last >= new.first_date):
                return "false"
        return f"(first_date <= date '{new.last_date}' and last_date >= date '{new.first_date}')"

    @cached_property
    def _committed_date_range(self) -> tuple[Any, Any]:
        warehouse = self._ledger.warehouse
        (row,) = warehouse.fetch_rows(
            "select min(first_date) as first_date, max(last_date) as last_date "
            f"from {warehouse.qualify_raw_table(Load.table)} where {self._scope}"
        )
        return row["first_date"], row["last_date"]


def _is_comparable(load: Load) -> bool:
    return load.is_restorable and load.loaded_row_count > 0


def _can_overlap(old: Load, new: Load) -> bool:
    if not (old.first_date and old.last_date and new.first_date and new.last_date):
        return True
    return (
        old.date_column != new.date_column
        or (old.first_date <= new.last_date and old.last_date >= new.first_date)
        or bool(old.undated_row_count and new.undated_row_count)
    )
