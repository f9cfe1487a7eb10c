"""Finds what is new in a source's inbox, from names and signatures alone."""

from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from loaders.config.sources import Source
from loaders.connectors.listing import FileInfo, list_directory, replace_origin_prefix
from loaders.load.history import compute_retry_digest
from loaders.load.snapshot_names import get_part_family
from loaders.state.ledger import Ledger
from loaders.state.load import INBOX_PREFIX, Load, LoadStatus


class FileGroup(NamedTuple):
    """Files to load together. For a snapshot source, they are one snapshot."""

    files: list[FileInfo]
    is_named_snapshot: bool = False


class FileState(NamedTuple):
    """What the ledger knows of one file."""

    origin: str
    signature: str | None
    checksum: str | None
    status: str
    snapshot_id: int


def get_source_directory(parent: str, source: Source) -> str:
    return f"{parent.rstrip('/')}/{source.pipeline}/{source.table}"


def list_inbox(inbox: str, source: Source) -> list[FileInfo]:
    """Return the oldest first, since in a merge the later file wins."""
    files = list_directory(get_source_directory(inbox, source))
    files = [replace_origin_prefix(file, inbox, INBOX_PREFIX) for file in files]
    return sorted(files, key=lambda file: file.modified_at)


def get_inbox_refusals(ledger: Ledger, source: Source) -> list[Load]:
    return [x for x in ledger.open_refusals if x.source == source.name and x.is_in_inbox]


def find_new_groups(ledger: Ledger, source: Source, files: list[FileInfo]) -> list[FileGroup]:
    """Return what to load, in order. Also close the refusals of files that have been removed."""
    refusals = get_inbox_refusals(ledger, source)
    removed = {load.origin for load in refusals} - {file.origin for file in files}
    states = _fetch_file_states(ledger, source, {file.origin for file in files} | removed)
    retry_digest = compute_retry_digest(ledger, source) if refusals else None
    retried = {load.origin for load in refusals if load.retry_digest != retry_digest}
    new = {
        file.origin
        for file in files
        if file.origin in retried or all(x.signature != file.signature for x in states[file.origin])
    }
    if removed:
        ledger.commit_with_retry(lambda: _close_refusals(ledger, source, removed))
    if source.is_snapshot:
        last_states = {origin: history[-1] for origin, history in states.items() if history}
        return _group_snapshots(files, new | removed, last_states)
    return [FileGroup([file for file in files if file.origin in new])] if new else []


def _fetch_file_states(
    ledger: Ledger, source: Source, origins: set[str]
) -> dict[str, list[FileState]]:
    states = defaultdict(list)
    if origins and source.name in ledger.source_summaries:
        warehouse = ledger.warehouse
        query = (
            f"select load_id, {', '.join(FileState._fields)} "
            f"from {warehouse.qualify_raw_table(Load.table)} where source = '{source.name}'"
        )
        for row in warehouse.fetch_matching_rows(query, "origin", origins, "order by load_id"):
            states[row["origin"]].append(FileState(*(row[name] for name in FileState._fields)))
    return states


def _get_snapshot_name(origin: str) -> str | None:
    """Return the sub-directory or the family of numbered parts that the file belongs to."""
    relative_path = origin.split("/", 3)[3]
    directory, is_nested, _ = relative_path.partition("/")
    # Directories named key=value are partitions of one table.
    if is_nested and "=" not in directory:
        return f"{directory}/"
    return None if is_nested else get_part_family(relative_path)


def _group_snapshots(
    files: list[FileInfo], changed: set[str], states: dict[str, FileState]
) -> list[FileGroup]:
    """Loading one part of a snapshot alone would drop the others, so each brings them along."""
    changed_names = set(map(_get_snapshot_name, changed))
    changed_states = [states[o] for o in changed & states.keys() if not _get_snapshot_name(o)]
    snapshot_ids = {state.snapshot_id for state in changed_states}
    replaced_checksums = {state.checksum for state in changed_states}
    siblings = {
        origin
        for origin, state in states.items()
        if state.snapshot_id in snapshot_ids
        and (
            state.status in {LoadStatus.ACTIVE, LoadStatus.REFUSED}
            or (state.status == LoadStatus.SKIPPED and state.checksum not in replaced_checksums)
        )
    }
    groups: dict[str | None, list[FileInfo]] = {}
    for file in files:
        name = _get_snapshot_name(file.origin)
        if name in changed_names and (name or file.origin in changed or file.origin in siblings):
            # Re-inserted, so that snapshots are in the order of their newest files.
            groups[name] = [*groups.pop(name, []), file]
    return [FileGroup(group, name is not None) for name, group in groups.items()]


def _close_refusals(ledger: Ledger, source: Source, origins: set[str]) -> None:
    for origin in sorted(origins):
        ledger.add_load(
            Load(
                load_id=ledger.next_load_id,
                source=source.name,
                origin=origin,
                status=LoadStatus.SKIPPED,
                message="the file was removed from the inbox.",
            )
        )


def find_files_being_written(files: list[FileInfo]) -> set[FileInfo]:
    """Return the local files that a process has open for writing, as far as this user may see."""
    local_files = {str(Path(file.location).resolve()): file for file in files if file.is_local}
    if not local_files:
        return set()
    import psutil

    open_paths = set()
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            open_paths |= {f.path for f in process.open_files() if getattr(f, "mode", "w") != "r"}
    return {local_files[path] for path in open_paths & local_files.keys()}
