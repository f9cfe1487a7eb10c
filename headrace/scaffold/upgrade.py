"""`headrace upgrade`: brings a project up to the installed template, and overwrites no edit.

Each step can be repeated, and the new lock file is written last, so a killed upgrade resumes.
"""

import difflib
import re
from collections.abc import Iterator, Sequence
from enum import StrEnum
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from headrace.dbt.fingerprint import list_code_files
from headrace.scaffold import template
from headrace.scaffold.template import Checksums, compute_text_checksum

# The first release wrote no lock file. This is the one that it would have written.
FIRST_RELEASE_LOCK = Path(__file__).with_name("template_1.lock")
MOVED_FILES = {
    **{
        f"macros/{name}.sql": f"macros/headrace/{name}.sql"
        for name in (
            *("dialects/keys", "dialects/partitions", "dialects/text", "dialects/time"),
            *("incremental/checkpoints", "incremental/literals", "incremental/loads"),
            "testing/scope",
        )
    },
    "macros/hooks.sql": "macros/headrace/freshness.sql",
    "macros/incremental/stale_clicks.sql": "macros/clicks/stale_clicks.sql",
    "samples/publish_clicks.py": "samples/clicks/publish.py",
    "tests/generic/holds.sql": "tests/generic/expression_is_true.sql",
}
# Applied to the user's own SQL and YAML, which would otherwise call macros that are gone.
RENAMES = [
    (r"(?<!macro )\bcreate_raw_tables(?=\s*\(\s*\))", "start_invocation"),
    (r"(?<=\{\{ )(?:say_how_to_load|log_empty_warehouse_hint)(?=\s*\()", "end_invocation"),
    (r"\bkey_suspects\b|(?<=__)key_suspects\b", "select_duplicate_candidates"),
    (r"(?<=- )holds(?=:\s*(?:\n|\{))|(?<=\{)holds(?=: *\{)|(?<=% test )holds(?=\()", "expression_is_true"),
]  # fmt: skip


class Action(StrEnum):
    ADDED = "added"
    UPDATED = "updated"
    MOVED = "moved"
    REMOVED = "removed"
    RENAMED = "renamed"
    KEPT = "kept"


class FileChange(NamedTuple):
    action: Action
    description: str
    diff_lines: Sequence[str] = ()


def upgrade_project(root: Path) -> list[FileChange]:
    if template.is_checkout(root):
        return []
    lock_file = root / template.LOCK_FILE
    recorded = template.read_lock_file(lock_file if lock_file.exists() else FIRST_RELEASE_LOCK)
    template.write_lock_file(root, recorded)
    moves = _find_moves(recorded)
    changes = list(_move_files(root, moves))
    baseline = {moves.get(name, name): checksum for name, checksum in recorded.items()}
    pipelines = [
        name
        for name in template.list_pipelines(recorded)
        if any(root.glob(f"models/*/{name}/*.sql"))
    ]
    files = template.list_template_files(pipelines)
    checksums = template.compute_checksums(files)
    outdated = [name for name in files if baseline.get(name) != checksums[name]]
    released = template.list_template_files()
    changes += _remove_obsolete_files(
        root, {n: c for n, c in baseline.items() if n not in released}
    )
    edited = []
    for name in outdated:
        path = root / name
        if not path.exists():
            if _should_add_file(root, name, baseline):
                template.write_atomically(path, files[name].read_bytes())
                changes.append(FileChange(Action.ADDED, name))
        elif (checksum := compute_text_checksum(path)) == baseline.get(name):
            template.write_atomically(path, files[name].read_bytes())
            changes.append(FileChange(Action.UPDATED, name))
        elif checksum != checksums[name]:
            edited.append(name)
    if outdated:
        changes += _rename_macros(root)
    for name in edited:
        diff_lines = _diff_files(name, root / name, files[name])
        changes.append(FileChange(Action.KEPT, f"{name}, which you edited", diff_lines))
    template.write_lock_file(root, checksums)
    return changes


def _find_moves(recorded: Checksums) -> dict[str, str]:
    """A file that keeps its name and moves one directory down need not be listed."""
    released = template.list_template_files()
    paths = (PurePosixPath(name) for name in released if name not in recorded)
    moves = {
        str(path.parent.parent / path.name): str(path) for path in paths if path.stem[0] != "_"
    }
    return {
        old: new
        for old, new in (moves | MOVED_FILES).items()
        if old in recorded and old not in released
    }


def _move_files(root: Path, moves: dict[str, str]) -> Iterator[FileChange]:
    """An edited file moves too, since dbt allows only one resource of a name."""
    for old_name, new_name in moves.items():
        old, new = root / old_name, root / new_name
        if old.exists() and not new.exists():
            new.parent.mkdir(parents=True, exist_ok=True)
            old.rename(new)
            if not any(old.parent.iterdir()):
                old.parent.rmdir()
            yield FileChange(Action.MOVED, f"{old_name} to {new_name}")


def _should_add_file(root: Path, name: str, baseline: Checksums) -> bool:
    """What the user deleted stays deleted, and a deleted directory gets no new file."""
    if name.startswith(template.ENGINE_MACROS):
        return True
    directory = PurePosixPath(name).parent
    # An edited file that was split still describes the same resources, and dbt allows that once.
    unsplit_name = str(directory.parent / PurePosixPath(name).name)
    if unsplit_name in baseline and (root / unsplit_name).exists():
        return False
    siblings = [other for other in baseline if PurePosixPath(other).parent == directory]
    return name not in baseline and (not siblings or any((root / s).exists() for s in siblings))


def _remove_obsolete_files(root: Path, obsolete: Checksums) -> Iterator[FileChange]:
    for name, checksum in obsolete.items():
        if not (path := root / name).exists():
            continue
        if compute_text_checksum(path) == checksum:
            path.unlink()
            yield FileChange(Action.REMOVED, name)
        else:
            yield FileChange(
                Action.KEPT, f"{name}, which you edited and this release does not have"
            )


def _rename_macros(root: Path) -> Iterator[FileChange]:
    for path in list_code_files(root):
        name = path.relative_to(root).as_posix()
        if path.suffix not in {".sql", ".yml", ".yaml"} or name.startswith("dbt_packages/"):
            continue
        content, new_names = path.read_bytes(), []
        for pattern, new_name in RENAMES:
            content, count = re.subn(pattern.encode(), new_name.encode(), content)
            new_names += [new_name] if count else []
        if new_names:
            template.write_atomically(path, content)
            yield FileChange(Action.RENAMED, f"a macro in {name}, to {', '.join(new_names)}")


def _diff_files(name: str, own: Path, released: Path) -> list[str]:
    old, new = (p.read_text("utf-8", errors="replace").splitlines() for p in (own, released))
    labels = f"{name} (yours)", f"{name} (this release)"
    return list(difflib.unified_diff(old, new, *labels, lineterm=""))
