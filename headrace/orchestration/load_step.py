"""The load step: named inputs, and each source's inbox, origin and samples."""

from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from headrace.project import Project
from headrace.summary import Summary
from loaders.config.environment import get_variable
from loaders.config.sources import Source
from loaders.config.targets import Target
from loaders.config.write_mode import WriteMode
from loaders.connectors import inbox
from loaders.connectors.factory import STREAMING_SCHEMES, create_connector
from loaders.connectors.files import FileConnector
from loaders.connectors.listing import FileInfo, list_directory, replace_origin_prefix
from loaders.errors import HeadraceError, InputNotFoundError, UsageError
from loaders.load.database_loader import DatabaseLoader
from loaders.load.loader import ProgressCallback, SourceLoader
from loaders.load.options import LoadOptions
from loaders.load.protocol import Connector
from loaders.state.ledger import Ledger
from loaders.state.load import Load
from loaders.urls import DATABASE_SCHEMES, get_scheme


class ScanPolicy:
    """Decides when a scan reads what it finds. This one, for `run`, reads everything now."""

    replace_grown_files = False

    def select_ready_files(
        self, step: LoadStep, source: Source, files: list[FileInfo]
    ) -> list[FileInfo]:
        ready = exclude_open_files(source, files)
        ready_files = set(ready)
        for file in (file for file in files if file not in ready_files):
            step.summary.record_note("waiting", f"{file.origin} is still being written")
        return ready

    def load_origin(self, step: LoadStep, source: Source, origin: str) -> None:
        step.load_locations(source, [origin], LoadOptions(is_scan=True))

    @property
    def is_stopping(self) -> bool:
        return False


def exclude_open_files(source: Source, files: list[FileInfo]) -> list[FileInfo]:
    open_files = inbox.find_files_being_written(files)
    return [] if open_files and source.is_snapshot else [f for f in files if f not in open_files]


def get_origin_variable_name(source: Source, target: Target) -> str:
    """Return the variable that overrides the source's origin for this target."""
    return f"{source.origin_env}_{target.name.upper()}"


def get_origin(source: Source, target: Target) -> str | None:
    target_origin = get_variable(get_origin_variable_name(source, target))
    return target_origin or get_variable(source.origin_env) or source.origin


@dataclass
class LoadStep:
    project: Project
    ledger: Ledger
    summary: Summary
    policy: ScanPolicy
    # Whether a scan's sync compares every row, although it has a cursor.
    compare_all_rows: bool = False
    # Called with the number of rows read so far from the current input.
    on_rows_read: Callable[[int], None] = lambda row_count: None

    def load_locations(self, source: Source, locations: list[str], options: LoadOptions) -> None:
        if len(locations) == 1 and get_scheme(locations[0]) in DATABASE_SCHEMES:
            self._load_database(source, locations[0], options)
            return
        with ExitStack() as stack:
            connectors = []
            for location in locations:
                try:
                    connector = create_connector(location, source, self.project.inbox)
                except InputNotFoundError as error:
                    if source.is_snapshot:  # The other parts would pass for the whole.
                        raise
                    self.summary.record_failure([source.pipeline], str(error))
                else:
                    connectors.append(stack.enter_context(closing(connector)))
            self.load_connectors(source, connectors, options)

    def _list_database_sources(self, source: Source, url: str) -> list[Source]:
        """Return the sources that load with `source`: its pipeline's, if `url` is their origin too."""
        target = self.project.target
        if get_origin(source, target) != url:
            return [source]
        siblings = self.project.get_sources(source.pipeline)
        return [
            source if s.name == source.name else s for s in siblings if get_origin(s, target) == url
        ]

    def _load_database(self, source: Source, url: str, options: LoadOptions) -> None:
        options = replace(options, compare_all_rows=self.compare_all_rows or not options.is_scan)
        tables = [
            (each, options if each is source else replace(options, replace_load_id=None))
            for each in self._list_database_sources(source, url)
        ]
        with (
            closing(create_connector(url, source)) as connector,
            self._track_rows(source.pipeline) as report_progress,
        ):
            loads = DatabaseLoader(self.ledger, connector, report_progress).load_tables(tables)
        for load in loads:
            self.summary.record_loads([load])

    @contextmanager
    def _track_rows(self, subject: str) -> Generator[ProgressCallback]:
        with self.summary.track_progress() as update:

            def report_progress(label: str, done: int, total: int, row_count: int) -> None:
                self.on_rows_read(row_count)
                update(f"{subject}: {row_count:,} rows of {label.rpartition('/')[2]}", done, total)

            yield report_progress

    def load_connectors(
        self, source: Source, connectors: Sequence[Connector], options: LoadOptions
    ) -> None:
        loads: list[Load] = []
        with self._track_rows(source.name) as report_progress:
            loader = SourceLoader(self.ledger, source, options, report_progress)
            try:
                loader.load_from(connectors, loads.extend, lambda: self.policy.is_stopping)
            finally:
                self.summary.record_loads(loads)

    def scan_inbox(self, source: Source) -> None:
        directory = inbox.get_source_directory(self.project.inbox, source)
        if not get_scheme(directory):
            Path(directory).mkdir(parents=True, exist_ok=True)
        revision, files = self.ledger.revision, inbox.list_inbox(self.project.inbox, source)
        groups = inbox.find_new_groups(self.ledger, source, files)
        self.summary.has_changes |= self.ledger.revision != revision
        for group in groups:
            # Later snapshots wait too, to keep their order.
            if not (ready := self.policy.select_ready_files(self, source, group.files)):
                break
            options = LoadOptions(
                is_scan=True,
                is_named_snapshot=group.is_named_snapshot,
                replace_grown_files=self.policy.replace_grown_files,
            )
            self.load_connectors(source, [FileConnector(ready)], options)
        for load in inbox.get_inbox_refusals(self.ledger, source):
            self.summary.record_refusal(load)

    def require_origin(self, source: Source) -> str:
        if not (origin := self._resolve_origin(source)):
            advice = f", or set {source.origin_env}" if source.origin_env else ""
            raise UsageError(f"Name what to load into {source.name}{advice}.")
        return origin

    def scan_origin(self, source: Source) -> None:
        origin = self._resolve_origin(source)
        if not origin and source.origin_env and source.mode is WriteMode.SYNC:
            # A synced source has no other input, so its rows would become stale with no message.
            text = f"{source.pipeline} is not synced, since {source.origin_env} is not set."
            if not any(line.endswith(text) for line in self.summary.lines):
                self.summary.record_note("warning", text)
        is_database = get_scheme(origin or "") in DATABASE_SCHEMES
        # The first of a database's sources loads them all.
        if origin and (not is_database or self._list_database_sources(source, origin)[0] is source):
            self.policy.load_origin(self, source, origin)

    def _resolve_origin(self, source: Source) -> str | None:
        target = self.project.target
        origin, target_variable = (
            get_origin(source, target),
            get_origin_variable_name(source, target),
        )
        may_subscribe = target.is_delivery_target or get_variable(target_variable)
        # Two targets on one subscription would each get some of its messages.
        if get_scheme(origin or "") in STREAMING_SCHEMES and not may_subscribe:
            self.summary.record_note(
                "skipped",
                f"the subscription of {source.name} is the delivery target's."
                + (f" Set {target_variable} for this one." if source.origin_env else ""),
            )
            return None
        if origin and not get_scheme(origin):
            origin = self.project.resolve_location(origin)
            if not Path(origin).exists():  # It is not shown: it may be a mistyped URL's secret.
                subject = source.origin_env or f"The origin of {source.name}"
                raise HeadraceError(f"{subject} is neither a URL nor a path that exists.")
        return origin

    def load_samples(self, pipeline: str) -> None:
        if self.ledger.get_pipeline_summary(pipeline).active_load_count:
            return
        directory = str(self.project.root / "samples")
        for source in self.project.get_sources(pipeline):
            files = list_directory(inbox.get_source_directory(directory, source))
            files = [replace_origin_prefix(file, directory, "samples/") for file in files]
            options = LoadOptions(is_sample=True, again=True)
            self.load_connectors(source, [FileConnector(files)], options)
