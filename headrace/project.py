"""A project's directories, and exclusive access to its warehouse."""

import shutil
from collections.abc import Callable, Generator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import filelock

from loaders.config.environment import get_variable, load_env_file, set_variable
from loaders.config.sources import Source
from loaders.config.targets import Dialect, Target, read_target
from loaders.errors import UsageError
from loaders.state.lease import Lease
from loaders.state.ledger import Ledger
from loaders.state.migrations import has_ledger, is_ledger_current, prepare_warehouse
from loaders.urls import get_scheme, is_bucket
from loaders.warehouses.factory import open_warehouse

# The pipeline of the models, seeds and tests that no source of Headrace feeds.
STANDALONE_PIPELINE = "standalone"


@dataclass(frozen=True)
class Project:
    root: Path
    data_directory: Path
    target: Target
    print_warning: Callable[[str], None]

    @property
    def inbox(self) -> str:
        default = str(self.data_directory / "inbox")
        return self.resolve_location(get_variable("HEADRACE_INBOX", default))

    @property
    def outbox(self) -> str:
        default = str(self.data_directory / "outbox")
        return self.resolve_location(get_variable("HEADRACE_OUTBOX", default))

    def separate_by_target(self, directory: str) -> str:
        """Any other target writes below the delivery target's directory, and so overwrites nothing."""
        return directory if self.target.is_delivery_target else f"{directory}/{self.target.name}"

    @property
    def report_directory(self) -> Path:
        return Path(self.separate_by_target(str(self.data_directory / "report")))

    @property
    def cache_directory(self) -> Path:
        """Holds no state, so it can be deleted."""
        return self.data_directory / ".cache" / self.target.name

    @property
    def temp_directory(self) -> Path:
        return self.data_directory / ".scratch"

    def reload(self) -> Self:
        return replace(self, target=read_target(self.root, self.target.name))

    def resolve_location(self, location: str) -> str:
        if is_bucket(location):
            return location.rstrip("/")
        if get_scheme(location):
            raise UsageError("A directory must be a path, or an s3://, gs:// or az:// URL.")
        return str(self.root / Path(location).expanduser())

    def get_source(self, name: str) -> Source:
        if name not in (sources := self.target.sources):
            raise UsageError(f"There is no source {name}. There are: {', '.join(sources)}.")
        return sources[name]

    def get_sources(self, *pipelines: str) -> list[Source]:
        sources = self.target.sources.values()
        return [source for name in pipelines for source in sources if source.pipeline == name]

    def select_pipelines(self, requested: list[str] | None = None) -> list[str]:
        """Return the requested pipelines, or all of them."""
        names = [source.pipeline for source in self.target.sources.values()]
        names = list(dict.fromkeys([*names, STANDALONE_PIPELINE]))
        for name in set(requested or []) - set(names):
            raise UsageError(f"There is no pipeline {name}. There are: {', '.join(names)}.")
        return list(dict.fromkeys(requested or names))

    @contextmanager
    def acquire_lock(self) -> Generator[None]:
        """Commands run one at a time, so any existing temporary file is from a killed one."""
        self.data_directory.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self.data_directory / ".lock")
        try:
            lock.acquire(timeout=1)
        except filelock.Timeout:
            self.print_warning("Waiting for another headrace command to finish.")
            lock.acquire()
        try:
            shutil.rmtree(self.temp_directory, ignore_errors=True)
            self.temp_directory.mkdir(mode=0o700)
            yield
        finally:
            shutil.rmtree(self.temp_directory, ignore_errors=True)
            lock.release()

    @contextmanager
    def connect_to(self, target: Target, read_only: bool = False) -> Generator[Ledger]:
        """Call with the lock held. Even `read_only` migrates a ledger of an earlier format."""
        is_remote = target.dialect is not Dialect.DUCKDB
        if read_only and (is_remote or target.duckdb_file.exists()):
            with closing(open_warehouse(target, self.temp_directory, read_only=True)) as warehouse:
                if is_ledger_current(warehouse):
                    yield Ledger(warehouse)
                    return
                if is_remote and not has_ledger(warehouse):
                    target = self._create_empty_target(target.name)
        with closing(open_warehouse(target, self.temp_directory)) as warehouse:
            prepare_warehouse(warehouse)
            yield Ledger(warehouse)

    def _create_empty_target(self, name: str) -> Target:
        """A temporary warehouse reads as an unused remote one would, and creates nothing there."""
        settings = {"path": str(self.temp_directory / "empty.duckdb")}
        return replace(read_target(self.root, "duckdb"), name=name, settings=settings)

    @contextmanager
    def open_ledger(self, read_only: bool = False) -> Generator[Ledger]:
        with self.acquire_lock(), self.connect_to(self.target, read_only) as ledger:
            yield ledger

    def compact_warehouse(self) -> None:
        """Remove the bytes of deleted rows. BigQuery does so by itself."""
        if self.target.dialect is Dialect.DUCKDB:
            from loaders.warehouses.duckdb_file import rewrite_database

            with self.acquire_lock():
                rewrite_database(self.target)

    @contextmanager
    def hold_lease(self, ledger: Ledger) -> Generator[Lease]:
        lease, text = Lease(ledger.warehouse), "Waiting for another runner to finish its build."
        with lease.hold(lambda: self.print_warning(text)):
            if lease.is_shared:
                ledger.reload()
            yield lease


def search_project_root() -> Path | None:
    start = Path(get_variable("DBT_PROJECT_DIR", ".")).resolve()
    for directory in (start, *start.parents):
        if (directory / "dbt_project.yml").exists() and any(
            directory.glob("macros/**/raw_tables.sql")
        ):
            return directory
    return None


def find_project_root() -> Path:
    if not (root := search_project_root()):
        raise UsageError("This is not a Headrace project. Make one with `headrace init DIR`.")
    return root


def open_project(
    root: Path, target_name: str | None, print_warning: Callable[[str], None]
) -> Project:
    load_env_file(root / ".env")
    data_directory = root / Path(get_variable("HEADRACE_DATA", "data")).expanduser()
    # dbt reads these too, and would resolve a relative path from the working directory.
    set_variable("HEADRACE_DATA", str(data_directory))
    set_variable("DBT_PROJECT_DIR", str(root))
    target = read_target(root, target_name or get_variable("DBT_TARGET"))
    return Project(root, data_directory, target, print_warning)
