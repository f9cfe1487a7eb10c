"""`headrace erase`.

The erasure is recorded first. Files are edited next, while the raw rows still have the subject's other
details, and then one commit erases the subject from the warehouse. Every step can be repeated, and
the erasure is marked as finished last, so running a killed command again completes it.
"""

import secrets
import shutil
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

from headrace.build.erase_details import DetailSearch
from headrace.build.erase_tables import (
    ColumnRule,
    TableErasure,
    list_unverifiable_models,
    plan_table_erasures,
)
from headrace.build.publish import create_workspace
from headrace.build.store import BuildStore, Relation
from headrace.dbt.graph import Graph
from headrace.dbt.graph_cache import read_graph
from headrace.dbt.runner import DbtRunner
from headrace.delivery.erase_files import FileEraser, FileErasure
from headrace.orchestration.load_step import ScanPolicy
from headrace.orchestration.runner import Runner, RunOptions
from headrace.orchestration.steps import Step
from headrace.project import Project
from headrace.summary import Summary, shorten_path
from loaders.config.environment import get_variable, save_variable
from loaders.config.targets import Dialect, list_local_target_names, read_target
from loaders.errors import HeadraceError, UsageError
from loaders.formats.rejects import read_reject_cells
from loaders.formatting import format_count, format_load_ids, quote_value
from loaders.state.erase import SourceEraser, find_ledger_mentions, stage_redactions
from loaders.state.erasures import KEY_VARIABLE, require_key
from loaders.state.ledger import Ledger
from loaders.state.subject import Occurrence, Subject

DETAIL = "another of the subject's details"
UNREACHABLE = [
    "the input files and the source systems",
    "email that was sent",
    "backups, exports and any other copies of the files",
]
UNREACHABLE_ON_BIGQUERY = (
    "BigQuery's time travel and fail-safe (up to 14 days), and its job history"
)


@dataclass(frozen=True)
class EraseOptions:
    is_preview: bool
    # Whether the user has said that values in another letter case are the same subject.
    ignores_case: bool


def erase_subject(
    project: Project, subject: Subject, options: EraseOptions, summary: Summary
) -> None:
    """The delivery target also stands for the local warehouses, which hold copies of its rows."""
    target, unreachable = project.target, list(UNREACHABLE)
    others = [name for name in list_local_target_names(project.root) if name != target.name]
    if target.dialect is Dialect.BIGQUERY:
        unreachable.append(UNREACHABLE_ON_BIGQUERY)
    elif get_variable("BIGQUERY_PROJECT"):
        unreachable.append("BigQuery, until this is run with --target bigquery")
    if not target.is_delivery_target:
        unreachable += [f"{name}, until this is run with --target {name}" for name in others]
        others = []
    for each in [target, *(read_target(project.root, name) for name in others)]:
        if others:
            summary.record_note("target", each.name)
        TargetEraser(replace(project, target=each), subject, options, summary).run_steps()
    for text in unreachable:
        summary.record_note("unreached", text)


@dataclass
class TargetEraser:
    project: Project
    subject: Subject
    options: EraseOptions
    summary: Summary

    def __post_init__(self) -> None:
        self._dbt = DbtRunner()

    def run_steps(self) -> None:
        project, summary = self.project, self.summary
        failure_count = len(summary.failures)
        if self.options.is_preview:
            with project.open_ledger(read_only=True) as ledger:
                self._erase_stored_data(ledger)
            return
        with project.open_ledger() as ledger, project.hold_lease(ledger):
            # These hold charted values, and SQL that was compiled with literals.
            shutil.rmtree(project.cache_directory, ignore_errors=True)
            (project.report_directory / "index.html").unlink(missing_ok=True)
            self._erase_stored_data(ledger)
        pipelines = list(dict.fromkeys(source.pipeline for source in self.subject.sources))
        options = RunOptions((Step.BUILD, Step.DELIVER), ignore_local_history=True)
        Runner(project, pipelines, options, summary, self._dbt, ScanPolicy()).run_pipelines()
        project.compact_warehouse()
        if len(summary.failures) > failure_count:
            summary.record_failure(
                pipelines,
                "the erasure is not finished, so marts or files may still have the subject. Fix the "
                "cause above, and run this command again.",
            )
            return
        with project.open_ledger() as ledger:
            erasures = self.subject.create_erasures(require_key(ledger.erasures))
            for erasure in erasures:
                erasure.is_finished = True
            ledger.commit_with_retry(lambda: ledger.commit(erasures))

    def _erase_stored_data(self, ledger: Ledger) -> None:
        graph = read_graph(self.project, self._dbt)
        # An attempt that conflicted has still edited its files.
        files: dict[str, FileErasure | HeadraceError] = {}
        try:
            ledger.commit_with_retry(lambda: self._erase_once(ledger, graph, files))
        finally:
            for location, result in files.items():
                self._report_file(shorten_path(location), result)

    def _erase_once(
        self, ledger: Ledger, graph: Graph, files: dict[str, FileErasure | HeadraceError]
    ) -> None:
        warehouse, subject = ledger.warehouse, self.subject
        require_key(ledger.erasures)
        erasers = [
            SourceEraser(ledger, source, subject, read_reject_cells) for source in subject.sources
        ]
        self._check_one_subject([each for eraser in erasers for each in eraser.spellings])
        remaining = {eraser.source.name: eraser.remaining for eraser in erasers}
        for source in (s for s in warehouse.target.sources.values() if s.name not in remaining):
            path = warehouse.get_raw_path(source.raw_table)
            remaining[source.name] = subject.search_table(warehouse, path)
        rule = ColumnRule(subject, remaining, DetailSearch(warehouse, graph, subject, erasers))
        tables = list(plan_table_erasures(warehouse, graph, rule, erasers))
        mentions = find_ledger_mentions(warehouse, subject)
        if not (subject.is_number or rule.is_shared(None)):
            for source in subject.sources:
                found = remaining[source.name]
                mentions[source.raw_table] = [each for each in found if each.column == "_payload"]
                remaining[source.name] = [each for each in found if each.column != "_payload"]
        if not self.options.is_preview:
            self._record_erasure(ledger)
        self._erase_files(FileEraser(self.project, graph, warehouse, rule), files)
        if not self.options.is_preview:
            self._commit_erasure(ledger, graph, erasers, tables, mentions)

        for eraser in erasers:
            self._report_source(eraser)
        for table in tables:
            name = f"{table.path.schema}.{table.path.name}"
            self._report_erased(name, table.row_count, "row")
            self._report_remaining(name, table.remaining)
            for column, count in sorted(table.remaining_details.items()):
                text = f"{name}: {DETAIL} in {column}, in {format_count(count, 'row')}"
                self.summary.record_note("left", text)
        for name, found in mentions.items():
            self._report_erased(f"raw.{name}", sum(each.row_count for each in found), "mention")
        for name, found in remaining.items():
            self._report_remaining(name, (o for o in found if rule.is_reported(o.column, None)))
        names = ["origin", "member", "connector_state"]
        self._report_remaining(
            "raw.loads", subject.search_columns(warehouse, warehouse.get_raw_path("loads"), names)
        )
        for name in list_unverifiable_models(warehouse, graph, subject):
            self.summary.record_note(
                "check",
                f"{name} has no column {subject.column}. Its history and earlier files keep any row "
                "that identifies the subject only by a number, a computed value or shared text.",
            )

    def _erase_files(
        self, eraser: FileEraser, files: dict[str, FileErasure | HeadraceError]
    ) -> None:
        has_failed = False
        for location, result in eraser.erase_files(self.options.is_preview):
            has_failed |= isinstance(result, HeadraceError)
            if not (isinstance(earlier := files.get(location), FileErasure) and earlier.count):
                files[location] = result
        if has_failed and not self.options.is_preview and eraser.rule.details.identifying_values:
            raise HeadraceError(
                "The erasure is not finished: the warehouse keeps the subject's rows until every "
                "file has been searched for their details. Fix or delete the file that failed, and "
                "run this command again."
            )

    def _record_erasure(self, ledger: Ledger) -> None:
        if not get_variable(KEY_VARIABLE):
            save_variable(self.project.root / ".env", KEY_VARIABLE, secrets.token_urlsafe(32))
            self.summary.record_action(
                "wrote", f"{KEY_VARIABLE} in .env. Back it up, and set it wherever loads run."
            )
        ledger.commit(self.subject.create_erasures(get_variable(KEY_VARIABLE)))

    def _check_one_subject(self, spellings: list[Occurrence]) -> None:
        """Letter case never tells two addresses or names apart, but may do so for two codes."""
        subject = self.subject
        if self.options.ignores_case or subject.matches_case or {"@", " "} & set(subject.value):
            return
        counts = Counter[str]()
        for each in spellings:
            counts[each.text.strip()] += each.row_count
        if not subject.is_number and len(counts) > 1:
            listed = ", ".join(
                f"{quote_value(t)} in {format_count(n, 'row')}" for t, n in counts.items()
            )
            raise UsageError(
                f"{subject.column} is {listed}. Nothing was erased. Add --ignore-case if these are "
                "one subject, or --match-case to erase only the one that you typed."
            )

    def _commit_erasure(
        self,
        ledger: Ledger,
        graph: Graph,
        erasers: list[SourceEraser],
        tables: list[TableErasure],
        mentions: dict[str, list[Occurrence]],
    ) -> None:
        warehouse, project, subject = ledger.warehouse, self.project, self.subject
        # An interrupted build, and the rows that failed a test, may have the subject too.
        builds, track_progress = BuildStore(ledger), self.summary.track_progress
        create_workspace(project, graph, builds, self._dbt, track_progress).finish_publishing()
        for path in warehouse.list_tables(warehouse.unpublished_schema):
            warehouse.delete_table(path)

        # These come first, since their conditions may read the raw rows.
        for table in (table for table in tables if table.row_count):
            name = warehouse.qualify_path(table.path)
            warehouse.stage_statement(f"delete from {name} where {table.condition}")
        for eraser in erasers:
            eraser.stage_changes()
        # With an empty record, the next build makes a model in full, also under plain dbt.
        model_ids = graph.select_downstream_models([source.name for source in subject.sources])
        relations = [Relation(node_id=node_id) for node_id in model_ids]
        with stage_redactions(warehouse, subject, mentions):
            ledger.commit([*subject.create_erasures(get_variable(KEY_VARIABLE)), *relations])

    def _report_file(self, name: str, result: FileErasure | HeadraceError) -> None:
        if isinstance(result, HeadraceError):
            self.summary.record_failure([self.subject.sources[0].pipeline], str(result))
            return
        self._report_erased(name, result.count, result.unit)
        for text, columns in (("the value", result.remaining), (DETAIL, result.remaining_details)):
            for column in columns:
                self.summary.record_note("left", f"{name}: {text} in {column}")

    def _report_source(self, eraser: SourceEraser) -> None:
        name = eraser.source.name
        for unit, counts in (("row", eraser.row_counts), ("reject", eraser.reject_counts)):
            loads = f" in {format_load_ids(row['_load_id'] for row in counts)}"
            self._report_erased(name, sum(row["row_count"] for row in counts), unit, loads)
        if not self.subject.is_number:
            self._report_remaining(f"raw.rejects of {name}", eraser.remaining_in_rejects)
        if not eraser.row_counts:
            self.summary.record_note("note", f"{name}: no row has that {self.subject.column}")

    def _report_erased(self, name: str, count: int, unit: str, detail: str = "") -> None:
        if count:
            verb = "to erase" if self.options.is_preview else "erased"
            self.summary.record_action(verb, f"{name}: {format_count(count, unit)}{detail}")

    def _report_remaining(self, name: str, occurrences: Iterable[Occurrence]) -> None:
        counts = Counter[str]()
        for each in occurrences:
            counts[each.column] += each.row_count
        for column, count in sorted(counts.items()):
            text = f"{name}: the value in {column}, in {format_count(count, 'row')}"
            self.summary.record_note("left", text)
