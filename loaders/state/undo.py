"""Undoes a load."""

from loaders.errors import HeadraceError
from loaders.formatting import format_load_ids
from loaders.state.ledger import Ledger
from loaders.state.load import IS_RESTORABLE, Load, LoadStatus
from loaders.urls import DATABASE_SCHEMES, get_scheme


def undo_load(ledger: Ledger, load_id: int) -> list[Load]:
    """Undo what was loaded with the load, and restore what that superseded. Return every change."""
    return ledger.commit_with_retry(lambda: _stage_undo(ledger, load_id))


def _stage_undo(ledger: Ledger, load_id: int) -> list[Load]:
    target = ledger.fetch_load(load_id)
    if not target.is_restorable:
        raise HeadraceError(f"Load {load_id} is {target.status}, so there is nothing to undo.")
    is_table = get_scheme(target.origin) in DATABASE_SCHEMES
    if not is_table:
        _check_no_later_state(ledger, target)
    targets = _fetch_database_commit(ledger, target) if is_table else [target]
    return [load for each in targets for load in _undo_snapshot(ledger, each)]


def _check_no_later_state(ledger: Ledger, target: Load) -> None:
    """A load that started from the target's state lacks its rows, and no later one fetches them."""
    if not (target.connector_state and target.is_active):
        return
    if later := ledger.fetch_loads(
        f"source = '{target.source}' and {IS_RESTORABLE} and connector_state is not null "
        f"and load_id > {target.load_id}"
    ):
        raise _build_dependency_error(target, later)


def _build_dependency_error(target: Load, later: list[Load]) -> HeadraceError:
    return HeadraceError(
        f"{format_load_ids(load.load_id for load in later).capitalize()} took only what had "
        f"changed since load {target.load_id}. Undo later loads first, the latest first."
    )


def _fetch_database_commit(ledger: Ledger, target: Load) -> list[Load]:
    """Return the loads of the tables that were read together with the target's."""
    loads = ledger.fetch_loads(
        f"starts_with(source, '{target.pipeline}.') and {IS_RESTORABLE} "
        f"and (loaded_at = timestamp '{target.loaded_at}' or load_id >= {target.load_id})"
    )
    commit = [x for x in loads if (x.origin, x.loaded_at) == (target.origin, target.loaded_at)]
    synced_sources = {load.source for load in commit if load.is_sync}
    later = [
        load
        for load in loads
        if load.load_id > commit[-1].load_id
        and (load.origin == target.origin or load.source in synced_sources)
    ]
    if later and any(load.is_sync for load in commit + later):
        raise _build_dependency_error(target, later)
    return commit


def _undo_snapshot(ledger: Ledger, target: Load) -> list[Load]:
    status, successor_id, snapshot_id = target.status, target.superseded_by, target.snapshot_id
    is_related = f"source = '{target.source}' and {IS_RESTORABLE}"
    undone = ledger.fetch_loads(f"{is_related} and snapshot_id = {snapshot_id}")
    undone_ids = {load.load_id for load in undone}
    dependent_ids = [
        load.load_id
        for load in ledger.fetch_loads(f"{is_related} and depends_on is not null")
        if load.dependency_ids & undone_ids
    ]
    if dependent_ids:
        raise HeadraceError(
            f"Load {target.load_id} holds rows that were left out of "
            f"{format_load_ids(dependent_ids)} as duplicates, so undoing it would lose them. Undo "
            "those loads first, the latest first, and load their inputs again afterwards."
        )
    predecessors = ledger.fetch_loads(f"{is_related} and superseded_by = {snapshot_id}")
    if target.is_active and (pruned := [load for load in predecessors if load.pruned_at]):
        raise HeadraceError(
            f"{format_load_ids(load.load_id for load in pruned).capitalize()} can no longer be "
            f"restored, since its rows were pruned, so load {target.load_id} was not undone. To go "
            f"back, load {pruned[0].label} again with --replace-load {target.load_id}."
        )
    for load in undone:
        ledger.set_status(load, LoadStatus.UNDONE)
    for load in predecessors:
        ledger.set_status(load, status, successor_id)
    return predecessors + undone
