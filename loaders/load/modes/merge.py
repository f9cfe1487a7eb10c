"""`mode: merge`. Every load stays active, and `standing_rows` takes each key's latest row."""

from typing import override

from loaders.load.modes.base import WriteModeHandler
from loaders.load.protocol import Input
from loaders.state.load import Load


class MergeHandler(WriteModeHandler):
    @override
    def find_identical_load(self, group: list[Load]) -> Load | None:
        identical = self.history.find_same_content(group[0])
        if not any(old.is_active for old in identical):
            return None
        latest = self.history.fetch_active_loads(clauses="order by load_id desc limit 1")[-1]
        return latest if latest in identical else None

    @override
    def _select_superseded(self, group: list[Load], inputs: list[Input]) -> list[Load]:
        old = self.fetch_requested_load() or self._find_reloaded(group[0], inputs[0])
        return [old] if old else []
