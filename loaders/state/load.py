"""A row of raw.loads. models/staging/ledger/_sources.yml describes each stored column."""

import json
from datetime import date, datetime
from enum import StrEnum
from pathlib import PurePosixPath
from typing import ClassVar

from msgspec import field

from loaders.warehouses.records import Record, get_utc_now

INBOX_PREFIX = "inbox/"


class LoadStatus(StrEnum):
    ACTIVE = "loaded"
    SUPERSEDED = "superseded"
    UNDONE = "undone"
    RETRACTED = "retracted"
    REFUSED = "refused"
    SKIPPED = "skipped"


# SQL conditions on raw.loads, which mirror the properties of Load.
IS_ACTIVE = f"status = '{LoadStatus.ACTIVE}'"
IS_RESTORABLE = f"status in ('{LoadStatus.ACTIVE}', '{LoadStatus.SUPERSEDED}')"
HAS_RAW_ROWS = f"status not in ('{LoadStatus.REFUSED}', '{LoadStatus.SKIPPED}')"


class Load(Record, kw_only=True):
    table: ClassVar[str] = "loads"

    load_id: int
    source: str
    origin: str
    member: str | None = None
    status: LoadStatus = LoadStatus.ACTIVE
    message: str | None = None
    checksum: str | None = None
    size_bytes: int | None = None
    signature: str | None = None
    # Set on a refusal that only a change of configuration or history can reverse.
    retry_digest: str | None = field(default=None, name="rules")
    read_row_count: int = field(default=0, name="rows_read")
    loaded_row_count: int = field(default=0, name="rows_landed")
    rejected_row_count: int = field(default=0, name="rows_rejected")
    duplicate_row_count: int = field(default=0, name="rows_duplicate")
    date_order: str | None = None
    is_sample: bool = False
    snapshot_id: int = 0
    superseded_by: int | None = None
    revision: int = 0
    loaded_at: datetime = field(default_factory=get_utc_now)
    changed_at: datetime = field(default_factory=get_utc_now)
    seconds: float = 0.0
    date_spellings: str | None = None
    currencies_json: str | None = field(default=None, name="currencies")
    value_columns: str | None = None
    date_column: str | None = None
    first_date: date | None = None
    last_date: date | None = None
    undated_row_count: int | None = field(default=None, name="rows_undated")
    depends_on: str | None = None
    connector_state: str | None = None
    deleted_row_count: int | None = field(default=None, name="rows_deleted")
    erased_row_count: int = field(default=0, name="rows_erased")
    pruned_at: datetime | None = None

    @property
    def is_active(self) -> bool:
        return self.status is LoadStatus.ACTIVE

    @property
    def is_restorable(self) -> bool:
        """Whether it is active, or an undo of its successors would make it so."""
        return self.status in {LoadStatus.ACTIVE, LoadStatus.SUPERSEDED}

    @property
    def has_raw_rows(self) -> bool:
        return self.status not in {LoadStatus.REFUSED, LoadStatus.SKIPPED}

    @property
    def gap_count(self) -> int:
        """Rows that are missing from its row numbers, duplicates aside."""
        return self.rejected_row_count + self.erased_row_count

    @property
    def is_sync(self) -> bool:
        return self.deleted_row_count is not None

    @property
    def pipeline(self) -> str:
        return self.source.partition(".")[0]

    @property
    def label(self) -> str:
        return f"{self.origin}!{self.member}" if self.member else self.origin

    @property
    def is_in_inbox(self) -> bool:
        return self.origin.startswith(INBOX_PREFIX)

    @property
    def file_name(self) -> str:
        return PurePosixPath(self.member or self.origin).name

    @property
    def currencies(self) -> dict[str, str]:
        return json.loads(self.currencies_json or "{}")

    @property
    def column_precisions(self) -> dict[str, str]:
        """Each column that has a value, with its finest time unit if it is a timestamp."""
        entries = (entry.partition(":") for entry in (self.value_columns or "").split())
        return {name: unit for name, _, unit in entries}

    @property
    def dependency_ids(self) -> set[int]:
        """The loads that hold the rows that deduplication or a sync left out of this one."""
        return set(map(int, (self.depends_on or "").split()))

    def set_dependencies(self, load_ids: set[int]) -> None:
        self.depends_on = " ".join(map(str, sorted(load_ids))) or None

    def add_note(self, text: str) -> None:
        self.message = f"{self.message} {text}" if self.message else text
