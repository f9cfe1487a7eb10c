"""When the watcher reads what a scan finds: files once they are complete, origins when due."""

import math
import threading
import time
from collections.abc import Callable
from itertools import takewhile
from pathlib import Path
from typing import override

from headrace.orchestration.load_step import LoadStep, ScanPolicy, exclude_open_files
from headrace.orchestration.schedule import RESCAN_SECONDS, Schedule
from loaders.config.environment import get_seconds
from loaders.config.sources import Source
from loaders.connectors.base import StreamingConnector
from loaders.connectors.factory import STREAMING_SCHEMES, create_connector
from loaders.connectors.listing import FileInfo
from loaders.formats.completeness import may_end_inside_row
from loaders.load.options import LoadOptions
from loaders.urls import get_scheme

# Both are multiples of HEADRACE_SETTLE_SECONDS.
MAX_BURST_FACTOR = 10
UNTERMINATED_FILE_FACTOR = 30
MIN_RECHECK_SECONDS = 0.5


class WatchPolicy(ScanPolicy):
    replace_grown_files = True

    def __init__(
        self, schedule: Schedule, stop: threading.Event, on_arrival: Callable[[], None]
    ) -> None:
        self._schedule, self._stop, self._on_arrival = schedule, stop, on_arrival
        self._settle_seconds = get_seconds("HEADRACE_SETTLE_SECONDS", 2)
        self._origin_due_at: dict[str, float] = {}
        self.streams: dict[str, StreamingConnector] = {}

    @property
    @override
    def is_stopping(self) -> bool:
        return self._stop.is_set()

    @override
    def select_ready_files(
        self, step: LoadStep, source: Source, files: list[FileInfo]
    ) -> list[FileInfo]:
        """While files keep arriving they wait together, for one build, up to a limit."""
        settle_seconds = self._settle_seconds
        idle_seconds = {file: _get_idle_seconds(file) for file in files}
        if (least_idle := min(idle_seconds.values())) < settle_seconds:
            self._schedule.run_within(source.pipeline, settle_seconds - least_idle)
            oldest_age = max(time.time() - file.modified_at for file in files)
            if source.is_snapshot or oldest_age < MAX_BURST_FACTOR * settle_seconds:
                return []
        settled = [file for file in files if self._has_settled(file, idle_seconds[file])]
        ready = exclude_open_files(source, settled)
        if len(ready) < len(files):
            self._schedule.run_within(source.pipeline, max(settle_seconds, MIN_RECHECK_SECONDS))
            # These modes depend on all the parts, or on the order of the files.
            if source.is_snapshot:
                return []
            if source.key:
                return list(takewhile(ready.__contains__, files))
        return ready

    def _has_settled(self, file: FileInfo, idle_seconds: float) -> bool:
        if idle_seconds >= UNTERMINATED_FILE_FACTOR * self._settle_seconds:
            return True
        return idle_seconds >= self._settle_seconds and not may_end_inside_row(Path(file.location))

    @override
    def load_origin(self, step: LoadStep, source: Source, origin: str) -> None:
        if get_scheme(origin) in STREAMING_SCHEMES:
            self._load_stream(step, source, origin)
        elif self._origin_due_at.get(source.name, 0) <= time.monotonic():
            # Just before the pipeline's next rescan, which must find the origin due.
            due_at = (
                time.monotonic() + RESCAN_SECONDS - (time.perf_counter() - step.summary.started_at)
            )
            super().load_origin(step, source, origin)
            if source.pipeline not in step.summary.retry_pipelines:
                self._origin_due_at[source.name] = due_at

    def _load_stream(self, step: LoadStep, source: Source, url: str) -> None:
        if source.name not in self.streams:
            connector = create_connector(url, source)
            assert isinstance(connector, StreamingConnector)
            connector.listen(self._on_arrival)
            self.streams[source.name] = connector
        is_healthy = False
        try:
            step.load_connectors(source, [self.streams[source.name]], LoadOptions(is_scan=True))
            is_healthy = not self.streams[source.name].has_unacknowledged
        finally:
            if not is_healthy:  # Closing it releases what was not acknowledged.
                self.streams.pop(source.name).close()


def _get_idle_seconds(file: FileInfo) -> float:
    """An object in a bucket appears complete, and so does a file that was moved into place."""
    if not file.is_local:
        return math.inf
    try:
        stat = Path(file.location).stat()
    except OSError:
        return 0
    was_moved = stat.st_ctime_ns > stat.st_mtime_ns
    # By the status time, which a writer cannot set ahead.
    return math.inf if was_moved else abs(time.time() - stat.st_ctime)
