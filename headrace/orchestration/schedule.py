"""When the watcher next runs each pipeline."""

import math
import time
from collections import Counter

from loaders.retry import get_backoff_seconds

# Databases and URLs send no signal, and neither do other commands.
RESCAN_SECONDS = 900
FIRST_RETRY_SECONDS = 2


class Schedule:
    def __init__(self) -> None:
        self._due_at: dict[str, float] = {}
        self.failure_counts: Counter[str] = Counter()

    @property
    def pipelines(self) -> list[str]:
        return list(self._due_at)

    @property
    def seconds_until_due(self) -> float:
        return max(min(self._due_at.values(), default=math.inf) - time.monotonic(), 0)

    def reset(self, pipelines: list[str]) -> None:
        self._due_at = dict.fromkeys(pipelines, 0.0)

    def run_within(self, pipeline: str, seconds: float) -> None:
        self._due_at[pipeline] = min(self._due_at[pipeline], time.monotonic() + seconds)

    def get_due_pipelines(self) -> list[str]:
        return [name for name, due_at in self._due_at.items() if due_at <= time.monotonic()]

    def postpone(self, pipelines: list[str]) -> None:
        self._due_at |= dict.fromkeys(pipelines, time.monotonic() + RESCAN_SECONDS)

    def record_outcome(self, pipeline: str, should_retry: bool) -> None:
        self.failure_counts[pipeline] = self.failure_counts[pipeline] + 1 if should_retry else 0
        if failure_count := self.failure_counts[pipeline]:
            seconds = get_backoff_seconds(failure_count, FIRST_RETRY_SECONDS, RESCAN_SECONDS)
            self.run_within(pipeline, seconds)
