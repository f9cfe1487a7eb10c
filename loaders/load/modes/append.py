"""`mode: append`. No input row counts twice unless --again asks for it."""

from typing import override

from loaders.config.options import OverlapAction
from loaders.errors import InvalidInputError
from loaders.formatting import format_count, format_load_ids
from loaders.load.findings import Findings, Version
from loaders.load.modes.base import WriteModeHandler
from loaders.load.protocol import Input
from loaders.state.load import Load

# Past this many in one commit, candidates are first narrowed by their row hashes.
MAX_DIRECT_CANDIDATES = 8


class AppendHandler(WriteModeHandler):
    _candidate_count = 0

    @override
    def find_identical_load(self, group: list[Load]) -> Load | None:
        identical = self.history.find_same_content(group[0])
        return next((load for load in identical if load.is_active), None)

    @property
    def _action(self) -> OverlapAction:
        flags = {
            OverlapAction.AGAIN: self.options.again,
            OverlapAction.DEDUPLICATE: self.options.deduplicate,
            OverlapAction.REPLACE: self.options.replace,
        }
        return next((a for a, is_set in flags.items() if is_set), self.source.options.on_overlap)

    @override
    def _select_superseded(self, group: list[Load], inputs: list[Input]) -> list[Load]:
        (new,), (input_,), action = group, inputs, self._action
        if not (replaced := self.fetch_requested_load()):
            replaced = self._find_reloaded(new, input_)
            if replaced and replaced.depends_on:  # The file is loaded as it was before.
                action = OverlapAction.DEDUPLICATE
        superseded = [replaced] if replaced else []
        if action is OverlapAction.AGAIN or input_.has_message_ids:
            return superseded
        if not replaced:
            self._check_not_pruned_original(new)
        candidates = self._fetch_candidates(new) if new.loaded_row_count else []
        candidates = [load for load in candidates if load is not replaced]
        if not (candidates or self.options.replace):
            return superseded

        findings = self._compare_rows(new, candidates)
        if not replaced:
            self._find_versions(findings, input_)
        elif not self.options.deduplicate:
            findings.repeats = findings.exclude_accepted(findings.repeats, [replaced])
        if action is OverlapAction.DEDUPLICATE and not findings.versions:
            self._deduplicate(findings)
        elif action is OverlapAction.REPLACE and not replaced:
            return self._select_corrected(findings)
        elif findings.conflicting_loads:
            raise InvalidInputError(_describe_conflict(findings, replaced))
        return superseded

    def _fetch_candidates(self, new: Load) -> list[Load]:
        """Return the loads to compare. Only --replace can concern any that shares no row."""
        history = self.history
        if self.options.replace:
            return history.fetch_overlap_candidates(new)
        candidates = history.fetch_overlap_candidates(new, limit=MAX_DIRECT_CANDIDATES + 1)
        self._candidate_count += len(candidates)
        if not candidates or self._candidate_count <= MAX_DIRECT_CANDIDATES:
            return candidates
        load_ids = self.get_row_index().find_load_ids(new, history)
        # An edited file may share no row with its earlier version.
        if load_ids is not None and (same_origin_load := history.find_same_origin_load(new)):
            load_ids.add(same_origin_load.load_id)
        return [] if load_ids == set() else history.fetch_overlap_candidates(new, load_ids)

    def _check_not_pruned_original(self, new: Load) -> None:
        """A pruned load has no rows to compare, but its checksum is still known."""
        for old in self.history.find_same_content(new):
            if old.pruned_at and (successor := self.ledger.find_active_successor(old)):
                raise InvalidInputError(
                    f"the input is the same as load {old.load_id}, which was replaced by load "
                    f"{successor.load_id} ({successor.label}). Load it with --replace-load "
                    f"{successor.load_id} to go back to it, or --again to add it anyway."
                )

    def _compare_rows(self, new: Load, candidates: list[Load]) -> Findings:
        from loaders.load.duplicates import DuplicateDetector

        detector = DuplicateDetector(self.ledger.warehouse, self.source, new)
        findings = Findings(new, detector, candidates, self.history.find_same_origin_load(new))
        findings.overlaps = detector.comparer.compare_loads([x for x in candidates if x.is_active])
        findings.repeats = [
            overlap
            for overlap in findings.overlaps
            if findings.only_deletes_rows(overlap) or detector.is_repeat(overlap)
        ]
        return findings

    def _find_versions(self, findings: Findings, input_: Input) -> None:
        repeated = {overlap.old for overlap in findings.repeats}
        loads = [old for old in findings.candidates if old.is_active and old not in repeated]
        # A file under another name is compared loosely only if the user calls it a correction.
        if repeated or not self.options.replace:
            loads = [old for old in loads if old is findings.same_origin_load]
        shorter_version = self._find_shorter_version(findings.new, input_) if loads else None
        for old in loads:
            if old is shorter_version:
                findings.versions[old] = Version("is a longer version of", True)
            elif overlap := findings.detector.find_edit(old):
                relation = "has other values in the same rows as"
                findings.versions[old] = Version(relation, findings.is_corrected(overlap))
        if not findings.conflicting_loads:
            self._find_replaced_originals(findings)

    def _find_replaced_originals(self, findings: Findings) -> None:
        overlaps = findings.detector.comparer.compare_loads(findings.superseded_candidates)
        for overlap in filter(findings.detector.is_repeat, overlaps):
            old = overlap.old
            if successor := self.ledger.find_active_successor(old):
                rows = format_count(overlap.shared_count, "row")
                extents = {
                    (x.loaded_row_count, x.first_date, x.last_date) for x in (old, successor)
                }
                findings.versions[successor] = Version(
                    f"shares {rows} with load {old.load_id}, which was replaced by",
                    is_correction=overlap.is_correction and len(extents) == 1,
                )

    def _deduplicate(self, findings: Findings) -> None:
        is_explicit = self.options.deduplicate
        for overlap in findings.repeats:
            if overlap.has_changed_rows and not is_explicit:
                raise InvalidInputError(
                    f"the input repeats {format_count(overlap.shared_count, 'row')} of load "
                    f"{overlap.old.load_id} ({overlap.old.label}), but changes or lacks others among "
                    "them. Load it with --replace if it corrects that load, or with --deduplicate "
                    "to add its changed rows beside the old ones."
                )
        if overlaps := findings.select_duplicate_overlaps(is_explicit):
            findings.detector.check_no_corrected_rows(overlaps, findings.superseded_candidates)
            findings.detector.remove_duplicates(overlaps)

    def _select_corrected(self, findings: Findings) -> list[Load]:
        if (corrected := findings.find_corrected_loads()) is None:
            raise InvalidInputError(_describe_conflict(findings, None))
        active = (load for load in findings.candidates if load.is_active)
        example = findings.same_origin_load or next(active, None)
        if self.options.replace and example and not corrected:
            raise InvalidInputError(
                "the input repeats no earlier load, so --replace cannot tell which one it "
                f"corrects. Name the load, as in --replace-load {example.load_id} "
                f"({example.label}), or leave out --replace to add it as new rows."
            )
        return corrected


def _describe_conflict(findings: Findings, replaced: Load | None) -> str:
    choices = []
    if findings.versions:
        old, (relation, _) = next(iter(findings.versions.items()))
    else:
        largest = max(findings.repeats, key=lambda overlap: overlap.shared_count)
        old, row_count = largest.old, findings.new.loaded_row_count
        relation = f"shares {largest.shared_count:,} of its {row_count:,} rows with"
        choices.append("--deduplicate to add only the rows that are new")
    rows = format_count(old.loaded_row_count, "row")
    text = f"the input {relation} load {old.load_id} ({old.label}, {rows})"
    if other_ids := {load.load_id for load in findings.conflicting_loads} - {old.load_id}:
        text += f", and also overlaps {format_load_ids(other_ids)}"
    if replaced:
        return (
            f"{text}, besides superseding load {replaced.load_id}. Load it with --replace-load "
            f"{replaced.load_id} and either --deduplicate, to add only its new rows, or --again."
        )
    if corrected := findings.find_corrected_loads():
        choices.append(f"--replace to supersede {format_load_ids(x.load_id for x in corrected)}")
    else:
        text += ". --replace would remove rows that the input does not correct"
        choices.append(f"--replace-load {old.load_id} to supersede all of load {old.load_id}")
    return f"{text}. Load it with {', '.join(choices)}, or --again to add it anyway."
