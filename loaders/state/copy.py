"""Copies raw history and the ledger to another warehouse, in resumable steps."""

from collections.abc import Callable, Iterator

import msgspec
import polars as pl

from loaders.errors import HeadraceError
from loaders.state.erasures import Erasure
from loaders.state.ledger import Ledger
from loaders.state.load import Load, LoadStatus
from loaders.warehouses.base import format_id_list

ROWS_PER_COMMIT = 5_000_000
LOADS_PER_COMMIT = 1000

type Identity = tuple[object, ...]


def _index_loads(ledger: Ledger) -> dict[Identity, Load]:
    """Key each load by what stays the same in every target."""
    return {(x.source, x.label, x.checksum, x.loaded_at): x for x in ledger.fetch_loads()}


def copy_history(
    origin: Ledger, destination: Ledger, on_progress: Callable[[int, int], None]
) -> list[Load]:
    """Return the loads that were new to the destination."""
    origin_loads, destination_loads = _index_loads(origin), _index_loads(destination)
    _check_no_divergence(origin_loads, destination_loads, origin, destination)
    new_erasures = _select_new_erasures(origin, destination)
    missing = [load for key, load in origin_loads.items() if key not in destination_loads]
    # Ids stay the same, unless the destination has used some for samples or refusals.
    last_id = max((load.load_id for load in destination_loads.values()), default=0)
    new_ids = {load.load_id: new_id for new_id, load in enumerate(missing, last_id + 1)}
    new_ids |= {
        load.load_id: destination_loads[key].load_id
        for key, load in origin_loads.items()
        if key in destination_loads
    }

    # Loads become inactive first, so that no step counts one beside its successor.
    pipelines = {load.pipeline for load in origin_loads.values() if load.is_active}
    for key, copied in destination_loads.items():
        if (load := origin_loads.get(key)) and load.changed_at > copied.changed_at:
            destination.set_status(copied, load.status, new_ids.get(load.superseded_by or 0))
            copied.changed_at = load.changed_at
        elif not load and copied.is_active and copied.pipeline in pipelines:
            destination.set_status(copied, LoadStatus.RETRACTED)
    destination.commit(new_erasures)

    copied_count = 0
    for step in _split_into_steps(missing):
        _stage_rows(origin, destination, step, new_ids)
        for load in step:
            destination.add_load(_renumber_load(load, new_ids))
        destination.commit()
        on_progress(copied_count := copied_count + len(step), len(missing))
    return missing


def _select_new_erasures(origin: Ledger, destination: Ledger) -> list[Erasure]:
    """Refuse if either side has rows from which only the other has erased a subject."""
    missing = {}
    for ledger, other in ((destination, origin), (origin, destination)):
        own_ids = {erasure.erasure_id for erasure in ledger.erasures}
        missing[ledger] = [e for e in other.erasures if e.erasure_id not in own_ids]
        for erasure in (e for e in missing[ledger] if e.source in ledger.source_summaries):
            name = ledger.warehouse.target.name
            raise HeadraceError(
                f"A subject was erased from {erasure.source} in {other.warehouse.target.name}, but "
                f"not in {name}. First run the same `headrace erase` with --target {name}."
            )
    return missing[destination]


def _renumber_load(load: Load, new_ids: dict[int, int]) -> Load:
    renumbered = msgspec.structs.replace(
        load,
        load_id=new_ids[load.load_id],
        snapshot_id=new_ids[load.snapshot_id],
        superseded_by=new_ids.get(load.superseded_by or 0),
    )
    renumbered.set_dependencies({new_ids[load_id] for load_id in load.dependency_ids})
    return renumbered


def _check_no_divergence(
    origin_loads: dict[Identity, Load],
    destination_loads: dict[Identity, Load],
    *ledgers: Ledger,
) -> None:
    origin, destination = (ledger.warehouse.target.name for ledger in ledgers)
    for key, load in destination_loads.items():
        original = origin_loads.get(key)
        has_diverged = load.changed_at > original.changed_at if original else load.is_restorable
        has_diverged |= bool(load.pruned_at and original and original.is_active)
        if has_diverged and not load.is_sample:
            raise HeadraceError(
                f"{destination} has history that {origin} lacks, such as load {load.load_id} "
                f"({load.label}, {load.status}), and joining the two could count rows twice. Copy "
                f"the other way, or to an empty target, or first undo what only {destination} has."
            )


def _split_into_steps(loads: list[Load]) -> Iterator[list[Load]]:
    step, row_count = [], 0
    for load in loads:
        step.append(load)
        row_count += load.read_row_count
        if row_count >= ROWS_PER_COMMIT or len(step) == LOADS_PER_COMMIT:
            yield step
            step, row_count = [], 0
    if step:
        yield step


def _stage_rows(
    origin: Ledger, destination: Ledger, step: list[Load], new_ids: dict[int, int]
) -> None:
    reader, writer = origin.warehouse, destination.warehouse
    stored = [load for load in step if load.has_raw_rows and not load.pruned_at]
    expected_counts = {"rejects": sum(load.rejected_row_count for load in stored)}
    for load in stored:
        if not (source := reader.target.sources.get(load.source)):
            raise HeadraceError(
                f"Load {load.load_id} is of {load.source}, which is no longer declared."
            )
        table = source.raw_table
        expected_counts[table] = expected_counts.get(table, 0) + load.loaded_row_count
    step_ids = {load.load_id: new_ids[load.load_id] for load in step}
    for table, expected_count in expected_counts.items():
        row_count = 0
        for rows in reader.stream_frames(
            f"select * from {reader.qualify_raw_table(table)} "
            f"where _load_id in {format_id_list(step_ids)}"
        ):
            if rows.height:
                row_count += rows.height
                rows = rows.with_columns(pl.col("_load_id").replace_strict(step_ids))
                writer.stage_rows(table, step_ids[step[0].load_id], rows)
        if row_count != expected_count:
            raise HeadraceError(
                f"{table} gave {row_count:,} rows where the ledger counts {expected_count:,}."
            )
