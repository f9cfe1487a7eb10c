"""`headrace erase`, on pipelines made by `add` and on the built-in ones."""

import json
import os
import random
import shutil
import sys
from collections import Counter

import dotenv
import duckdb
import polars as pl
import pytest
from fakes.pubsub import publish_messages
from support.databases import edit_shop_sources, fetch_current_rows, sync_shop
from support.harness import read_csv_rows
from support.team_project import write_project_files

from headrace.orchestration.erase import TargetEraser
from loaders.warehouses import duckdb_file

pytestmark = pytest.mark.slow

SUBJECT = "zoe.quill@example.org"
ERASE = ("erase", "shop.orders", "--where", f"email={SUBJECT}")
HEADER = "email,quantity,day\n"
MODELS = {
    "models/marts/shop/buyers.sql": """
        {{ config(materialized='incremental', meta={'follows_ledger': true},
            pre_hook='{{ delete_inactive_loads() }}') }}
        select load_id, upper(email) as buyer, sum(quantity) as quantity
        from {{ ref('stg_shop__orders') }}
        {% if is_incremental() %}where load_id not in (select load_id from {{ this }}){% endif %}
        group by load_id, email""",
    "models/marts/shop/_models.yml": """
models:
  - name: buyers
    columns:
      - {name: load_id, data_type: int64}
      - {name: buyer, data_type: string}
      - {name: quantity, data_type: int64}
exposures:
  - name: buyers_csv
    type: application
    owner: {name: Shop}
    depends_on: [ref('buyers')]
    config: {meta: {file_name: buyers.csv, recipients: [team@example.org]}}
  - name: buyers_parquet
    type: application
    owner: {name: Shop}
    depends_on: [ref('buyers')]
    config: {meta: {file_name: buyers.parquet, recipients: [team@example.org]}}
""".replace(
        "    columns:", "    config: {meta: {charts: [{x: buyer, y: quantity}]}}\n    columns:"
    ),
    "snapshots/buyer_history.sql": """
        {% snapshot buyer_history %}
        {{ config(unique_key='buyer', strategy='check', check_cols='all') }}
        select buyer, sum(quantity) as quantity from {{ ref('buyers') }} group by buyer
        {% endsnapshot %}""",
}


def make_orders(day, *emails):
    return "".join(f"{email},{n + day},2026-01-{day:02}\n" for n, email in enumerate(emails))


def list_others(count=8):
    return [f"buyer{n}@example.org" for n in range(count)]


def find_traces(project, value=SUBJECT):
    """Search every file's bytes, and the decoded contents of those that may be compressed."""
    paths = [p for p in project.data_directory.rglob("*") if p.is_file() and "inbox" not in p.parts]
    traces = []
    for path in paths:
        content = path.read_bytes()
        if path.suffix == ".parquet":
            content += repr(pl.read_parquet(path).rows()).encode()
        if path.suffix == ".duckdb":
            with duckdb.connect(path, read_only=True) as connection:
                tables = connection.sql("select schema_name, table_name from duckdb_tables()")
                for schema, name in tables.fetchall():
                    content += repr(connection.sql(f'from {schema}."{name}"').fetchall()).encode()
        if value.encode() in content.lower():
            traces.append(path.relative_to(project.data_directory).as_posix())
    return traces


def erase_for_good(project, *arguments, exit_code=0):
    """The harness blanks the variable, which would hide the key that is written to .env."""
    output = project(*arguments, "--yes", exit_code=exit_code)
    key = dotenv.dotenv_values(project.project_root / ".env").get("HEADRACE_ERASURE_KEY")
    project.env["HEADRACE_ERASURE_KEY"] = key
    return output


def create_shop(project):
    """The subject is in active, undone and refused loads, in rejects, and in all that follows."""
    project.env["HEADRACE_ALERT_TO"] = "team@example.org"
    first = project.write_file("inbox/1.csv", HEADER + make_orders(1, SUBJECT, *list_others()))
    project("add", "shop", first, "--table", "orders")
    write_project_files(project, MODELS)
    project("run")
    second = (
        make_orders(2, *list_others(), f" {SUBJECT.title()}") + f"{SUBJECT},two,\nx@y.z,three,\n"
    )
    project.load_file("shop.orders", "inbox/2.csv", HEADER + second, "--set=max_bad_rows=2")
    project.load_file("shop.orders", "inbox/3.csv", HEADER + make_orders(3, SUBJECT, "a@b.c"))
    project("undo", 3)
    project.load_file("shop.orders", "inbox/4.csv", f"{HEADER}1,{SUBJECT},\n", exit_code=1)
    project("run")
    return project


@pytest.fixture
def shop(empty_project):
    return create_shop(empty_project)


def fetch_totals(project):
    return project.query_rows("select buyer, load_id, quantity from marts.buyers order by 1, 2")


def assert_subject_is_erased(project, totals_before):
    expected = [row for row in totals_before if SUBJECT not in row[0].lower()]
    assert len(expected) == 16 and fetch_totals(project) == expected
    assert find_traces(project) == []
    assert project.query_rows(
        "select rows_read, rows_landed, rows_rejected, rows_erased from raw.loads "
        "where load_id <= 3 order by load_id"
    ) == [(9, 8, 0, 1), (11, 8, 1, 2), (2, 1, 0, 1)]
    assert project.query_rows("select original_text from raw.rejects") == [("x@y.z,three,",)]
    assert project.query_rows("select count(distinct buyer) from marts.buyer_history") == [(8,)]
    assert project.query_rows("select is_finished from raw.erasures") == [(True,)]


def test_no_trace_stays_and_no_load_brings_the_subject_back(shop):
    shop("copy", "--from=duckdb", "--to=dev")
    shop("run", "--target=dev")
    with duckdb.connect(shop.warehouse_path) as connection:
        connection.execute("create table marts.removed_model as from marts.buyers")
    with (shop.data_directory / "logs/dbt.log").open("a") as log:
        log.write(f"Could not convert '{SUBJECT}'\n")
    shop.write_file("data/outbox/unrecorded.csv", HEADER + make_orders(1, SUBJECT, "a@b.c"))
    shop.warehouse_path.chmod(0o640)
    totals, traces = fetch_totals(shop), find_traces(shop)
    kinds = {name.rpartition(".")[2] for name in traces}
    assert kinds >= {"duckdb", "csv", "parquet", "eml", "html", "log"}

    preview = shop(*ERASE)
    assert "to erase  shop.orders: 3 rows in loads 1, 2, 3" in preview and "archive/" in preview
    assert "check     buyer_history has no column email" in preview
    assert (fetch_totals(shop), find_traces(shop)) == (totals, traces)
    assert not (shop.project_root / ".env").exists()

    assert "the input files" in erase_for_good(shop, *ERASE)
    assert_subject_is_erased(shop, totals)
    assert shop.warehouse_path.stat().st_mode & 0o777 == 0o640
    archived = [read_csv_rows(path) for path in shop.outbox.glob("archive/*.csv")]
    assert sorted(map(len, archived)) == [8, 16, 16]
    assert not find_traces(shop, shop.env["HEADRACE_ERASURE_KEY"].lower())
    shop.run_dbt("build", "--warn-error-options", "{error: [LogTestResult]}")

    inbox = shop.directory / "inbox"
    assert "same as load 1" in shop("load", "shop.orders", inbox / "1.csv")
    output = shop("load", "shop.orders", inbox / "2.csv", "--replace", "--set=max_bad_rows=2")
    assert "8 rows" in output and "2 rows of erased subjects left out" in output
    shop("load", "shop.orders", inbox / "4.csv", exit_code=1)
    lines = (
        HEADER + make_orders(1, SUBJECT, *list_others()) + make_orders(9, SUBJECT.upper(), "a@b.c")
    )
    output = shop.load_file("shop.orders", "inbox/5.csv", lines, "--deduplicate")
    assert "1 row from" in output and "8 duplicates" in output
    shop("run")
    assert find_traces(shop) == []

    shop.env["HEADRACE_ERASURE_KEY"] = ""
    assert "KEY is not set" in shop("load", "shop.orders", inbox / "3.csv", exit_code=1)
    shop.env["HEADRACE_ERASURE_KEY"] = "mistyped"
    assert "KEY is another key" in shop("load", "shop.orders", inbox / "3.csv", exit_code=1)


def test_a_killed_erasure_loses_nothing_else_and_finishes_when_repeated(shop):
    shop.env["HEADRACE_ERASURE_KEY"] = "key"
    totals, saved = fetch_totals(shop), shop.directory / "saved"
    shutil.copytree(shop.data_directory, saved)
    generator, kill_count = random.Random(1), 0
    for _ in range(2):
        shutil.rmtree(shop.data_directory)
        shutil.copytree(saved, shop.data_directory)
        seconds = 2.0
        while shop.kill_after(seconds, *ERASE, "--yes"):
            kill_count, seconds = kill_count + 1, seconds + generator.uniform(0.5, 2)
        assert_subject_is_erased(shop, totals)
    assert kill_count >= 2


def test_an_erasure_stays_unfinished_until_the_build_and_the_rewrite_succeed(shop, monkeypatch):
    totals = fetch_totals(shop)
    write_project_files(shop, {"tests/data/fails.sql": "select * from {{ ref('buyers') }}"})
    assert "the erasure is not finished" in erase_for_good(shop, *ERASE, exit_code=1)
    assert "not passed their tests" in shop("export", "buyers", shop.directory, exit_code=1)
    (shop.project_root / "tests/data/fails.sql").unlink()
    with monkeypatch.context() as patch:
        patch.setattr(duckdb_file, "copy_permissions", lambda *paths: os.stat("/missing"))  # noqa: PTH116
        erase_for_good(shop, *ERASE, exit_code=1)
    assert "An erasure from shop.orders is not finished" in shop("run")
    erase_for_good(shop, *ERASE)
    assert_subject_is_erased(shop, totals)


@pytest.mark.services
def test_erase_on_bigquery_and_in_a_bucket(
    empty_project, bigquery_settings, s3, recorded_statements
):
    (bucket, settings), project = s3, empty_project
    bucket.mkdir("erased")
    project.env |= bigquery_settings | settings | {"DBT_TARGET": "bigquery"}
    project.env["HEADRACE_OUTBOX"] = "s3://erased/outbox"
    totals = fetch_totals(create_shop(project))
    assert "time travel" in erase_for_good(project, *ERASE)
    bucket.invalidate_cache()
    bucket.get("erased/outbox", str(project.outbox), recursive=True)
    assert len(list(project.outbox.glob("archive/*"))) == 6
    assert_subject_is_erased(project, totals)
    assert SUBJECT not in json.dumps(project.get_status())
    output = project("load", "shop.orders", project.directory / "inbox/3.csv")
    assert "1 row of erased subjects left out" in output


@pytest.mark.parametrize("cursor", ["", "\n            cursor: version"])
def test_a_sync_does_not_bring_the_subject_back(empty_project, database, cursor):
    project = empty_project
    database.execute(f"""
        create table customers (id integer primary key, email varchar(80), version integer);
        create table orders (id integer primary key, customer_id integer, foreign key (customer_id) references customers (id));
        insert into customers values (1, 'old@example.org', 1), (2, '{SUBJECT}', 1), (3, 'c@example.org', 1), (4, '{SUBJECT}', 1);
        insert into orders values (1, 1), (2, 2), (3, 3)""")
    project("add", "shop", database.url)
    path = project.project_root / "models/staging/shop/_sources.yml"
    path.write_text(path.read_text().replace("key: [id]", f"key: [id]{cursor}", 1))
    snapshot = """{% snapshot history %}
        {{ config(unique_key='id', strategy='check', check_cols=['email']) }}
        select id, email from {{ ref('stg_shop__customers') }}
        {% endsnapshot %}"""
    write_project_files(project, {"snapshots/history.sql": snapshot})
    project("run")
    # The subject's address changed, a row passed to another customer, and one was deleted.
    database.execute(f"""update customers set email = '{SUBJECT}', version = 2 where id = 1;
        update customers set email = 'b@example.org', version = 2 where id = 2;
        delete from customers where id = 4""")
    project("run", "--all")

    output = erase_for_good(project, "erase", "shop.customers", "--where", f"email={SUBJECT}")
    assert "warning   test relationships" in output
    assert find_traces(project) + find_traces(project, "old@example.org") == []
    expected = [(2, "b@example.org", 2), (3, "c@example.org", 1)]
    assert fetch_current_rows(project, "customers") == expected
    assert len(fetch_current_rows(project, "orders")) == 3
    assert "loaded" not in sync_shop(project) + sync_shop(project, "--all")

    database.execute(f"""update customers set email = '{SUBJECT}', version = 3 where id = 3;
        insert into customers values (5, 'e@example.org', 3)""")
    assert "1 row and 1 delete" in project("run")
    assert fetch_current_rows(project, "customers") == [expected[0], (5, "e@example.org", 3)]
    assert "loaded" not in sync_shop(project, "--all") and find_traces(project) == []


def test_a_number_is_erased_only_where_it_stands_for_the_subject(empty_project):
    project = empty_project
    lines = "member,quantity\n7,1\n8,7\n17,2\n"
    project("add", "shop", project.write_file("a.csv", lines), "--table=orders", "--key=member")
    files = {name: text.replace("upper(email) as buyer", "member") for name, text in MODELS.items()}
    files = {
        name: text.replace("email", "member").replace("buyer,", "member,")
        for name, text in files.items()
    }
    files["models/marts/shop/_models.yml"] = files["models/marts/shop/_models.yml"].replace(
        "member, data_type: string", "member, data_type: int64"
    )
    del files["snapshots/buyer_history.sql"]
    write_project_files(project, files)
    project("run")
    (archived,) = project.outbox.glob("archive/*.csv")
    erase_for_good(project, "erase", "shop.orders", "--where", "member=7")
    assert archived.read_text() == "load_id,member,quantity\n1,8,7\n1,17,2\n"

    edit_shop_sources(project, "name: member\n", "name: member_id\n")
    edit_shop_sources(
        project, "key: [member]", "key: [member_id]\n            retired_columns: [member]"
    )
    output = project.load_file("shop.orders", "b.csv", "member_id,quantity\n7,5\n", exit_code=1)
    assert "cannot be kept out without that column" in output


def test_codes_that_differ_in_case_need_a_decision(empty_project):
    project = empty_project
    lines = "code,referrer\naB3,\nAb3,\nxY9,aB3\n"
    project("add", "shop", project.write_file("a.csv", lines), "--table=orders")
    command = ("erase", "shop.orders", "--where", "code=aB3")
    assert "--ignore-case" in project(*command, "--yes", exit_code=2)
    assert "2 rows" in project(*command, "--ignore-case")
    output = erase_for_good(project, *command, "--match-case")
    assert "left      shop.orders: the value in referrer, in 1 row" in output
    project.load_file("shop.orders", "b.csv", "code,referrer\naB3,q\nAB3,r\n")
    assert project.fetch_active_rows("shop_orders", "code") == [("Ab3",), ("xY9",), ("AB3",)]


def test_copy_carries_erasures_and_refuses_a_target_that_lacks_one(shop):
    shop("copy", "--from=duckdb", "--to=dev")
    assert "until this is run with --target duckdb" in erase_for_good(shop, *ERASE, "--target=dev")
    assert "warehouse.duckdb" in find_traces(shop)
    assert "not in duckdb" in shop("copy", "--from=duckdb", "--to=dev", exit_code=1)
    shop.warehouse_path.unlink()
    shop("copy", "--from=dev", "--to=duckdb")
    assert "1 row of erased" in shop("load", "shop.orders", shop.directory / "inbox/3.csv")


def test_online_retail_totals_lose_exactly_one_customer(headrace, real_data):
    headrace.env["HEADRACE_ERASURE_KEY"] = "key"
    headrace("load", "sales.orders", real_data / "sales/online_retail")
    headrace("run", "sales")
    query = "from marts.sales_by_customer_product"
    before = Counter(headrace.fetch_all(query))
    headrace("erase", "sales.orders", "--where", "customer_name=17850", "--yes")
    removed = before - Counter(headrace.fetch_all(query))
    assert removed == Counter(row for row in before if row[0] == "17850") and len(removed) > 20
    assert before.total() - removed.total() == len(headrace.fetch_all(query))
    for path in headrace.outbox.rglob("*.csv"):
        assert "17850" not in {row["customer_name"] for row in read_csv_rows(path)}
    headrace.run_dbt("test")


@pytest.mark.services
def test_messages_and_their_payloads(headrace, pubsub):
    headrace.env |= {"PUBSUB_EMULATOR_HOST": pubsub.address, "HEADRACE_ERASURE_KEY": "key"}
    click = {"page_url": "/", "timestamp": 1_700_000_000}
    messages = [
        click | {"user_id": "José Quill"},
        click | {"user_id": "José Quill", "timestamp": "soon"},
        click | {"user_id": "ann", "invited_by": "José Quill"},
    ]
    payloads = [json.dumps(m, ensure_ascii=n > 0).encode() for n, m in enumerate(messages)]
    url = publish_messages(pubsub.address, "clicks", payloads)
    headrace("load", "clicks.events", url, "--set=idle_seconds=1")
    headrace("run", "clicks")
    headrace("erase", "clicks.events", "--where", "user_id=José Quill", "--yes")
    assert headrace.fetch_one("select user_id from marts.click_events") == "ann"
    publish_messages(pubsub.address, "clicks", payloads[:2])
    assert "2 rows of erased" in headrace("load", "clicks.events", url, "--set=idle_seconds=1")
    assert find_traces(headrace, "quill") == []


def add_message_source(project, first_record):
    path = project.write_file("a.jsonl", json.dumps(first_record))
    project("add", "shop", path, "--table=orders")
    edit_shop_sources(project, "mode: append", "mode: append, messages: true")


def load_messages(project, pubsub, *messages):
    project.env["PUBSUB_EMULATOR_HOST"] = pubsub.address
    payloads = [(m if isinstance(m, str) else json.dumps(m)).encode() for m in messages]
    url = publish_messages(pubsub.address, "orders", payloads)
    return project("load", "shop.orders", url, "--set=idle_seconds=1")


@pytest.mark.services
def test_a_longer_address_is_not_redacted(empty_project, pubsub):
    project = empty_project
    add_message_source(project, {"email": "ann@x.org", "quantity": 1})
    invited = {"email": "joann@x.org", "quantity": 2, "by": "ann@x.org"}
    other = {"email": "ann@x.org.uk", "quantity": 3}
    load_messages(project, pubsub, invited, other)
    lines = "email,quantity\nb@x.org,ann@x.org\nb@x.org,joann@x.org\n"
    project.load_file("shop.orders", "b.csv", lines, exit_code=1)
    erase_for_good(project, "erase", "shop.orders", "--where", "email=ann@x.org")
    payloads = project.fetch_active_rows("shop_orders", "_payload")
    assert [json.loads(text) for (text,) in payloads] == [invited | {"by": "[erased]"}, other]
    message = project.fetch_one("select message from raw.loads where status = 'refused'")
    assert '"[erased]"' in message and '"joann@x.org"' in message
    assert not project.fetch_all("from duckdb_tables() where schema_name = 'unpublished'")


def fetch_reject_texts(project):
    query = "select original_text from raw.rejects order by _load_id, line"
    return [text for (text,) in project.query_rows(query)]


def test_a_reject_is_erased_by_its_cell(empty_project):
    project = empty_project
    project("add", "shop", project.write_file("a.csv", "member,quantity,day\n7,1,2026-01-01\n"))

    def load_rejects(day):
        """The columns are not in their declared order."""
        lines = f"quantity,member,day\n7,8,x\n1,7.0,x\n7,,x\n2,7\n2,9\n1,1,2026-01-{day}\n"
        project.load_file("shop.shop", f"{day}.csv", lines, "--set=max_bad_rows=5")

    load_rejects(10)
    assert "2 rejects" in erase_for_good(project, "erase", "shop.shop", "--where", "member=7")
    load_rejects(11)
    assert fetch_reject_texts(project) == ["7,8,x", "7,,x", "2,9"] * 2


@pytest.mark.services
def test_a_rejected_message_is_erased_by_its_cell(empty_project, pubsub):
    project = empty_project
    add_message_source(project, {"member": 7, "quantity": 1, "note": "a"})
    kept = ['{"member": 8, "quantity": "x", "n": 7}', '{"member": 8, "quantity": 7, "note": []}']
    erased = ['{"member": 7, "quantity": "x"}', '{"member": {"id": 7}}', '{"member": 7, "quan']
    load_messages(project, pubsub, *kept, *erased)
    assert "3 rejects" in erase_for_good(project, "erase", "shop.orders", "--where", "member=7")
    assert "3 rows of erased" in load_messages(project, pubsub, *kept, *erased)
    assert sorted(fetch_reject_texts(project)) == sorted(kept * 2)


PEOPLE = """email,name,phone,city,quantity
zoe@x.org,Zoe Quill,+44 1,Unknown,1
ann@x.org,Ann Lee,+44 2,,2
lee@x.org,ANN LEE,+44 3,,3
bob@x.org,Bob Roy,+44 4,Oslo,4
eve@x.org,Eve Fox,+44 5,Oslo,5
kim@x.org,Kim Day,+44 6,Oslo,6
"""
HISTORIES = {
    "by_name": "upper(name) as name",
    "by_phone": "phone as order_phone",
    "by_city": "coalesce(city, 'Unknown') as city",
    "renamed": "name as buyer",
    # Every row has the subject's phone number, as that of a contact.
    "with_contact": "name, (select min(phone) from {{ ref('stg_shop__orders') }}) as phone",
}
ERASE_ZOE = ("erase", "shop.orders", "--where", "email=zoe@x.org")


def create_people(project):
    """No snapshot or delivered file has the email address."""
    project("add", "shop", project.write_file("inbox/1.csv", PEOPLE), "--table=orders")
    files = {
        f"snapshots/{name}.sql": f"{{% snapshot {name} %}}"
        "{{ config(unique_key='quantity', strategy='check', check_cols='all') }} "
        f"select {columns}, quantity from {{{{ ref('stg_shop__orders') }}}} {{% endsnapshot %}}"
        for name, columns in HISTORIES.items()
    }
    files["models/marts/shop/buyers.sql"] = (
        "select name, phone, quantity from {{ ref('stg_shop__orders') }}"
    )
    files["models/marts/shop/_models.yml"] = (
        MODELS["models/marts/shop/_models.yml"]
        .replace("load_id, data_type: int64", "name, data_type: string")
        .replace("name: buyer,", "name: phone,")
        .replace("x: buyer", "x: name")
    )
    write_project_files(project, files)
    project("run")
    return project


@pytest.fixture
def people(empty_project):
    return create_people(empty_project)


def list_erased_quantities(project):
    """Each person has their own quantity. Return those missing from each snapshot and archive."""
    kept = {
        name: {n for (n,) in project.query_rows(f"select quantity from marts.{name}")}
        for name in HISTORIES
    }
    for suffix, read_file in (("csv", pl.read_csv), ("parquet", pl.read_parquet)):
        frames = map(read_file, project.outbox.glob(f"archive/*.{suffix}"))
        kept[suffix] = {n for frame in frames for n in frame["quantity"]}
    return {name: sorted(missing) for name in kept if (missing := set(range(1, 7)) - kept[name])}


def assert_details_are_erased(project):
    names = ("by_name", "by_phone", "with_contact", "csv", "parquet")
    assert list_erased_quantities(project) == {name: [1] for name in names}


def test_the_subjects_other_details_are_erased_and_no_one_elses(people):
    assert "to erase  marts.by_name: 1 row" in people(*ERASE_ZOE)
    assert list_erased_quantities(people) == {}
    output = erase_for_good(people, *ERASE_ZOE)
    assert_details_are_erased(people)
    assert "left      marts.renamed: another of the subject's details in buyer, in 1 row" in output
    erase_for_good(people, "erase", "shop.orders", "--where", "name=Zoe Quill")
    assert list_erased_quantities(people)["renamed"] == [1]

    erase_for_good(people, "erase", "shop.orders", "--where", "email=ann@x.org")
    erased = list_erased_quantities(people)
    assert (erased["by_name"], erased["by_phone"], erased["csv"]) == ([1], [1, 2], [1, 2])


@pytest.mark.services
def test_other_details_are_erased_on_bigquery(
    empty_project, bigquery_settings, recorded_statements
):
    empty_project.env |= bigquery_settings | {"DBT_TARGET": "bigquery"}
    erase_for_good(create_people(empty_project), *ERASE_ZOE)
    assert_details_are_erased(empty_project)


def test_details_outlast_a_file_that_fails_and_an_interruption(people, monkeypatch):
    damaged = people.write_file("data/outbox/damaged.parquet", "PAR1")
    output = erase_for_good(people, *ERASE_ZOE, exit_code=1)
    assert "damaged.parquet" in output and "The erasure is not finished" in output
    assert "An erasure from shop.orders is not finished" in people("run")
    damaged.unlink()
    for step in ("_commit_erasure", "_report_source"):
        with monkeypatch.context() as patch:
            patch.setattr(TargetEraser, step, lambda *_: sys.exit(9))
            erase_for_good(people, *ERASE_ZOE, exit_code=9)
    erase_for_good(people, *ERASE_ZOE)
    assert_details_are_erased(people)


def test_details_are_only_reported_once_a_namesake_may_have_been_pruned(people):
    header = PEOPLE.partition("\n")[0]
    people.load_file("shop.orders", "inbox/2.csv", f"{header}\nz2@x.org,Zoe Quill,+44 7,Oslo,7\n")
    people("run")
    people("undo", 2)
    people("prune", "--older-than=0", "--yes")
    output = erase_for_good(people, *ERASE_ZOE)
    assert "marts.by_name: another of the subject's details in name, in 2 rows" in output
    assert ".csv: another of the subject's details in phone" in output
    assert list_erased_quantities(people) == {}


def test_a_former_address_and_a_bad_row_of_a_synced_table_are_erased(
    empty_project, create_database
):
    project, database = empty_project, create_database("sqlite")
    database.execute("""
        create table customers (id integer primary key, email text, version integer);
        insert into customers values (1, 'old@x.org', 1), (2, 'b@x.org', 1), (3, 'c@x.org', 1)""")
    project("add", "shop", database.url)
    edit_shop_sources(project, "key: [id]", "key: [id]\n            reader: {max_bad_rows: 2}")
    files = {name: text for name, text in MODELS.items() if name.endswith(".yml")}
    files["models/marts/shop/buyers.sql"] = (
        "select id as load_id, email as buyer, version as quantity, email "
        "from {{ ref('stg_shop__customers') }}"
    )
    write_project_files(project, files)
    project.edit_project_file(
        "models/marts/shop/_models.yml",
        "exposures:",
        "      - {name: email, data_type: string}\nexposures:",
    )
    project("run")
    database.execute(f"""update customers set email = '{SUBJECT}' where id = 1;
        insert into customers values (4, '{SUBJECT}', 'x'), (5, 'e@x.org', '{SUBJECT}')""")
    project("run")
    assert any("archive" in name for name in find_traces(project, "old@x.org"))
    output = erase_for_good(project, "erase", "shop.customers", "--where", f"email={SUBJECT}")
    assert "left      raw.rejects of shop.customers: the value in original_text, in 1 row" in output
    assert find_traces(project, "old@x.org") == []
    sync_shop(project, "--all")
    assert {json.loads(text)["id"] for text in fetch_reject_texts(project)} == {5}
