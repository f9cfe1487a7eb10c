"""The build step: writes and tests each group of pipelines apart, and publishes it if all passes."""

from dataclasses import dataclass

from headrace.build import failures
from headrace.build.plan import BuildPlan, plan_build
from headrace.build.store import Build, BuildStatus, Relation
from headrace.build.workspace import Workspace
from headrace.dbt.manifest import BuildResult, NodeResult, ResultStatus
from headrace.summary import Summary
from loaders.errors import HeadraceError
from loaders.formatting import format_count
from loaders.state.lease import Lease

MAX_ATTEMPTS = 5


@dataclass
class BuildStep:
    workspace: Workspace
    lease: Lease
    summary: Summary

    def __post_init__(self) -> None:
        self._graph, self._store = self.workspace.graph, self.workspace.store

    def build_groups(self, groups: list[list[str]], rebuild_all: bool) -> None:
        for group in groups:
            with self.summary.isolate_failure(*group):
                self._finish_publishing()
                if not any(self._build_group(group, rebuild_all) for _ in range(MAX_ATTEMPTS)):
                    raise HeadraceError(
                        f"its loads changed during each of {MAX_ATTEMPTS} builds, so none was published."
                    )

    def _finish_publishing(self) -> None:
        """This comes before any build, which may reuse an unpublished table's name."""
        for build in self.workspace.finish_publishing():
            if build.has_passed:
                self.summary.record_action("published", f"{build.pipeline}: an interrupted build")
            else:
                self.summary.record_note("warning", f"{build.pipeline}: {build.message}")

    def _build_group(self, group: list[str], rebuild_all: bool) -> bool:
        """Return False if another runner changed the loads meanwhile, so that no test counts."""
        workspace = self.workspace
        if not (plan := plan_build(group, self._graph, self._store, rebuild_all)):
            return True
        builds = [self._create_build(name, revision) for name, revision in plan.revisions.items()]
        self._delete_failing_rows(builds)
        try:
            result = workspace.build_nodes(workspace.open(plan.request))
        except HeadraceError as error:
            self.lease.verify()
            workspace.discard()
            self.summary.record_failure(plan.pipelines, str(error))
            self._save_failure(builds, str(error))
            return True
        self.lease.verify()
        if self.lease.is_shared and self._have_loads_changed(group):
            workspace.discard()
            return False
        for build in builds:
            self._count_results(build, result.nodes)
        if failed := failures.select_failures(result.nodes):
            self._discard_build(builds, failed)
        else:
            self._publish_build(builds, plan, result)
        return True

    def _create_build(self, pipeline: str, revision: int) -> Build:
        return Build(
            pipeline=pipeline,
            revision=revision,
            code_digest=self._graph.pipelines[pipeline].code_digest,
        )

    def _have_loads_changed(self, group: list[str]) -> bool:
        before = [self._store.get_load_revision(name, self._graph) for name in group]
        self._store.ledger.reload()
        return before != [self._store.get_load_revision(name, self._graph) for name in group]

    def _count_results(self, build: Build, results: list[NodeResult]) -> None:
        node_ids = set(self._graph.pipelines[build.pipeline].node_ids)
        own = [result for result in results if result.node_id in node_ids]
        warned = [result for result in own if result.status is ResultStatus.WARN]
        build.model_count = sum(result.status is ResultStatus.SUCCESS for result in own)
        build.test_count = sum(result.status is ResultStatus.PASS for result in own)
        build.warning_count = len(warned)
        build.seconds = sum(result.seconds for result in own)
        warnings = map(failures.describe_result, warned[: failures.MAX_REPORTED_NODES])
        build.message = " ".join(warnings) or None

    def _discard_build(self, builds: list[Build], failed: list[NodeResult]) -> None:
        warehouse = self.workspace.warehouse
        tests = list(filter(failures.has_failing_rows, failed))
        self.workspace.discard(
            {
                failures.get_failing_rows_path(warehouse, test.node_id): (
                    failures.render_failing_rows_query(test)
                )
                for test in tests
            }
        )
        messages = list(map(failures.describe_result, failed))
        details = [
            f"{message} {failures.describe_failing_rows(warehouse, result)}"
            if result in tests
            else message
            for message, result in zip(messages, failed, strict=True)
        ]
        for detail, result in zip(details, failed, strict=True):
            listing = failures.extract_yaml_lines(result)
            self.summary.record_failure([build.pipeline for build in builds], detail, listing)
        self._save_failure(builds, " ".join(messages))

    def _save_failure(self, builds: list[Build], message: str) -> None:
        for build in builds:
            build.status, build.message = BuildStatus.FAILED, message
        pipelines = [build.pipeline for build in builds]
        self.summary.record_note(
            "kept", f"{', '.join(pipelines)}: the marts and files are as before"
        )
        self._store.save_builds(builds)

    def _publish_build(self, builds: list[Build], plan: BuildPlan, result: BuildResult) -> None:
        relations = [Relation.from_row(row | {"is_tested": True}) for row in result.relation_rows]
        for build in builds:
            build.status = BuildStatus.PASSED
            build.relations_digest = self._store.compute_relations_digest(
                build.pipeline, self._graph, relations
            )
        self.workspace.publish(builds, relations)
        for build in builds:
            self._report_build(build, plan, result)

    def _delete_failing_rows(self, builds: list[Build]) -> None:
        """Delete what the last failure saved."""
        warehouse = self.workspace.warehouse
        for build in builds:
            if (last := self._store.get_last(build.pipeline)) and not last.has_passed:
                test_ids = self._graph.test_ids.intersection(
                    self._graph.pipelines[build.pipeline].node_ids
                )
                paths = {failures.get_failing_rows_path(warehouse, id_) for id_ in test_ids}
                for path in paths.intersection(warehouse.list_tables(warehouse.unpublished_schema)):
                    warehouse.delete_table(path)

    def _report_build(self, build: Build, plan: BuildPlan, result: BuildResult) -> None:
        node_ids = set(self._graph.pipelines[build.pipeline].node_ids) & set(plan.request.node_ids)
        models = {id_: model for id_, model in self._graph.models.items() if id_ in node_ids}
        incremental_ids = {id_ for id_, model in models.items() if model.is_incremental}
        refreshed_ids = incremental_ids.intersection(result.refreshed_ids)
        text = format_count(build.model_count, "model")
        is_whole = build.pipeline not in plan.request.tested_revisions
        if plan.request.full_refresh or (is_whole and refreshed_ids == incremental_ids):
            text += " in full"
        elif refreshed_ids:
            text += f" ({', '.join(sorted(models[id_].name for id_ in refreshed_ids))} in full)"
        text = f"{build.pipeline}: {text}, {format_count(build.test_count, 'test')} passed"
        self.summary.record_action("built", text, build.seconds)
        if build.message:
            self.summary.record_note("warning", build.message)
        for model in (m for m in models.values() if m.is_mart and m.reads_raw_rows and is_whole):
            self.summary.record_note(
                "warning",
                f"{model.name} is a view of raw rows, so it shows each load before it is tested. "
                "To prevent that, make it a table.",
            )
