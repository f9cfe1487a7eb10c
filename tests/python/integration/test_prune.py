"""`headrace prune`, and the sizes in `status`."""

import hashlib

import duckdb
import pytest
from support.team_project import write_project_files

pytestmark = pytest.mark.slow

PRUNE = ("prune", "--older-than=0", "--yes")
MART = {
    "models/marts/stock/totals.sql": "select count(*) as items, sum(quantity) as quantity from {{ ref('stg_stock__stock') }}",
    "models/marts/stock/_models.yml": """
models:
  - name: totals
    columns: [{name: items, data_type: int64}, {name: quantity, data_type: int64}]
""",
}


def make_snapshot(version, row_count):
    names = (hashlib.md5(f"{version} {n}".encode()).hexdigest() for n in range(row_count))
    return "item,quantity\n" + "".join(f"x{name},{version}\n" for name in names)


def create_stock(project, row_count):
    project(
        "add", "stock", project.write_file("a.csv", make_snapshot(1, row_count)), "--mode=replace"
    )
    write_project_files(project, MART)
    project("run")


def test_fifty_pruned_snapshots_take_the_space_of_one(empty_project):
    project, row_count = empty_project, 40_000
    create_stock(project, row_count)
    single_size = project.warehouse_path.stat().st_size
    for version in range(2, 51):
        project.load_file("stock.stock", "a.csv", make_snapshot(version, row_count))
    project("run")
    full_size = project.warehouse_path.stat().st_size
    (storage,) = project.get_status()["storage"]
    assert (storage["rows"], storage["prunable_bytes"]) == (50 * row_count, 0)
    assert 0.7 * full_size < storage["inactive_bytes"] < storage["bytes"] < full_size
    assert "No load with rows has been inactive for 30 days" in project("prune")
    assert "to prune  stock.stock: 1,960,000 rows" in project("prune", "--older-than=0")
    assert project.warehouse_path.stat().st_size == full_size > 10 * single_size

    project(*PRUNE)
    pruned_size = project.warehouse_path.stat().st_size
    print(f"one snapshot: {single_size}, fifty: {full_size}, pruned: {pruned_size}")
    assert pruned_size <= 1.5 * single_size
    assert project.fetch_one("from marts.totals") == (row_count, 50 * row_count)
    project("run", "--all")
    assert project.fetch_one("from marts.totals") == (row_count, 50 * row_count)
    assert "Load 49 can no longer be restored" in project("undo", 50, exit_code=1)
    project.load_file("stock.stock", "a.csv", make_snapshot(49, row_count), "--replace-load=50")
    project("copy", "--from=duckdb", "--to=dev")
    project("run", "--target=dev")
    assert project.query_rows("from marts.totals", "--target=dev") == [(row_count, 49 * row_count)]


def test_only_loads_that_have_been_inactive_for_the_period_are_pruned(empty_project):
    project = empty_project
    create_stock(project, 5)
    for version in (2, 3):
        project.load_file("stock.stock", "a.csv", make_snapshot(version, 5))
    with duckdb.connect(project.warehouse_path) as connection:
        connection.execute("""
            update raw.loads set loaded_at = loaded_at - interval 90 day,
                changed_at = changed_at - to_days(if(load_id = 2, 29, 31));
            create table marts.parent (id int primary key);
            create table marts.a_child (id int references marts.parent (id));
            insert into marts.parent values (1); insert into marts.a_child values (1);
            comment on table marts.parent is 'kept';
            create table marts.dropped (id int);
            create view marts.broken as from marts.dropped;
            drop table marts.dropped""")
    assert project.get_status()["storage"][0]["prunable_bytes"] > 0
    project("prune", "--yes")
    assert project.fetch_all("select distinct _load_id from raw.stock_stock order by 1") == [
        (2,),
        (3,),
    ]
    assert project.fetch_one("from marts.a_child") == 1
    assert (
        project.fetch_one("select comment from duckdb_tables() where table_name = 'parent'")
        == "kept"
    )
    assert "restored load 2" in project("undo", 3)


def test_running_totals_are_right_when_a_load_is_pruned_before_it_is_subtracted(headrace):
    headrace.load_sales("a.csv", "a,P,1,2.5\n")
    headrace.load_sales("b.csv", "b,P,20,2.5\n")
    headrace("run", "sales")
    headrace.load_sales("c.csv", "c,Q,300,1\n", "--replace-load=2")
    headrace(*PRUNE)
    headrace("run", "sales")
    assert headrace.sum_delivered_items() == 301
    output = headrace.load_sales("b.csv", "b,P,20,2.5\n", exit_code=1)
    assert "same as load 2, which was replaced by load 3" in output
    headrace("undo", 1)
    headrace("run", "sales")
    headrace(*PRUNE)
    headrace.load_sales("d.csv", "d,R,4000,1\n")
    assert "in full" not in headrace("run", "sales")
    assert headrace.sum_delivered_items() == 4300


@pytest.mark.services
def test_prune_on_bigquery(empty_project, bigquery_settings, recorded_statements):
    project = empty_project
    project.env |= bigquery_settings | {"DBT_TARGET": "bigquery"}
    create_stock(project, 5)
    project.load_file("stock.stock", "a.csv", make_snapshot(2, 5))
    assert "pruned    stock.stock: 5 rows" in project(*PRUNE)
    assert project.query_rows("select distinct _load_id from raw.stock_stock") == [(2,)]
    assert project.get_status()["storage"][0]["bytes"] > 0
    project("run")
    assert project.query_rows("select items, quantity from marts.totals") == [(5, 10)]
