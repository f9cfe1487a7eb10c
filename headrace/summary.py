"""Collects what a command did, for the console to print when it ends."""

import time
from collections import defaultdict
from collections.abc import Callable, Generator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from loaders.errors import HeadraceError, format_error
from loaders.formatting import format_count
from loaders.state.load import Load, LoadStatus

MAX_LISTED_LOADS = 8
SAMPLE_LABEL = " [sample data]"

# Opens a progress bar, which a function of (description, done, total) updates.
type ProgressTracker = Callable[[], AbstractContextManager[Callable[[str, int, int], None]]]


def shorten_path(location: str) -> str:
    return location.removeprefix(f"{Path.cwd().as_posix().rstrip('/')}/")


@dataclass
class Summary:
    track_progress: ProgressTracker
    lines: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    # By failure, lines to copy from the console, such as YAML.
    listings: dict[str, Sequence[str]] = field(default_factory=dict)
    # Pipelines whose failure may pass with no change to any input.
    retry_pipelines: set[str] = field(default_factory=set)
    has_changes: bool = False
    started_at: float = field(default_factory=time.perf_counter)

    def record_action(self, verb: str, text: str, seconds: float | None = None) -> None:
        self.has_changes = True
        self.record_note(verb, text if seconds is None else f"{text} ({seconds:.1f} s)")

    def record_note(self, label: str, text: str) -> None:
        self.lines.append(f"{label:<9} {text}")

    def record_failure(self, pipelines: list[str], text: str, listing: Sequence[str] = ()) -> None:
        self.has_changes = True
        self.retry_pipelines.update(pipelines)
        self.failures.append(f"failed {', '.join(pipelines)}: {text}")
        self.listings[self.failures[-1]] = listing

    @contextmanager
    def isolate_failure(self, *pipelines: str) -> Generator[None]:
        """Record an error, so that it does not stop the other pipelines."""
        try:
            yield
        except (HeadraceError, OSError) as error:
            self.record_failure(list(pipelines), format_error(error))

    def record_refusal(self, load: Load) -> None:
        if load.retry_digest is None:
            self.retry_pipelines.add(load.pipeline)
        text = f"refused {shorten_path(load.label)}: {load.message} No rows were loaded."
        if text not in self.failures:
            self.failures.append(text)

    def record_loads(self, loads: list[Load]) -> None:
        """`loads` are of one source."""
        self.has_changes |= bool(loads)
        by_status = defaultdict(list)
        for load in loads:
            by_status[LoadStatus.ACTIVE if load.has_raw_rows else load.status].append(load)
        for load in by_status[LoadStatus.REFUSED]:
            self.record_refusal(load)
        loaded, skipped = by_status[LoadStatus.ACTIVE], by_status[LoadStatus.SKIPPED]
        if len(loaded) > MAX_LISTED_LOADS or any(load.is_sample for load in loaded):
            self._record_loaded(loaded)
        else:
            for load in loaded:
                self._record_loaded([load])
        for load in skipped[:MAX_LISTED_LOADS]:
            self.record_note("skipped", f"{shorten_path(load.label)}: {load.message}")
        if unlisted := skipped[MAX_LISTED_LOADS:]:
            count = format_count(len(unlisted), "more repeat")
            self.record_note("skipped", f"{count} of earlier loads")

    def _record_loaded(self, loads: list[Load]) -> None:
        first, labels = loads[0], {load.label for load in loads}
        origin = (
            shorten_path(first.label) if len(labels) == 1 else format_count(len(labels), "file")
        )
        ids = f"load {first.load_id}"
        if len(loads) > 1:
            ids = f"loads {first.load_id} to {loads[-1].load_id}"
        row_count = sum(load.loaded_row_count for load in loads)
        deleted_count = sum(load.deleted_row_count or 0 for load in loads)
        rows = format_count(row_count - deleted_count, "row")
        if deleted_count:
            rows += f" and {format_count(deleted_count, 'delete')}"
        text = f"{first.source}: {rows} from {origin} as {ids}"
        if first.is_sample:
            text += SAMPLE_LABEL
        if rejected_count := sum(load.rejected_row_count for load in loads):
            text += f", {rejected_count:,} rejected (see raw.rejects)"
        if duplicate_count := sum(load.duplicate_row_count for load in loads):
            text += f", {format_count(duplicate_count, 'duplicate')} left out"
        if erased_count := sum(load.erased_row_count for load in loads):
            text += f", {format_count(erased_count, 'row')} of erased subjects left out"
        self.record_action("loaded", text, sum(load.seconds for load in loads))
        messages = list(dict.fromkeys(load.message for load in loads if load.message))
        for message in messages[:MAX_LISTED_LOADS]:
            self.record_note("", message)
        if unlisted := messages[MAX_LISTED_LOADS:]:
            self.record_note("", f"{format_count(len(unlisted), 'more note')} in raw.loads.")
