"""The rules that every write mode shares."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING

from loaders.config.sources import Source
from loaders.errors import InvalidInputError, UsageError
from loaders.formatting import format_count
from loaders.load.history import LoadHistory
from loaders.load.options import LoadOptions
from loaders.load.protocol import Input
from loaders.state.ledger import Ledger
from loaders.state.load import Load

if TYPE_CHECKING:
    from loaders.load.row_index import RowIndex

# A load may always remove fewer rows than this.
MIN_GUARDED_ROWS = 100


class WriteModeHandler(ABC):
    """A group is the loads that succeed or fail together: one, or the parts of a snapshot."""

    def __init__(
        self,
        ledger: Ledger,
        source: Source,
        options: LoadOptions,
        history: LoadHistory,
        get_row_index: Callable[[], RowIndex],
    ) -> None:
        self.ledger, self.source, self.options, self.history = ledger, source, options, history
        self.get_row_index = get_row_index

    @abstractmethod
    def find_identical_load(self, group: list[Load]) -> Load | None:
        """Return the active load that makes loading the same bytes again pointless."""

    @abstractmethod
    def _select_superseded(self, group: list[Load], inputs: list[Input]) -> list[Load]: ...

    def resolve_group(self, group: list[Load], inputs: list[Input]) -> list[Load]:
        """Return the loads that the staged group supersedes, or raise InvalidInputError."""
        superseded = self._select_superseded(group, inputs)
        self._check_removed_rows(group, superseded)
        self._check_currencies(group, superseded)
        return superseded

    def fetch_requested_load(self) -> Load | None:
        """Return the load that --replace-load names."""
        if self.options.replace_load_id is None:
            return None
        load = self.ledger.fetch_load(self.options.replace_load_id)
        if load.source != self.source.name or not load.is_active or load.is_sample:
            raise UsageError(
                f"--replace-load needs an active load of {self.source.name}, and load "
                f"{load.load_id} is {'a sample' if load.is_sample else load.status} in {load.source}."
            )
        return load

    def _find_shorter_version(self, new: Load, input_: Input) -> Load | None:
        old = self.history.find_same_origin_load(new)
        if (
            old
            and old.loaded_row_count
            and input_.starts_with(old.size_bytes or 0, old.checksum or "")
        ):
            return old
        return None

    def _find_reloaded(self, new: Load, input_: Input) -> Load | None:
        """Return the load that is this same file, if the options ask to supersede that."""
        if self.options.replace_grown_files and (old := self._find_shorter_version(new, input_)):
            return old
        identical = [old for old in self.history.find_same_content(new) if old.is_active]
        return identical[-1] if identical and self.options.replace else None

    def _check_removed_rows(self, group: list[Load], superseded: list[Load]) -> None:
        new_count = sum(load.loaded_row_count for load in group)
        removed_count = sum(load.loaded_row_count for load in superseded) - new_count
        if removed_count < MIN_GUARDED_ROWS or self.options.replace or self.options.replace_load_id:
            return
        current_count = sum(load.loaded_row_count for load in self.history.fetch_active_loads())
        if removed_count > self.source.options.max_removed_share * current_count:
            raise InvalidInputError(
                f"the input has {format_count(new_count, 'row')}, and would remove "
                f"{removed_count:,} of the {current_count:,} in {self.source.name}. If it is "
                "complete, load it with --replace; the option max_removed_share sets this limit."
            )

    def _check_currencies(self, group: list[Load], superseded: list[Load]) -> None:
        if not any(load.currencies for load in group):
            return
        # Enough loads of each combination that one is not superseded.
        limit = len(superseded) + 1
        clause = f"qualify row_number() over (partition by currencies order by load_id) <= {limit}"
        active = self.history.fetch_active_loads("currencies is not null", clause)
        first_loads: dict[str, Load] = {}
        for load in [*(load for load in active if load not in superseded), *group]:
            for name, currency in load.currencies.items():
                first = first_loads.setdefault(name, load)
                if load in group and first.currencies[name] != currency:
                    raise InvalidInputError(
                        f"{name} is in {currency} in {load.file_name}, but in "
                        f"{first.currencies[name]} in load {first.load_id} ({first.label}). "
                        "Convert it to one currency, or load it into a source of its own."
                    )
