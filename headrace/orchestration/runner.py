"""One run of some pipelines, for `run` and `watch` alike: load, build, deliver and report."""

from dataclasses import dataclass

from headrace.build.execute import BuildStep
from headrace.build.plan import exclude_empty_groups
from headrace.build.publish import create_workspace
from headrace.build.store import Build, BuildStore
from headrace.dbt.background import parse_during_large_load
from headrace.dbt.graph import Graph
from headrace.dbt.graph_cache import read_graph
from headrace.dbt.runner import DbtRunner
from headrace.delivery.alerts import queue_alerts
from headrace.delivery.email import send_pending_emails
from headrace.delivery.exposures import DeliverStep
from headrace.delivery.store import DeliveryStore
from headrace.orchestration.load_step import LoadStep, ScanPolicy
from headrace.orchestration.steps import Step
from headrace.project import Project
from headrace.report.page import refresh_report
from headrace.summary import Summary
from loaders.config.targets import Dialect, read_target
from loaders.errors import HeadraceError
from loaders.load.loader import describe_table_error
from loaders.state.lease import Lease
from loaders.state.ledger import Ledger


@dataclass(frozen=True)
class RunOptions:
    steps: tuple[Step, ...] = tuple(Step)
    load_samples: bool = False
    rebuild_all: bool = False
    # Start an empty target although the local warehouse holds real loads.
    ignore_local_history: bool = False
    redeliver: bool = False


@dataclass
class Runner:
    project: Project
    pipelines: list[str]
    options: RunOptions
    summary: Summary
    dbt: DbtRunner
    policy: ScanPolicy

    def run_pipelines(self) -> None:
        with self.project.open_ledger() as ledger:
            if not (ledger.source_summaries or self.options.ignore_local_history):
                self._check_no_local_history(ledger)
            errors = self._find_table_errors(ledger)
            if Step.LOAD in self.options.steps:
                self._load_sources(ledger, [name for name in self.pipelines if name not in errors])
                self._warn_of_unfinished_erasures(ledger)
            if self.options.steps != (Step.LOAD,):
                with self.project.hold_lease(ledger) as lease:
                    self._build_and_deliver(ledger, lease, errors)
            if not ledger.source_summaries:
                self.summary.record_note(
                    "next", f"Nothing is loaded. {self._describe_first_step()}"
                )

    def _warn_of_unfinished_erasures(self, ledger: Ledger) -> None:
        for name in sorted({e.source for e in ledger.erasures if not e.is_finished}):
            self.summary.record_note(
                "warning",
                f"An erasure from {name} is not finished. Run its `headrace erase` again.",
            )

    def _describe_first_step(self) -> str:
        if not self.project.target.sources:
            return "Make a pipeline with `headrace add NAME FILE`."
        has_samples = (self.project.root / "samples").is_dir()
        return f"Put files in {self.project.inbox}{', or use --samples' * has_samples}."

    def _check_no_local_history(self, ledger: Ledger) -> None:
        """Starting an empty target would deliver totals that lack the local history."""
        target = self.project.target
        if target.dialect is Dialect.DUCKDB or ledger.warehouse.fetch_records(Build, "limit 1"):
            return
        local = read_target(self.project.root, "duckdb")
        if local.duckdb_file.exists():
            with self.project.connect_to(local, read_only=True) as local_ledger:
                sources = local_ledger.source_summaries.values()
                if any(s.active_load_count > s.active_sample_count for s in sources):
                    raise HeadraceError(
                        f"{target.name} is empty, but the local warehouse holds real loads. Bring "
                        f"them with `headrace copy --from duckdb --to {target.name}`, or start "
                        "without them with `headrace run --fresh`."
                    )

    def _find_table_errors(self, ledger: Ledger) -> dict[str, str]:
        """Report and return, by pipeline, why a raw table cannot follow its declaration."""
        errors = {}
        for source in self.project.get_sources(*self.pipelines):
            if error := describe_table_error(ledger, source):
                self.summary.record_failure([source.pipeline], error)
                errors[source.pipeline] = error
        return errors

    def _load_sources(self, ledger: Ledger, pipelines: list[str]) -> None:
        step = LoadStep(self.project, ledger, self.summary, self.policy, self.options.rebuild_all)
        with parse_during_large_load(self.project, self.dbt) as on_rows_read:
            if Step.BUILD in self.options.steps:
                step.on_rows_read = on_rows_read
            for source in self.project.get_sources(*pipelines):
                for scan in (step.scan_inbox, step.scan_origin):
                    with self.summary.isolate_failure(source.pipeline):
                        scan(source)
        for pipeline in pipelines if self.options.load_samples else []:
            with self.summary.isolate_failure(pipeline):
                step.load_samples(pipeline)

    def _build_and_deliver(self, ledger: Ledger, lease: Lease, errors: dict[str, str]) -> None:
        project, options, summary = self.project, self.options, self.summary
        builds, deliveries = BuildStore(ledger), DeliveryStore(ledger.warehouse)
        graph = self._read_graph(builds)
        groups = graph.select_groups(self.pipelines) if graph else [self.pipelines]
        # A pipeline with no data may still have a refusal to alert.
        pipelines = [name for group in groups for name in group]
        groups = exclude_empty_groups(groups, graph, builds) if graph else groups
        if errors:
            builds.save_builds([Build(pipeline=name, message=errors[name]) for name in errors])
            groups = [group for group in groups if not errors.keys() & group]
        if graph and Step.BUILD in options.steps:
            workspace = create_workspace(project, graph, builds, self.dbt, summary.track_progress)
            BuildStep(workspace, lease, summary).build_groups(groups, options.rebuild_all)
        elif graph:
            for pipeline in (
                n for group in groups for n in group if not builds.is_current(n, graph)
            ):
                text = "the pipeline has no passing build of its latest loads and code."
                summary.record_failure([pipeline], text)
        if graph and Step.DELIVER in options.steps:
            step = DeliverStep(project, graph, builds, deliveries, lease, summary)
            step.deliver_pipelines(pipelines, options.redeliver)
        if project.target.is_delivery_target:
            queue_alerts(pipelines, ledger, builds, deliveries)
            send_pending_emails(project, graph, pipelines, deliveries, lease, summary)
        with summary.isolate_failure("report"):
            refresh_report(project, graph, ledger, builds, summary)

    def _read_graph(self, builds: BuildStore) -> Graph | None:
        try:
            return read_graph(self.project, self.dbt)
        except HeadraceError as error:
            names = list(filter(builds.has_history, self.pipelines))
            builds.save_builds([Build(pipeline=name, message=str(error)) for name in names])
            self.summary.record_failure(names or self.pipelines, str(error))
            return None
