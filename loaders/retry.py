"""Retries with exponential backoff."""

import time
from collections.abc import Callable
from itertools import count


def get_backoff_seconds(failure_count: int, initial_seconds: float, max_seconds: float) -> float:
    return min(initial_seconds * 2 ** min(failure_count - 1, 30), max_seconds)


def call_with_retry[T](
    operation: Callable[[], T],
    retry_on: type[Exception],
    timeout_seconds: float,
    max_delay_seconds: float,
) -> T:
    """Repeat `operation` while it raises `retry_on`, until the delays reach `timeout_seconds`."""
    waited_seconds, failure_counts = 0.0, count(1)
    while True:
        try:
            return operation()
        except retry_on:
            if waited_seconds >= timeout_seconds:
                raise
        delay_seconds = get_backoff_seconds(next(failure_counts), 0.1, max_delay_seconds)
        time.sleep(delay_seconds)
        waited_seconds += delay_seconds
