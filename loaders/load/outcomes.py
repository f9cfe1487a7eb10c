"""Records the inputs that are not loaded, as skips or refusals, and returns those to report."""

from loaders.config.sources import Source
from loaders.errors import InputChangedError, InvalidInputError, SourceUnavailableError
from loaders.load.history import LoadHistory
from loaders.load.options import LoadOptions
from loaders.state.ledger import Ledger
from loaders.state.load import Load, LoadStatus


class OutcomeRecorder:
    def __init__(
        self, ledger: Ledger, source: Source, options: LoadOptions, history: LoadHistory
    ) -> None:
        self._ledger, self._source, self._options, self._history = ledger, source, options, history

    def _discard_load(self, load: Load, status: LoadStatus, message: str) -> Load:
        """Unstage the load's rows, and return its ledger row, which keeps only its identity."""
        for table in (self._source.raw_table, "rejects"):
            self._ledger.warehouse.unstage_load(table, load.load_id)
        kept = ("load_id", "snapshot_id", "source", "origin", "member", "signature", "checksum")
        kept += ("size_bytes", "is_sample", "seconds")
        return Load(**{name: getattr(load, name) for name in kept}, status=status, message=message)

    def skip_group(self, group: list[Load], original: Load | None) -> list[Load]:
        """A skip is recorded only if it saves the next scan a read, or closes a refusal."""
        reason = "the input is a copy of another part."
        if original and original not in group:
            reason = f"the input is the same as load {original.load_id} ({original.label})"
            if not original.is_active:
                reason += f", which is {original.status}. `headrace load` loads it again"
            reason += "."
        reported = []
        for load in [self._discard_load(load, LoadStatus.SKIPPED, reason) for load in group]:
            last = self._history.get_last_attempt(load)
            was_refused = bool(last and last.status is LoadStatus.REFUSED)
            is_known = bool(last and not was_refused and last.checksum == load.checksum)
            if last and is_known and last.signature != load.signature:
                last.signature = load.signature
                self._ledger.mark_dirty(last)
            elif not is_known and (load.is_in_inbox or was_refused):
                load.load_id = self._ledger.next_load_id
                # So that a renamed part is still reloaded with the rest of its snapshot.
                load.snapshot_id = original.snapshot_id if original and original not in group else 0
                self._history.add_load(load)
            if not (self._options.is_scan and is_known):
                reported.append(load)
        return reported

    def refuse_group(
        self, group: list[Load], failed_load: Load, error: InvalidInputError
    ) -> list[Load]:
        sibling_reason = f"the file is one snapshot with {failed_load.label}, which was refused."
        reason = self._history.erasure_filter.redact_text(str(error))
        refusals = [
            self._discard_load(
                load, LoadStatus.REFUSED, reason if load is failed_load else sibling_reason
            )
            for load in group
        ]
        if isinstance(error, InputChangedError) and self._options.is_scan:
            return []
        is_transient = isinstance(error, SourceUnavailableError)
        # Refusing the same bytes again adds no row, and so raises no new alert.
        repeated = [
            last
            for load in refusals
            if (last := self._history.get_last_attempt(load))
            and (last.status, last.checksum) == (LoadStatus.REFUSED, load.checksum)
        ]
        is_repeated = len(repeated) == len(refusals)
        recorded = repeated if is_repeated else refusals
        for record, load in zip(recorded, refusals, strict=True):
            record.message, record.signature = load.message, load.signature
            record.retry_digest = None if is_transient else self._history.retry_digest
            (self._ledger.mark_dirty if is_repeated else self._history.add_load)(record)
        return recorded

    def skip_unchanged(self, load: Load, original: Load, column_note: str | None) -> list[Load]:
        """A scan reports such an input only for a note on its columns, which `original` keeps."""
        reported = self.skip_group([load], original)
        message = " ".join(filter(None, ["no row has changed.", column_note]))
        if column_note:
            original.add_note(column_note)
            self._ledger.mark_dirty(original)
        skipped = reported[0] if reported else self._discard_load(load, LoadStatus.SKIPPED, message)
        skipped.message = message
        return [skipped] if column_note or not self._options.is_scan else []
