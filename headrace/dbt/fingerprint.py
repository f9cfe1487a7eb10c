"""Detects edits to a project's code without starting dbt."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import yaml

from headrace.project import Project
from loaders.config.environment import get_variable
from loaders.digest import compute_checksum, compute_digest

RESOURCE_KINDS = ("model", "macro", "seed", "test", "snapshot")
CODE_SUFFIXES = (".sql", ".py", ".yml", ".yaml", ".csv", ".md", ".jinja", ".jinja2", ".j2")


def _read_settings(root: Path) -> dict:
    """dbt reports a file that cannot be read."""
    with suppress(OSError, yaml.YAMLError, TypeError, ValueError):
        return dict(yaml.load((root / "dbt_project.yml").read_bytes(), yaml.CSafeLoader))
    return {}


def _list_package_roots(root: Path) -> list[Path]:
    """The project itself is first. An installed package may be a symbolic link."""
    directory = root / str(_read_settings(root).get("packages-install-path", "dbt_packages"))
    return [root, *sorted(directory.glob("*/"))]


def list_settings_files(root: Path) -> list[Path]:
    packages = _list_package_roots(root)
    paths = (package / name for package in packages for name in ("dbt_project.yml", "vars.yml"))
    return list(filter(Path.exists, paths))


def list_code_directories(root: Path) -> Iterator[Path]:
    for package in _list_package_roots(root):
        settings = _read_settings(package)
        for kind in RESOURCE_KINDS:
            yield from (package / name for name in settings.get(f"{kind}-paths") or [f"{kind}s"])


def list_code_files(root: Path) -> Iterator[Path]:
    yield from (*list_settings_files(root), root / "profiles.yml")
    for directory in list_code_directories(root):
        for parent, subdirectories, names in directory.walk():
            subdirectories.sort()
            code_names = (n for n in sorted(names) if n.endswith(CODE_SUFFIXES) and n[0] != ".")
            yield from (parent / name for name in code_names)


def compute_fingerprint(project: Project, variable_names: Iterable[str] = ()) -> str:
    # With this package's own code, so that another release does not reuse a cached graph.
    paths = [*list_code_files(project.root), *sorted(Path(__file__).parent.glob("*.py"))]
    return compute_digest(
        [(str(path), compute_checksum(path)) for path in paths],
        [project.target.settings.get(name) for name in ("path", "project", "dataset")],
        [get_variable(name) for name in variable_names],
    )
