"""`mode: replace`. A snapshot, with all of its parts, supersedes the one before."""

from itertools import pairwise
from typing import TYPE_CHECKING, override

from loaders.errors import InvalidInputError
from loaders.load.modes.base import MIN_GUARDED_ROWS, WriteModeHandler
from loaders.load.protocol import Input
from loaders.load.snapshot_names import differ_by_short_number, get_part_family
from loaders.state.load import Load

if TYPE_CHECKING:
    from loaders.load.overlap import Overlap


class ReplaceHandler(WriteModeHandler):
    @override
    def find_identical_load(self, group: list[Load]) -> Load | None:
        active = self.history.fetch_active_loads()
        new, old = (set(map(self.history.get_content_key, loads)) for loads in (group, active))
        return active[0] if new == old else None

    @override
    def _select_superseded(self, group: list[Load], inputs: list[Input]) -> list[Load]:
        for part in group:
            if part.size_bytes == 0 and any(load.loaded_row_count for load in group):
                raise InvalidInputError(f"the part {part.file_name} is empty.")
        if not self.options.again:
            self._check_parts_differ(group)
        if requested := self.fetch_requested_load():
            return [requested]
        active = self.history.fetch_active_loads()
        if self.options.replace:
            return active
        # An empty table is a fact, where an empty file is usually a failed export.
        is_empty_table = not any(
            load.read_row_count or load.size_bytes is not None for load in group
        )
        if not (is_empty_table or any(load.loaded_row_count for load in group)):
            raise InvalidInputError(
                "the input has no rows, and would replace the table with nothing. "
                "If the table is really empty, load it with --replace."
            )
        if len(group) == 1 and not self.options.is_named_snapshot:
            self._check_not_a_part(group[0], active)
        return active

    def _compare_loads(self, new: Load, old_loads: list[Load]) -> list[Overlap]:
        from loaders.load.comparison import RowComparer

        return RowComparer(self.ledger.warehouse, self.source, new).compare_loads(old_loads)

    def _check_parts_differ(self, group: list[Load]) -> None:
        """Two versions of a table, taken for two parts of it, would count each row twice."""
        for previous, part in pairwise(load for load in group if load.loaded_row_count):
            for overlap in self._compare_loads(part, [previous]):
                if 2 * overlap.equal_frequency_count > part.loaded_row_count:
                    raise InvalidInputError(
                        f"{part.file_name} shares {overlap.shared_count:,} of its "
                        f"{part.loaded_row_count:,} rows with {previous.file_name}, so they look like "
                        "two versions of the table and not two parts of it. Load only the latest, "
                        "or load them together with --again."
                    )

    def _check_not_a_part(self, new: Load, active: list[Load]) -> None:
        """One part alone would replace the others."""
        family = get_part_family(new.label)
        for old in (old for old in active if old.label != new.label):
            if (family and family == get_part_family(old.label)) or (
                differ_by_short_number(old.label, new.label)
                and max(old.loaded_row_count, new.loaded_row_count) >= MIN_GUARDED_ROWS
                and not self._compare_loads(new, active)
            ):
                raise InvalidInputError(
                    f"the file may be another part of load {old.load_id} ({old.label}), which it "
                    "would replace. Give all the parts to one `headrace load`, or put them in one "
                    "sub-directory of the inbox. If it is a whole snapshot, load it with --replace."
                )
