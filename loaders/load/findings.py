"""How an appended load relates to the earlier ones, and which of those each choice acts on."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from loaders.load.overlap import Overlap
from loaders.state.load import Load

if TYPE_CHECKING:
    from loaders.load.duplicates import DuplicateDetector


class Version(NamedTuple):
    """How a new load is another version of an active one, although their rows differ."""

    # Completes "the input ... load 1".
    relation: str
    is_correction: bool


@dataclass
class Findings:
    new: Load
    detector: DuplicateDetector
    # The active and superseded loads that its dates allow it to overlap.
    candidates: list[Load]
    same_origin_load: Load | None
    # With every active load that shares a row, and with those that it evidently repeats.
    overlaps: list[Overlap] = field(default_factory=list)
    repeats: list[Overlap] = field(default_factory=list)
    versions: dict[Load, Version] = field(default_factory=dict)

    @property
    def conflicting_loads(self) -> list[Load]:
        return [*(overlap.old for overlap in self.repeats), *self.versions]

    @property
    def superseded_candidates(self) -> list[Load]:
        return [load for load in self.candidates if not load.is_active]

    def only_deletes_rows(self, overlap: Overlap) -> bool:
        is_subset = overlap.shared_count == self.new.loaded_row_count
        return is_subset and overlap.old is self.same_origin_load

    def is_corrected(self, overlap: Overlap) -> bool:
        return overlap.is_correction or self.only_deletes_rows(overlap)

    def exclude_accepted(self, repeats: list[Overlap], replaced: list[Load]) -> list[Overlap]:
        """Drop the overlaps that the replaced loads had too, as the user has accepted those."""
        if not (repeats and replaced):
            return repeats
        find_shared_rows = self.detector.comparer.find_shared_rows
        replaced_rows = find_shared_rows(replaced).implode()

        def is_accepted(overlap: Overlap) -> bool:
            accepted_count = int(find_shared_rows([overlap.old]).is_in(replaced_rows).sum())
            return 2 * accepted_count >= overlap.shared_count

        return [overlap for overlap in repeats if not is_accepted(overlap)]

    def find_corrected_loads(self) -> list[Load] | None:
        """Return the loads that the new one corrects, or None if that cannot be told."""
        versions = [old for old in self.versions if old is self.same_origin_load] or [
            *self.versions
        ]
        if versions[1:] or not all(self.versions[old].is_correction for old in versions):
            return None
        # Of copies that were appended on purpose, a correction replaces the last.
        repeats = list({x.old.checksum or x.old.load_id: x for x in self.repeats}.values())
        corrected = [overlap.old for overlap in repeats if self.is_corrected(overlap)]
        if self.exclude_accepted([x for x in repeats if x.old not in corrected], corrected):
            return None
        claimed_count = sum(overlap.shared_count for overlap in repeats if overlap.old in corrected)
        find_shared_rows = self.detector.comparer.find_shared_rows
        if corrected[1:] and claimed_count > find_shared_rows(corrected).len():
            # Several loads hold the same rows, and only the name says which one is corrected.
            corrected = [old for old in corrected if old is self.same_origin_load] or [
                old for old in corrected if old.file_name == self.new.file_name
            ]
            if len(corrected) != 1:
                return None
        return [*corrected, *versions]

    def select_duplicate_overlaps(self, is_explicit: bool) -> list[Overlap]:
        """Return the overlaps whose rows are duplicates, and not equal by chance.

        `is_explicit` means that the user asked to deduplicate this very input.
        """
        if not (repeated := {overlap.old for overlap in self.repeats}):
            return self.overlaps if is_explicit else []
        related_ids = {id_ for load in repeated for id_ in (load.load_id, *load.dependency_ids)}
        is_ordered = any(overlap.run for overlap in self.repeats)
        has_chance_matches = not all(x.is_block or x.old in repeated for x in self.overlaps)

        def is_in_window(overlap: Overlap) -> bool:
            """A window can cover too few rows of a load for those alone to be evidence."""
            old, is_adjacent = overlap.old, overlap.adjoins(self.repeats)
            if overlap.shared_count == old.loaded_row_count:
                return is_adjacent or not has_chance_matches
            if (
                overlap.is_block
                and is_adjacent
                and (overlap.shared_count > 1 or not has_chance_matches)
            ):
                return True
            is_related = bool(related_ids & {old.load_id, *old.dependency_ids})
            if is_related and overlap.complete_runs:
                return True
            # With no order to go by, equal rows are duplicates unless rows repeat anyway.
            return (is_related or is_explicit) and not (is_ordered or overlap.has_repeats)

        return [x for x in self.overlaps if x.old in repeated or is_in_window(x)]
