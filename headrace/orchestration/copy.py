"""`headrace copy`."""

from collections.abc import Callable
from dataclasses import replace

from headrace.build.history_tables import copy_history_table
from headrace.dbt.graph_cache import read_graph
from headrace.dbt.runner import DbtRunner
from headrace.delivery.store import copy_deliveries
from headrace.project import Project
from loaders.config.targets import read_target
from loaders.state.copy import copy_history
from loaders.state.load import Load


def copy_to_target(
    project: Project, destination_name: str, on_progress: Callable[[int, int], None]
) -> tuple[list[Load], list[str]]:
    """Return the loads that were new to the destination, and a note on each table of history."""
    destination_project = replace(project, target=read_target(project.root, destination_name))
    with (
        project.open_ledger(read_only=True) as origin,
        project.connect_to(destination_project.target) as destination,
        destination_project.hold_lease(destination),
    ):
        models = read_graph(project, DbtRunner()).models
        history_ids = [id_ for id_, model in models.items() if model.history_key is not None]
        copies = read_graph(destination_project, DbtRunner()).models if history_ids else {}
        loads = copy_history(origin, destination, on_progress)
        notes = [
            copy_history_table(
                origin.warehouse, models[id_], destination.warehouse, id_, copies[id_]
            )
            for id_ in history_ids
            if id_ in copies and origin.warehouse.fetch_column_types(models[id_].path)
        ]
        copy_deliveries(origin.warehouse, destination.warehouse)
    return loads, notes
