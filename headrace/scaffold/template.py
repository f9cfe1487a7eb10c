"""The project template: `init` copies it, and a lock file records which version a project has."""

import hashlib
import json
import re
import shutil
import tomllib
from collections.abc import Collection, Iterable
from pathlib import Path

from loaders.errors import HeadraceError, UsageError

PACKAGE_DIRECTORY = Path(__file__).parents[1]
LOCK_FILE = "headrace.lock"
ENGINE_MACROS = "macros/headrace/"
# Raised with each release that changes the template, so that no project is downgraded.
TEMPLATE_VERSION = 2
GITIGNORE_FILES = {
    ".gitignore": ".env\n.user.yml\ntarget/\nlogs/\ndbt_packages/\n",
    "data/.gitignore": "*\n!.gitignore\n",
}

PIPELINE_SOURCES = re.compile(r"models/staging/(?!ledger/)(\w+)/_sources\.yml")

# Relative path to checksum.
type Checksums = dict[str, str]


def list_pipelines(file_names: Iterable[str]) -> list[str]:
    return [match[1] for match in map(PIPELINE_SOURCES.fullmatch, file_names) if match]


def list_template_files(pipelines: Collection[str] | None = None) -> dict[str, Path]:
    """Return the engine's files and those of `pipelines`, which by default are all of them."""
    files = _list_all_files()
    excluded = set() if pipelines is None else set(list_pipelines(files)) - set(pipelines)
    # A pipeline's files are in directories of its name. Those beside its samples describe all.
    return {
        name: path
        for name, path in files.items()
        if excluded.isdisjoint(directories := name.split("/")[:-1])
        and not (excluded and directories == ["samples"])
    }


def _list_all_files() -> dict[str, Path]:
    """Return the wheel's files by relative path, or in a checkout, those that it would hold."""
    root, entries = PACKAGE_DIRECTORY / "template", ["."]
    if not root.is_dir():
        root = PACKAGE_DIRECTORY.parent
        settings = tomllib.loads((root / "pyproject.toml").read_text(encoding="utf-8"))
        entries = settings["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"]
    paths = [path for entry in entries for path in [root / entry, *(root / entry).rglob("*")]]
    return {
        path.relative_to(root).as_posix(): path
        for path in sorted(paths)
        if path.is_file() and "__pycache__" not in path.parts
    }


def compute_text_checksum(path: Path) -> str:
    """Line ends are ignored, since git may convert them."""
    return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()[:16]


def compute_checksums(files: dict[str, Path]) -> Checksums:
    return {name: compute_text_checksum(path) for name, path in files.items()}


def read_lock_file(path: Path) -> Checksums:
    try:
        lock = json.loads(path.read_bytes())
        version, checksums = lock["template_version"], lock["files"]
    except (ValueError, LookupError, TypeError) as error:
        raise HeadraceError(f"{LOCK_FILE} is damaged ({error!r}). Restore it.") from None
    if version > TEMPLATE_VERSION:
        raise HeadraceError("This project was written by a later release. Upgrade Headrace.")
    return checksums


def write_lock_file(root: Path, checksums: Checksums) -> None:
    text = json.dumps({"template_version": TEMPLATE_VERSION, "files": checksums}, indent=2)
    write_atomically(root / LOCK_FILE, f"{text}\n".encode())


def write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    partial.write_bytes(content)
    if path.exists():
        shutil.copymode(path, partial)
    partial.replace(path)


def is_checkout(root: Path) -> bool:
    """A clone of Headrace is the template itself, and git upgrades it."""
    return not (root / LOCK_FILE).exists() and (root / ENGINE_MACROS / "raw_tables.sql").exists()


def check_project_is_current(root: Path) -> None:
    if is_checkout(root):
        return
    recorded = read_lock_file(root / LOCK_FILE) if (root / LOCK_FILE).exists() else {}
    if recorded != compute_checksums(list_template_files(list_pipelines(recorded))):
        raise HeadraceError("This project is from an earlier release. Run `headrace upgrade`.")


def write_project(directory: Path, pipelines: Collection[str] | None) -> None:
    available = list_pipelines(list_template_files())
    for name in set(pipelines or []) - set(available):
        raise UsageError(
            f"There is no built-in pipeline {name}. There are: {', '.join(available)}."
        )
    files = list_template_files(pipelines)
    if existing := [name for name in [*files, LOCK_FILE] if (directory / name).exists()]:
        raise HeadraceError(f"{directory / existing[0]} already exists. Nothing was written.")
    contents = {name: path.read_bytes() for name, path in files.items()}
    for name, text in GITIGNORE_FILES.items():
        if not (directory / name).exists():
            contents[name] = text.encode()
    for name, content in contents.items():
        write_atomically(directory / name, content)
    write_lock_file(directory, compute_checksums(files))
