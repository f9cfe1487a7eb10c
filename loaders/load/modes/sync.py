"""`mode: sync`. A load holds the rows that changed, and a tombstone for each deleted key."""

from typing import override

from loaders.errors import InvalidInputError, UsageError
from loaders.formatting import format_count
from loaders.load.current_rows import CurrentRows
from loaders.load.modes.base import MIN_GUARDED_ROWS, WriteModeHandler
from loaders.load.protocol import Input
from loaders.state.load import Load


class SyncHandler(WriteModeHandler):
    @override
    def find_identical_load(self, group: list[Load]) -> Load | None:
        """Only bad rows, which each sync reads again, can repeat the latest load."""
        if group[0].loaded_row_count or not group[0].read_row_count:
            return None
        latest = self.history.fetch_active_loads(clauses="order by load_id desc limit 1")[-1:]
        return next((old for old in latest if old.checksum == group[0].checksum), None)

    @override
    def fetch_requested_load(self) -> Load | None:
        if self.options.replace_load_id is not None:
            raise UsageError(f"--replace-load does not apply to {self.source.name}, which syncs.")
        return None

    @override
    def _select_superseded(self, group: list[Load], inputs: list[Input]) -> list[Load]:
        deleted_count = group[0].deleted_row_count or 0
        # Rows that only changed their keys are not removed.
        removed_count = deleted_count - (group[0].loaded_row_count - deleted_count)
        if removed_count >= MIN_GUARDED_ROWS and not self.options.replace:
            rows = CurrentRows(self.ledger, self.source, self.history.erasure_filter)
            current_count = rows.fetch_aggregates("count(*) as row_count")["row_count"]
            if removed_count > self.source.options.max_removed_share * current_count:
                raise InvalidInputError(
                    f"the sync would delete {format_count(deleted_count, 'row')} of the "
                    f"{current_count:,} in {self.source.name}. If they are really gone, run "
                    f"`headrace load {self.source.name} --replace`; the option max_removed_share "
                    "sets this limit."
                )
        return []
