"""The ledger, its migrations and its records, on a DuckDB file with no command."""

import gzip
from contextlib import closing

import polars as pl
import pytest
from support.harness import ROOT

from headrace.build.store import Build
from headrace.delivery.store import Delivery
from loaders.config.targets import read_target
from loaders.errors import CommitConflictError, HeadraceError
from loaders.load.snapshot_names import get_part_family
from loaders.load.statistics import LoadStatistics
from loaders.state import migrations
from loaders.state.erasures import Erasure
from loaders.state.ledger import Ledger
from loaders.state.load import Load, LoadStatus
from loaders.state.undo import undo_load
from loaders.warehouses.factory import open_warehouse
from loaders.warehouses.raw_tables import fetch_catalog


@pytest.fixture
def target(tmp_path, monkeypatch):
    monkeypatch.setenv("HEADRACE_DATA", str(tmp_path))
    return read_target(ROOT, "duckdb")


@pytest.fixture
def ledger(target, tmp_path):
    with closing(open_warehouse(target, tmp_path)) as warehouse:
        migrations.prepare_warehouse(warehouse)
        yield Ledger(warehouse)


@pytest.fixture
def format_1_warehouse(target, tmp_path):
    content = (ROOT / "tests/python/fixtures/format_1.duckdb.gz").read_bytes()
    target.duckdb_file.write_bytes(gzip.decompress(content))
    with closing(open_warehouse(target, tmp_path)) as warehouse:
        yield warehouse


def add_loads(ledger, *field_sets):
    for fields in field_sets:
        defaults = {"load_id": ledger.next_load_id, "source": "sales.orders", "origin": "a"}
        ledger.add_load(Load(**defaults | fields))
    ledger.commit()


def assert_records_match_tables(warehouse):
    catalog, macros = fetch_catalog(warehouse), warehouse.target.macros
    for record_type in (Load, Build, Delivery, Erasure):
        types = {name: macros.stored_type(t) for name, t in record_type.get_column_types().items()}
        assert types == catalog[record_type.table]
    assert migrations.fetch_format_version(warehouse) == migrations.FORMAT_VERSION


def test_a_new_ledger_has_the_records_columns(ledger):
    assert_records_match_tables(ledger.warehouse)


def test_a_migrated_ledger_has_the_columns_and_statistics_of_a_new_one(format_1_warehouse):
    warehouse = format_1_warehouse
    migrations.prepare_warehouse(warehouse)
    assert_records_match_tables(warehouse)
    loads = Ledger(warehouse).fetch_loads("rows_landed > 0")
    assert len(loads) > 5
    for load in loads:
        source = warehouse.target.sources[load.source]
        query = f"from raw.{source.raw_table} where _load_id = {load.load_id}"
        statistics, expected = LoadStatistics(source), Load(load_id=0, source="", origin="")
        statistics.add_rows(pl.concat(warehouse.stream_frames(query)))
        statistics.apply_to(expected)
        for name in (
            "column_precisions",
            "date_column",
            "first_date",
            "last_date",
            "undated_row_count",
        ):
            assert getattr(load, name) == getattr(expected, name), (load.load_id, name)


def test_a_failed_migration_changes_nothing(format_1_warehouse, monkeypatch):
    warehouse, render_script = format_1_warehouse, migrations.MIGRATIONS[2]
    with monkeypatch.context() as patch:
        patch.setitem(
            migrations.MIGRATIONS, 2, lambda *a: render_script(*a) + "select error('stop');"
        )
        with pytest.raises(HeadraceError, match="stop"):
            migrations.prepare_warehouse(warehouse)
    catalog = fetch_catalog(warehouse)
    assert migrations.fetch_format_version(warehouse) == 1 and "load_samples" in catalog
    migrations.prepare_warehouse(warehouse)
    assert_records_match_tables(warehouse)


def test_summaries_count_only_active_loads(ledger):
    add_loads(ledger, {"loaded_row_count": 5}, {"loaded_row_count": 7, "status": LoadStatus.UNDONE})
    add_loads(ledger, {"status": LoadStatus.REFUSED}, {"source": "hr.salaries", "is_sample": True})
    summary = ledger.source_summaries["sales.orders"]
    assert (summary.active_load_count, summary.active_row_count, summary.revision) == (1, 5, 1)
    assert [ledger.get_pipeline_summary(name).has_samples for name in ("sales", "hr")] == [
        False,
        True,
    ]
    assert ledger.next_load_id == 5


REFUSED = {"status": LoadStatus.REFUSED}


@pytest.mark.parametrize(
    ("field_sets", "open_ids"),
    [
        ([REFUSED, {"origin": "b"}], [1]),
        ([REFUSED, {}], []),
        ([REFUSED, REFUSED], [2]),
        ([REFUSED | {"member": "x"}, {"member": "y"}], [1]),
        ([REFUSED | {"member": "x"}, {"member": "y", "signature": "new"}], []),
        ([REFUSED | {"member": "x"}, {"status": LoadStatus.SKIPPED}], []),
        ([REFUSED, {"member": "x"}], []),
    ],
)
def test_a_refusal_is_open_until_its_input_is_read_again(ledger, field_sets, open_ids):
    add_loads(ledger, *field_sets)
    assert [load.load_id for load in ledger.open_refusals] == open_ids


def test_undoing_a_superseded_load_links_its_predecessor_to_its_successor(ledger):
    superseded = {"status": LoadStatus.SUPERSEDED}
    add_loads(ledger, superseded | {"superseded_by": 2}, superseded | {"superseded_by": 3}, {})
    undo_load(ledger, 2)
    assert ledger.find_active_successor(ledger.fetch_load(1)).load_id == 3
    undo_load(ledger, 3)
    assert [load.status for load in ledger.fetch_loads()] == ["loaded", "undone", "undone"]


def test_a_conflict_discards_the_changes_and_makes_them_again(ledger):
    load_ids = []

    def add_load():
        load_ids.append(ledger.next_load_id)
        ledger.add_load(Load(load_id=load_ids[-1], source="sales.orders", origin="a"))
        if len(load_ids) == 1:
            raise CommitConflictError

    ledger.commit_with_retry(add_load)
    assert load_ids == [1, 1] and len(ledger.fetch_loads()) == ledger.revision == 1


@pytest.mark.parametrize(
    "name",
    [
        "movies_2018.csv",
        "export_1.csv",
        "2026-01-02.csv",
        "department1.csv",
        "t_000102x.csv",
        "20260102_001500.csv",
    ],
)
def test_other_numbers_do_not_name_parts(name):
    assert get_part_family(name) is None
