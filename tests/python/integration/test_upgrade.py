"""`headrace upgrade`, on a project and warehouse that the first release wrote."""

import gzip
import json
import shutil
import tarfile
from collections import Counter

import duckdb
import polars as pl
import pytest
from google.cloud.bigquery import Client, LoadJobConfig
from support.bigquery import create_client, fetch_table
from support.databases import fetch_current_rows, sync_shop
from support.harness import ROOT, Headrace

from headrace.scaffold.upgrade import upgrade_project

FIXTURES = ROOT / "tests/python/fixtures"
ORDERS = "customer,sku,qty,price,date\n"
ITEMS = "select sum(total_items) from marts.sales_by_customer_product"


@pytest.fixture
def old_project(tmp_path):
    """After `init`, the tutorial, the samples, four sales loads, a correction and an undo."""
    with tarfile.open(FIXTURES / "project_1.tar.xz") as archive:
        archive.extractall(tmp_path / "project")
    return Headrace(tmp_path / "project", tmp_path / "project")


def make_day(day):
    return "".join(f"c{day}-{n},P{n % 3},{n + 1},2.5,2026-02-{day:02}\n" for n in range(12))


def read_marts(project, queries=None):
    """Map a query of each mart's columns to its rows. Pass an earlier result to repeat those."""
    queries = queries or [
        f"select {columns} from marts.{name}"
        for name, columns in project.fetch_all(
            "select table_name, string_agg('\"' || column_name || '\"', ', ') "
            "from duckdb_columns() where schema_name = 'marts' group by table_name"
        )
    ]
    return {query: Counter(project.fetch_all(query)) for query in queries}


def read_files(root):
    paths = (path for path in root.rglob("*") if path.is_file())
    return {
        p.relative_to(root).as_posix(): p.read_bytes()
        for p in paths
        if p.parts[len(root.parts)] != "data"
    }


@pytest.mark.slow
def test_an_upgraded_project_keeps_its_marts_and_ledger_and_goes_on_working(old_project):
    project = old_project
    # A scan records each inbox file's new modification time.
    columns = [name for name, *_ in project.fetch_all("describe raw.loads") if name != "signature"]
    ledger_query = f"select {', '.join(columns)} from raw.loads order by load_id"
    marts, ledger = read_marts(project), project.fetch_all(ledger_query)
    emails = sorted(project.outbox.glob("*.eml"))
    for command in (["run"], ["status"], ["undo", 1]):
        assert project(*command, exit_code=1) == (
            "This project is from an earlier release. Run `headrace upgrade`.\n"
        )

    assert "kept" not in project("upgrade")
    assert "emailed" not in project("run")
    assert (read_marts(project, marts), project.fetch_all(ledger_query)) == (marts, ledger)
    assert emails and sorted(project.outbox.glob("*.eml")) == emails

    output = project.load_file(
        "sales.orders", "in/a.csv", ORDERS + make_day(3) + make_day(6), exit_code=1
    )
    assert "shares 12 of its 24 rows with load 12" in output
    project.load_file(
        "sales.orders", "in/a.csv", ORDERS + make_day(3) + make_day(6), "--deduplicate"
    )
    assert "restored load 13" in project("undo", 15)
    project.run_dbt("build")
    assert project.fetch_one(ITEMS) == 5 * 78


@pytest.mark.slow
def test_plain_dbt_builds_right_after_an_upgrade(old_project):
    marts = read_marts(old_project)
    old_project("upgrade")
    old_project.run_dbt("build")
    assert read_marts(old_project, marts) == marts


@pytest.mark.slow
def test_plain_dbt_builds_before_the_ledger_is_migrated(old_project):
    marts = read_marts(old_project)
    upgrade_project(old_project.project_root)  # As `git pull` does in a clone.
    old_project.run_dbt("build")
    assert read_marts(old_project, marts) == marts
    assert len(old_project.get_status()["loads"]) == 15


def test_an_unedited_project_becomes_what_init_writes(old_project, new_project_files):
    old_project("upgrade")
    files = read_files(old_project.project_root)
    assert {name: files[name] for name in new_project_files} == new_project_files
    own = files.keys() - new_project_files.keys()
    assert all("visits" in name or name.startswith(("day", ".user")) for name in own), own
    assert old_project("upgrade") == "The project and the warehouse are up to date.\n"


@pytest.fixture
def new_project_files(tmp_path):
    Headrace(tmp_path)("init", tmp_path / "new")
    return read_files(tmp_path / "new")


def test_edits_and_deletions_survive_and_differences_are_shown(old_project):
    project, root = old_project, old_project.project_root
    project.edit_project_file("dbt_project.yml", "clean-targets", "vars: {own: 1}\nclean-targets")
    project.edit_project_file("macros/cleaning.sql", "Trims,", "Our note. Trims,")
    project.edit_project_file("macros/dialects/keys.sql", "A FROM item", "Our note. A FROM item")
    project.edit_project_file(
        "models/marts/movies/movies_by_year.sql", "select", "-- Our note.\nselect"
    )
    project.edit_project_file("models/overview.md", "# Headrace", "# Acme")
    project.edit_project_file(
        "models/marts/visits/_models.yml",
        "    columns:",
        "    data_tests:\n      - holds: {arguments: {condition: visits > 0}}\n    columns:",
    )
    (root / "samples/publish_clicks.py").unlink()

    output = project("upgrade")
    assert "kept      models/overview.md" in output and "-# Acme\n+# Overview" in output
    assert "movies_by_year.sql" not in output  # This release does not change it.
    files = read_files(root)
    assert (
        b"vars: {own: 1}" in files["dbt_project.yml"] and b"# Acme" in files["models/overview.md"]
    )
    edited = "macros/headrace/cleaning.sql", "macros/headrace/dialects/keys.sql"
    assert all(
        b"Our note." in files[name] for name in [*edited, "models/marts/movies/movies_by_year.sql"]
    )
    assert not {"samples/publish_clicks.py", "samples/clicks/publish.py"} & files.keys()
    project("run", "visits", "sales")


def test_a_deleted_pipeline_gets_no_new_files(old_project):
    for directory in old_project.project_root.glob("models/*/covid"):
        shutil.rmtree(directory)
    old_project("upgrade")
    assert not list(old_project.project_root.glob("models/*/covid"))


@pytest.mark.slow
def test_an_edited_file_that_this_release_splits_is_not_described_twice(old_project):
    old_project.edit_project_file("seeds/_seeds.yml", "The salary bands", "Our salary bands")
    assert "kept      seeds/_seeds.yml" in old_project("upgrade")
    old_project("run", "hr", "movies")


def test_a_teams_own_pipeline_with_a_built_in_name_gets_no_built_in_file(empty_project):
    empty_project("add", "sales", empty_project.write_file("a.csv", "branch\nNorth\n"))
    files = read_files(empty_project.project_root)
    assert empty_project("upgrade") == "The project and the warehouse are up to date.\n"
    assert read_files(empty_project.project_root) == files


@pytest.mark.parametrize("write_count", [1, 2, 12, 30])
def test_an_interrupted_upgrade_resumes(old_project, new_project_files, monkeypatch, write_count):
    replace, writes = type(ROOT).replace, []

    def replace_or_fail(path, target):
        writes.append(target)
        if len(writes) == write_count:
            raise OSError("interrupted")
        return replace(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(type(ROOT), "replace", replace_or_fail)
        assert "interrupted" in old_project("upgrade", exit_code=1)
    assert "headrace upgrade" in old_project("status", exit_code=1)
    assert "kept" not in old_project("upgrade")
    assert new_project_files.items() <= read_files(old_project.project_root).items()


def test_a_project_from_a_later_release_is_not_downgraded(editable_project):
    lock_file = editable_project.project_root / "headrace.lock"
    lock_file.write_text(json.dumps(json.loads(lock_file.read_text()) | {"template_version": 99}))
    for command in ("upgrade", "status"):
        assert "Upgrade Headrace" in editable_project(command, exit_code=1)


def test_a_format_2_warehouse_opens_whole(headrace):
    content = gzip.decompress((FIXTURES / "format_2.duckdb.gz").read_bytes())
    headrace.write_file("data/warehouse.duckdb", content)
    loads = headrace.get_status()["loads"]
    assert [(load["status"], load["rows_landed"]) for load in loads] == [
        ("loaded", 24), ("refused", 0), ("loaded", 12), ("undone", 12)
    ]  # fmt: skip
    assert "left out of load 3" in headrace("undo", 1, exit_code=1)
    output = headrace.load_file("sales.orders", "a.csv", ORDERS + "a,P,1,€1,\n", exit_code=1)
    assert "but in USD" in output
    headrace("run", "sales")
    assert headrace.fetch_one(ITEMS) == 3 * 78


def test_a_format_3_warehouse_opens_whole(headrace):
    content = gzip.decompress((FIXTURES / "format_3.duckdb.gz").read_bytes())
    headrace.write_file("data/warehouse.duckdb", content)
    status = headrace.get_status()
    assert [(load["status"], load["rows_landed"]) for load in status["loads"]] == [
        ("loaded", 12), ("undone", 12), ("loaded", 2)
    ]  # fmt: skip
    assert [(b["pipeline"], b["status"]) for b in status["builds"]] == [
        ("sales", "passed"),
        ("movies", "failed"),
    ]
    assert "12 rows" in headrace("export", "sales_by_customer", headrace.directory / "a.csv")


def test_a_format_4_warehouse_opens_whole_and_resumes_its_sync(editable_project, create_database):
    database = create_database("sqlite")
    database.execute(
        "create table orders (id integer primary key, quantity integer);\n insert into orders values (1, 5), (2, 7)"
    )
    editable_project("add", "shop", database.url)
    content = gzip.decompress((FIXTURES / "format_4.duckdb.gz").read_bytes())
    editable_project.write_file("data/warehouse.duckdb", content)
    loads = editable_project.get_status()["loads"]
    assert [(x["status"], x["rows_landed"], x["rows_deleted"]) for x in loads] == [
        ("loaded", 3, 0), ("loaded", 2, 1), ("undone", 1, 1)
    ]  # fmt: skip
    assert fetch_current_rows(editable_project, "orders") == [(1, 5), (2, 7)]
    assert sync_shop(editable_project) == "Nothing new.\n"


def test_migration_names_the_table_of_each_database_load(headrace):
    content = gzip.decompress((FIXTURES / "format_3.duckdb.gz").read_bytes())
    with duckdb.connect(headrace.write_file("data/warehouse.duckdb", content)) as connection:
        connection.execute(
            "update raw.loads set origin = 'mysql+pymysql://db/shop' where load_id = 1"
        )
    assert [load["member"] for load in headrace.get_status()["loads"]] == ["orders", None, None]


@pytest.mark.services
def test_a_bigquery_migration_that_is_interrupted_starts_again(
    old_project, bigquery_headrace, recorded_statements, monkeypatch
):
    settings = bigquery_headrace.env
    client, dataset = create_client(settings), f"{settings['BIGQUERY_DATASET']}_raw"
    client.create_dataset(dataset)
    with duckdb.connect(old_project.warehouse_path, read_only=True) as connection:
        for table in ("ledger", "loads", "load_samples", "sales_orders"):
            rows = connection.sql(f"from raw.{table}").pl()
            path = old_project.directory / f"{table}.parquet"
            rows.with_columns(pl.col(pl.Datetime).dt.replace_time_zone("UTC")).write_parquet(path)
            with path.open("rb") as file:
                config = LoadJobConfig(source_format="PARQUET")
                client.load_table_from_file(file, f"{dataset}.{table}", job_config=config).result()
    send, scripts = Client.query_and_wait, []

    def send_half(client, sql, **options):
        if "set format_version" not in sql:
            return send(client, sql, **options)
        # One by one, so that the analyzer sees the columns that earlier statements add.
        statements = [statement for statement in sql.split(";") if statement.strip()]
        scripts.append(sql)
        for statement in statements[: -1 if len(scripts) == 1 else None]:
            recorded_statements.schemas.clear()
            send(client, statement, **options)
        if len(scripts) == 1:
            raise OSError("interrupted")
        return None

    monkeypatch.setattr(Client, "query_and_wait", send_half)
    assert "interrupted" in bigquery_headrace("status", exit_code=1)
    assert fetch_table(bigquery_headrace, "raw.ledger")["format_version"].item() == 1
    assert len(bigquery_headrace.get_status()["loads"]) == 15
    assert fetch_table(bigquery_headrace, "raw.ledger")["format_version"].item() == 5
    output = bigquery_headrace.load_file("sales.orders", "a.csv", ORDERS + make_day(2), exit_code=1)
    assert "shares 12 of its 12 rows with load 12" in output


def test_a_format_5_warehouse_opens_whole_and_keeps_its_erasure(headrace):
    content = gzip.decompress((FIXTURES / "format_5.duckdb.gz").read_bytes())
    headrace.write_file("data/warehouse.duckdb", content)
    headrace.env["HEADRACE_ERASURE_KEY"] = "fixture"
    loads = headrace.get_status()["loads"]
    assert [(x["rows_landed"], x["rows_erased"], bool(x["pruned_at"])) for x in loads] == [
        (1, 1, False), (1, 0, True), (1, 0, False)
    ]  # fmt: skip
    headrace.load_sales("d.csv", "Ann,P,16,1\ndi,P,32,1\n")
    assert headrace.fetch_active_rows("sales_orders", "item_count") == [(2,), (8,), (32,)]
