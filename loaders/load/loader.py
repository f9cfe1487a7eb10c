"""The one load path: each input is loaded whole or not at all, and recorded in the ledger."""

import importlib
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import batched, chain, zip_longest
from typing import TYPE_CHECKING

from loaders.config.sources import Source
from loaders.config.write_mode import WriteMode
from loaders.errors import (
    AmbiguousFormatError,
    EmptyInputError,
    HeadraceError,
    InvalidInputError,
    UsageError,
)
from loaders.formatting import format_load_ids
from loaders.load.current_rows import CurrentRows
from loaders.load.history import LoadHistory
from loaders.load.modes.factory import HANDLERS
from loaders.load.opening import open_in_batches, translate_read_errors
from loaders.load.options import LoadOptions
from loaders.load.outcomes import OutcomeRecorder
from loaders.load.protocol import Connector, Input, InputRef
from loaders.state.ledger import Ledger
from loaders.state.load import IS_ACTIVE, Load, LoadStatus

if TYPE_CHECKING:
    from loaders.load.row_index import RowIndex

# A BigQuery query may name 1,000 tables, and a comparison names one for each staged load.
INPUTS_PER_COMMIT = 500

# The input's label, the count of inputs before it and of all inputs, and its rows so far.
type ProgressCallback = Callable[[str, int, int, int], None]


def describe_table_error(ledger: Ledger, source: Source) -> str | None:
    """Return why the source's raw table cannot follow its declaration, if it cannot."""
    cause = ledger.warehouse.table_errors.get(source.raw_table)
    return f"{source.name} in {source.path}: {cause}" if cause else None


class SourceLoader:
    def __init__(
        self, ledger: Ledger, source: Source, options: LoadOptions, on_progress: ProgressCallback
    ) -> None:
        self._ledger, self._source, self._options = ledger, source, options
        self._on_progress = on_progress
        self._done_count = self._total_count = 0
        self._ambiguous_refs: list[InputRef] = []
        # Whether an input was skipped as the same as a load that is no longer active.
        self.has_skipped_inactive = False
        if error := describe_table_error(ledger, source):
            raise HeadraceError(error)

    @cached_property
    def _row_index(self) -> RowIndex:
        from loaders.load.row_index import RowIndex

        return RowIndex(self._ledger.warehouse, self._source)

    def load_from(
        self,
        connectors: Sequence[Connector],
        on_commit: Callable[[list[Load]], None],
        should_stop: Callable[[], bool],
    ) -> None:
        """Pass each batch's outcomes to `on_commit`; for a scan, only those of new inputs."""
        for batches in zip_longest(*(c.list_inputs() for c in connectors), fillvalue=()):
            refs = list({ref.location: ref for ref in chain(*batches)}.values())
            if self._options.replace_load_id and len(refs) > 1 and not self._source.is_snapshot:
                raise UsageError("--replace-load takes one input.")
            loads = self._load_refs(refs)
            on_commit(loads)
            refused = {load.origin for load in loads if load.status is LoadStatus.REFUSED}
            for ref in refs:
                if ref.origin not in refused:
                    ref.connector.acknowledge(ref)
            if should_stop():
                return

    def _load_refs(self, refs: list[InputRef]) -> list[Load]:
        self._ambiguous_refs = []
        loads = self._commit_refs(refs)
        # A later input may have proved the date order of an earlier one. Where the order of
        # loads decides the current rows, loading it out of turn would change them.
        is_newly_proven = any(load.date_order for load in loads)
        if (
            self._ambiguous_refs
            and is_newly_proven
            and not (self._source.key or self._source.is_snapshot)
        ):
            retried = list(dict.fromkeys(self._ambiguous_refs))
            origins = {ref.origin for ref in retried}
            loads = [load for load in loads if load.origin not in origins]
            loads += self._commit_refs(retried)
        return loads

    def _commit_refs(self, refs: list[InputRef]) -> list[Load]:
        self._done_count, self._total_count = 0, len(refs)
        size = max(len(refs), 1) if self._source.is_snapshot else INPUTS_PER_COMMIT
        return [
            load
            for chunk in batched(refs, size, strict=False)
            for load in self._ledger.commit_with_retry(lambda chunk=chunk: self.stage_refs(chunk))
        ]

    def stage_refs(self, refs: Sequence[InputRef]) -> list[Load]:
        """Stage the inputs' rows and ledger changes, for the caller to commit."""
        self._history = LoadHistory(self._ledger, self._source, self._options.is_sample)
        self._handler = HANDLERS[self._source.mode](
            self._ledger, self._source, self._options, self._history, lambda: self._row_index
        )
        self._outcomes = OutcomeRecorder(self._ledger, self._source, self._options, self._history)
        self._handler.fetch_requested_load()
        self._history.prefetch_origins([ref.origin for ref in refs])
        loads = []
        with ThreadPoolExecutor(1) as executor:
            # Polars takes as long to import as a large file does to download or checksum.
            executor.submit(importlib.import_module, "polars")
            for inputs in open_in_batches(
                refs, self._source, self._ledger.warehouse.temp_directory
            ):
                self._history.prefetch_checksums(input_.checksum for input_ in inputs)
                if self._source.is_snapshot:
                    loads += self._stage_snapshot(inputs)
                else:
                    loads += chain.from_iterable(self._stage_group([i]) for i in inputs)
        return loads

    def _stage_snapshot(self, inputs: list[Input]) -> list[Load]:
        parts: dict[object, Input] = {}
        excluded = []
        for input_ in inputs:
            # A renamed earlier snapshot is no part of this one, nor is a second copy of a part.
            load = self._create_load(input_, 0)
            is_renamed = self._find_renamed_load(load) and not (
                self._options.is_named_snapshot or self._history.is_unchanged(load)
            )
            key = self._history.get_content_key(load) if input_.checksum else id(input_)
            if is_renamed or parts.setdefault(key, input_) is not input_:
                excluded.append(load)
        loads = self._stage_group(list(parts.values())) if parts else []
        for load in excluded:
            originals = self._history.find_same_content(load)
            loads += self._outcomes.skip_group([load], originals[-1] if originals else None)
        return loads

    def _stage_group(self, inputs: list[Input]) -> list[Load]:
        ledger = self._ledger
        group = [self._create_load(i, ledger.next_load_id + n) for n, i in enumerate(inputs)]
        failed_load: Load | None = None
        column_note = None
        try:
            # A file's checksum saves parsing it. A table's is known only once it is read.
            if not (original := self._find_original(group, inputs[0])):
                for failed_load, input_ in zip(group, inputs, strict=True):
                    column_note = self._write_input(input_, failed_load)
                failed_load = None
                if not inputs[0].checksum:
                    original = self._find_original(group, inputs[0])
                if inputs[0].is_incremental or group[0].connector_state:
                    original = self._save_state_of_unchanged(group[0], inputs[0], original)
            if original:
                self.has_skipped_inactive |= not original.is_active
                if (
                    len(group) == 1
                    and original.is_active
                    and (inputs[0].is_incremental or column_note)
                ):
                    return self._outcomes.skip_unchanged(group[0], original, column_note)
                return self._outcomes.skip_group(group, original)
            superseded = self._handler.resolve_group(group, inputs)
        except InvalidInputError as error:
            is_ambiguous = isinstance(error, AmbiguousFormatError) and error.option == "date_order"
            if is_ambiguous and not inputs[0].member:
                self._ambiguous_refs.append(inputs[0].ref)
            return self._outcomes.refuse_group(group, failed_load or group[0], error)
        finally:
            self._done_count += 1

        for old in superseded:
            ledger.set_status(old, LoadStatus.SUPERSEDED, group[0].load_id)
        if superseded:
            group[0].add_note(f"Supersedes {format_load_ids(old.load_id for old in superseded)}.")
        if group[0].loaded_row_count or not inputs[0].has_message_ids:
            self._retract_samples(group[0])
        for load in group:
            self._history.add_load(load)
        return group

    def _save_state_of_unchanged(
        self, load: Load, input_: Input, original: Load | None
    ) -> Load | None:
        """An input with nothing new adds no load: its state goes to the last one, which is returned."""
        if load.read_row_count and input_.is_incremental and self._source.mode is WriteMode.APPEND:
            return None  # Equal rows may be new ones, so the overlap check decides.
        if not original and (load.read_row_count or not input_.is_incremental):
            return None
        if not (previous := self._history.fetch_state_load() or original):
            return None
        if load.connector_state and load.connector_state != previous.connector_state:
            previous.connector_state = load.connector_state
            self._ledger.mark_dirty(previous)
        return original or previous

    def _create_load(self, input_: Input, load_id: int) -> Load:
        return Load(
            load_id=load_id,
            snapshot_id=self._ledger.next_load_id,
            source=self._source.name,
            origin=input_.ref.origin,
            member=input_.member,
            signature=input_.ref.signature,
            checksum=input_.checksum,
            size_bytes=input_.size_bytes,
            is_sample=self._options.is_sample,
        )

    def _write_input(self, input_: Input, load: Load) -> str | None:
        """Return a note on the input's columns that has not been shown before."""
        from loaders.load.writer import LoadWriter

        def report_rows(row_count: int) -> None:
            self._on_progress(load.label, self._done_count, self._total_count, row_count)

        started = time.perf_counter()
        writer = LoadWriter(self._ledger, self._history, self._source, load, report_rows)
        try:
            with translate_read_errors():
                if self._source.mode is WriteMode.SYNC and not load.is_sample:
                    current_rows = CurrentRows(
                        self._ledger, self._source, self._history.erasure_filter
                    )
                    input_.prepare_sync(current_rows, self._options.compare_all_rows)
                return writer.write_input(input_)
        except EmptyInputError:
            if not self._source.is_snapshot:  # That mode has its own rule for no rows.
                raise
            return None
        finally:
            load.seconds = time.perf_counter() - started

    def _find_original(self, group: list[Load], input_: Input) -> Load | None:
        """Return the earlier load because of which the group is skipped."""
        if not all(load.checksum for load in group) or self._options.reloads_same_bytes:
            return None
        if identical := self._handler.find_identical_load(group):
            return identical
        # An undo rewinds an incremental input, which must then load the same rows again.
        if (
            self._options.is_scan
            and not input_.is_incremental
            and all(
                self._history.is_unchanged(load) or self._find_renamed_load(load) for load in group
            )
        ):
            return (self._history.find_same_content(group[0]) or group)[-1]
        return None

    def _find_renamed_load(self, new: Load) -> Load | None:
        """A scan of the inbox skips known bytes, unless their own path has returned to them."""
        if not (self._options.is_scan and new.is_in_inbox):
            return None
        loads = self._history.find_same_content(new)
        return loads[-1] if loads and all(old.label != new.label for old in loads) else None

    def _retract_samples(self, load: Load) -> None:
        """A pipeline's first real load retracts its samples."""
        if load.is_sample or not self._ledger.get_pipeline_summary(load.pipeline).has_samples:
            return
        condition = f"{IS_ACTIVE} and is_sample and starts_with(source, '{load.pipeline}.')"
        if samples := [
            sample for sample in self._ledger.fetch_loads(condition) if sample.is_active
        ]:
            for sample in samples:
                self._ledger.set_status(sample, LoadStatus.RETRACTED)
            load.add_note(f"The {load.pipeline} samples are retracted.")
