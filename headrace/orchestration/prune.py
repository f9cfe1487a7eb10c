"""`headrace prune`."""

from collections import defaultdict

from headrace.build.store import BuildStore, Relation
from headrace.dbt.graph_cache import read_graph
from headrace.dbt.runner import DbtRunner
from headrace.project import Project
from headrace.summary import Summary
from loaders.config.targets import Dialect
from loaders.formatting import format_bytes, format_count, format_load_ids
from loaders.state.ledger import Ledger
from loaders.state.load import Load
from loaders.state.prune import fetch_prunable_loads, fetch_storage, stage_pruning


def prune_loads(
    project: Project, retention_days: float, is_preview: bool, summary: Summary
) -> None:
    with project.open_ledger(read_only=is_preview) as ledger:
        storage = {each.source: each for each in fetch_storage(ledger, retention_days)}
        if is_preview:
            loads = fetch_prunable_loads(ledger, retention_days)
        else:
            with project.hold_lease(ledger):
                loads = ledger.commit_with_retry(
                    lambda: _commit_pruning(project, ledger, retention_days)
                )
    loads_by_source = defaultdict(list)
    for load in loads:
        loads_by_source[load.source].append(load)
    for name, own in loads_by_source.items():
        row_count = sum(load.loaded_row_count for load in own)
        summary.record_action(
            "to prune" if is_preview else "pruned",
            f"{name}: {format_count(row_count, 'row')}, about "
            f"{format_bytes(storage[name].estimate_bytes(row_count))}, of "
            f"{format_load_ids(load.load_id for load in own)}",
        )
    if not loads:
        summary.record_note(
            "note", f"No load with rows has been inactive for {retention_days:g} days."
        )
    # Even with no such load, since a killed command may not have come this far.
    if not is_preview and project.target.dialect is Dialect.DUCKDB:
        file = project.target.duckdb_file
        old_size = format_bytes(file.stat().st_size)
        project.compact_warehouse()
        summary.record_action(
            "rewrote", f"{file.name}: {old_size} to {format_bytes(file.stat().st_size)}"
        )


def _commit_pruning(project: Project, ledger: Ledger, retention_days: float) -> list[Load]:
    loads, builds = fetch_prunable_loads(ledger, retention_days), BuildStore(ledger)
    # A model that has yet to subtract a load would need its rows, so it is built in full instead.
    unbuilt_sources = {
        load.source
        for load in loads
        if all(build.revision < load.revision for build in builds.get_published([load.pipeline]))
    }
    models = {}
    if unbuilt_sources:
        models = read_graph(project, DbtRunner()).select_downstream_models(unbuilt_sources)
    if loads:
        stage_pruning(ledger, loads)
        ledger.commit(
            [Relation(node_id=id_) for id_, model in models.items() if model.is_incremental]
        )
    return loads
