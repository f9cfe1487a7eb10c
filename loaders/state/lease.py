"""An expiring lease in the warehouse, which lets one runner at a time build and deliver."""

import math
import secrets
import threading
import time
from collections.abc import Callable, Generator
from contextlib import contextmanager, suppress
from itertools import count

from loaders.config.environment import get_seconds
from loaders.config.targets import Dialect
from loaders.errors import HeadraceError
from loaders.retry import get_backoff_seconds
from loaders.warehouses.base import Warehouse

MIN_DURATION_SECONDS = 5
RENEWALS_PER_DURATION = 4
MAX_POLL_SECONDS = 15


class LeaseLostError(Exception):
    """Not a HeadraceError, which a step would record and continue after."""


class Lease:
    def __init__(self, warehouse: Warehouse) -> None:
        self._warehouse, self._table = warehouse, warehouse.qualify_raw_table("lease")
        self._holder = secrets.randbits(62) + 1
        self._duration_seconds = max(
            math.ceil(get_seconds("HEADRACE_LEASE_SECONDS", 120)), MIN_DURATION_SECONDS
        )
        self._valid_until = math.inf
        # DuckDB admits only one process, so it needs no lease.
        self.is_shared = warehouse.target.dialect is not Dialect.DUCKDB

    @contextmanager
    def hold(self, on_wait: Callable[[], None]) -> Generator[None]:
        if not self.is_shared:
            yield
            return
        for attempt in count(1):
            if self._claim("expires_at <= unix_seconds(current_timestamp())"):
                break
            if attempt == 1:
                on_wait()
            time.sleep(get_backoff_seconds(attempt, 1, MAX_POLL_SECONDS))
        stop = threading.Event()
        renewer = threading.Thread(target=self._renew_until, args=(stop,), daemon=True)
        renewer.start()
        try:
            yield
        except LeaseLostError:
            raise HeadraceError(
                "This runner's lease expired and another took it, so this run stopped."
            ) from None
        finally:
            stop.set()
            renewer.join()
            with suppress(HeadraceError):  # It also expires by itself.
                self._warehouse.execute_script(
                    f"update {self._table} set expires_at = 0 where holder = {self._holder};"
                )

    def verify(self) -> None:
        """Call before an action that two runners must not both take."""
        if time.time() > self._valid_until and not self._claim("false"):
            raise LeaseLostError

    def _renew_until(self, stop: threading.Event) -> None:
        while not stop.wait(self._duration_seconds / RENEWALS_PER_DURATION):
            with suppress(HeadraceError):
                self._claim("false")

    def _claim(self, is_free: str) -> bool:
        """Expiry is by the warehouse's clock, so the runners' clocks need not agree."""
        started_at = time.time()
        (row,) = self._warehouse.fetch_rows(
            f"update {self._table} set holder = {self._holder}, "
            f"expires_at = unix_seconds(current_timestamp()) + {self._duration_seconds} "
            f"where holder = {self._holder} or {is_free};\n"
            f"select holder from {self._table}"
        )
        is_held = row["holder"] == self._holder
        # An action that starts within half the duration has the other half in which to finish.
        self._valid_until = started_at + self._duration_seconds / 2 if is_held else 0
        return is_held
