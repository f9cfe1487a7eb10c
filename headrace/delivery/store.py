"""raw.deliveries: what was delivered, and what is pending."""

import uuid
from datetime import datetime
from enum import StrEnum
from itertools import batched
from pathlib import PurePosixPath
from typing import ClassVar

from msgspec import field

from loaders.warehouses.base import Warehouse
from loaders.warehouses.records import Record, get_utc_now

# The `name` of an alert's row.
ALERT_NAME = "alert"
RECORDS_PER_COMMIT = 500


class DeliveryStatus(StrEnum):
    PUBLISHING = "publishing"
    EMAILING = "emailing"
    DELIVERED = "delivered"
    ABANDONED = "abandoned"


class Delivery(Record, kw_only=True):
    table: ClassVar[str] = "deliveries"

    delivery_id: str = field(default_factory=lambda: uuid.uuid4().hex)
    name: str
    pipeline: str
    status: DeliveryStatus = DeliveryStatus.PUBLISHING
    location: str | None = None
    checksum: str
    input_digest: str | None = field(default=None, name="inputs")
    row_count: int | None = None
    is_sample: bool = False
    email_text: str | None = field(default=None, name="email")
    error: str | None = None
    last_load_changed_at: datetime | None = field(default=None, name="loads_through")
    created_at: datetime = field(default_factory=get_utc_now)
    seconds: float = 0.0
    deferred_recipients: str | None = None

    def get_archive_location(self, outbox: str) -> str:
        name = PurePosixPath(str(self.location))
        return f"{outbox}/archive/{name.stem}_{self.checksum[:12]}{name.suffix}"


class DeliveryStore:
    """Holds each name's last delivered record, and any that are unfinished."""

    def __init__(self, warehouse: Warehouse) -> None:
        self._warehouse = warehouse
        is_delivered = f"status = '{DeliveryStatus.DELIVERED}'"
        self.recent = warehouse.fetch_records(
            Delivery,
            f"where status != '{DeliveryStatus.ABANDONED}' qualify not {is_delivered} "
            f"or created_at = max(if({is_delivered}, created_at, null)) over (partition by name) "
            "order by created_at",
        )

    def get_last(self, name: str, *statuses: DeliveryStatus) -> Delivery | None:
        matching = (d for d in reversed(self.recent) if d.name == name and d.status in statuses)
        return next(matching, None)

    def fetch_alerted_causes(self, causes: list[str]) -> set[str]:
        table = self._warehouse.qualify_raw_table(Delivery.table)
        query = f"select checksum from {table} where name = '{ALERT_NAME}'"
        rows = self._warehouse.fetch_matching_rows(query, "checksum", causes)
        return {row["checksum"] for row in rows}

    def save_deliveries(self, *deliveries: Delivery) -> None:
        self._warehouse.commit(deliveries)
        ids = {delivery.delivery_id for delivery in deliveries}
        others = [delivery for delivery in self.recent if delivery.delivery_id not in ids]
        self.recent = sorted([*others, *deliveries], key=lambda delivery: delivery.created_at)


def copy_deliveries(origin: Warehouse, destination: Warehouse) -> None:
    """So that what one target has emailed, the other does not email again."""
    delivered = destination.fetch_records(Delivery, f"where status = '{DeliveryStatus.DELIVERED}'")
    delivered_ids = {delivery.delivery_id for delivery in delivered}
    missing = [d for d in origin.fetch_records(Delivery, "") if d.delivery_id not in delivered_ids]
    for chunk in batched(missing, RECORDS_PER_COMMIT, strict=False):
        destination.commit(chunk)
