"""The arguments of `headrace add`, and the steps that it takes for files and databases alike."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import dotenv

from headrace.orchestration.load_step import LoadStep, ScanPolicy
from headrace.project import STANDALONE_PIPELINE, Project
from headrace.scaffold.pipeline_files import PipelineFiles, get_staging_directory
from headrace.scaffold.table_spec import ColumnSpec, TableSpec
from headrace.summary import Summary, shorten_path
from loaders.config.environment import get_variable, save_variable
from loaders.config.sources import KEYED_MODES, LEDGER_SOURCE, NAME_PATTERN, Source
from loaders.config.validation import find_nearest_key
from loaders.config.write_mode import WriteMode
from loaders.errors import HeadraceError, UsageError
from loaders.load.options import LoadOptions

MAX_NAME_LENGTH = 40


def check_name(subject: str, name: str) -> None:
    if not NAME_PATTERN.fullmatch(name) or len(name) > MAX_NAME_LENGTH:
        raise UsageError(
            f"{subject} must be up to {MAX_NAME_LENGTH} lower-case letters, digits and _, "
            "starting with a letter."
        )


@dataclass
class AddRequest:
    project: Project
    pipeline: str
    tables: list[str]
    mode: WriteMode | None
    key: list[str]
    overrides: dict[str, str]
    summary: Summary
    # Asks the user a question, and returns whether the answer is yes.
    confirm: Callable[[str], bool]

    def __post_init__(self) -> None:
        check_name("NAME", self.pipeline)
        self.sources = self.project.get_sources(self.pipeline)
        self.files = PipelineFiles(self.project, self.pipeline)
        is_taken = get_staging_directory(self.project, self.pipeline).exists()
        if not self.sources and (is_taken or self.pipeline in {LEDGER_SOURCE, STANDALONE_PIPELINE}):
            raise self.build_exists_error()
        if self.key and self.mode and self.mode not in KEYED_MODES:
            raise UsageError("--key goes with --mode merge or --mode sync.")

    def build_exists_error(self) -> HeadraceError:
        advice = " To add a table to it, use --table." if self.sources else ""
        return HeadraceError(
            f"There is already a pipeline or directory called {self.pipeline}. Nothing was "
            f"written.{advice}"
        )

    def build_meta(
        self, mode: WriteMode, key: Sequence[str], columns: Sequence[ColumnSpec]
    ) -> dict[str, Any]:
        """`key` has the columns' names, or their headers."""
        if mode not in KEYED_MODES:
            return {"mode": str(mode)}
        if not key:
            raise UsageError(f"--mode {mode} needs --key COLUMN, which identifies a row.")
        names = {c.name: c.name for c in columns} | {c.header: c.name for c in columns}
        for name in (name for name in key if name not in names):
            nearest = find_nearest_key(name, names)
            raise UsageError(f"--key names no column: {name}. The nearest is {nearest}.")
        return {"mode": str(mode), "key": list(dict.fromkeys(names[name] for name in key))}

    def add_tables(self, tables: Sequence[TableSpec]) -> None:
        taken = {table.name for table in self.project.target.raw_tables}
        for name in taken & {f"{self.pipeline}_{table.name}" for table in tables}:
            raise HeadraceError(f"Another source has the raw table {name}. Nothing was written.")
        self.files.add_tables(tables)

    def offer_columns(self, new_columns: Mapping[Source, list[ColumnSpec]]) -> bool:
        """Return whether they were declared."""
        offers = [
            f"{source.name} has the undeclared column {column.header} ({column.type})."
            for source, columns in new_columns.items()
            for column in columns
        ]
        if not (offers and self.confirm(" ".join([*offers, "Declare and load?"]))):
            for offer in offers:
                self.summary.record_action("found", offer)
            if offers:
                self.summary.record_note("next", "Repeat the command with --yes to declare them.")
            return False
        for source, columns in new_columns.items():
            names = ", ".join(column.name for column in columns)
            if columns:
                self.summary.record_action("declared", f"{source.name}: {names}")
            if columns and not self.files.add_columns(source, columns):
                self.summary.record_note(
                    "next", f"Select {names} in {source.name}'s staging model."
                )
        return True

    def write_files(self) -> None:
        for path in self.files.write_files():
            self.summary.record_action("wrote", shorten_path(path.as_posix()))
        self.project = self.project.reload()

    def save_variable(self, name: str, url: str) -> None:
        path = self.project.root / ".env"
        if get_variable(name) not in {"", url, dotenv.dotenv_values(path).get(name)}:
            self.summary.record_note("warning", f"{name} in the environment overrides .env.")
        save_variable(path, name, url.replace("${", "%24{"))  # .env would expand ${...}.
        self.summary.record_action("wrote", f"{name} in {shorten_path(path.as_posix())}")

    def load_source(self, table: str, location: str) -> Source:
        source = self.project.get_source(f"{self.pipeline}.{table}")
        with self.project.open_ledger() as ledger:
            step = LoadStep(self.project, ledger, self.summary, ScanPolicy())
            step.load_locations(source, [location], LoadOptions())
        return source

    def record_next_steps(self, models: str, hint: str) -> None:
        name = self.pipeline
        self.summary.record_note("next", f"`headrace run {name}` builds and tests {models}.")
        self.summary.record_note(
            "", f"{hint}. Fill in the descriptions, and write a mart in models/marts/{name}/."
        )
