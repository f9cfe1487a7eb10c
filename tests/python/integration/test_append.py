"""`mode: append`: which files repeat a load, and what each way of resolving that gives."""

import random
from decimal import Decimal
from itertools import pairwise

import polars as pl
import pytest
from support.harness import SALES_HEADER, make_sales_lines

HEADER = "customer,sku,qty,price,date\n"
TOTAL = "sum(item_count * item_cost)"


def make_days(days, row_count=12, price="2.5"):
    lines = (
        f"c{n},P{n % 3},{n + 1},{price},2024-01-{day:02}\n"
        for day in days
        for n in range(row_count)
    )
    return HEADER + "".join(lines)


def load_orders(headrace, name, content, *flags, exit_code=0):
    return headrace.load_file("sales.orders", name, content, *flags, exit_code=exit_code)


def fetch_active(headrace, expression="count(*)"):
    return headrace.fetch_one(
        f"select {expression} from raw.sales_orders "
        "where _load_id in (select load_id from raw.loads where status = 'loaded')"
    )


@pytest.fixture(scope="module")
def retail_days(real_data):
    paths = sorted((real_data / "sales/online_retail").glob("*.csv"))
    return {path.name: pl.read_csv(path, infer_schema=False) for path in paths}


@pytest.mark.parametrize("dropped", [[], ["InvoiceDate"]], ids=["dated", "undated"])
def test_a_day_inside_a_longer_file_is_refused_with_the_counts(headrace, retail_days, dropped):
    days = [frame.drop(dropped) for name, frame in retail_days.items() if name < "2010-12-07"]
    load_orders(headrace, "week.csv", pl.concat(days).write_csv())
    output = load_orders(headrace, "day.csv", days[2].write_csv(), exit_code=1)
    assert "shares 2,202 of its 2,202 rows with load 1" in output
    assert all(flag in output for flag in ("--deduplicate", "--replace", "--again"))
    assert "--replace-load 1" in load_orders(
        headrace, "day.csv", days[2].write_csv(), "--replace", exit_code=1
    )
    assert "2,202 duplicates" in load_orders(
        headrace, "day.csv", days[2].write_csv(), "--deduplicate"
    )
    assert fetch_active(headrace, TOTAL) == Decimal("235707.43")


@pytest.mark.parametrize("dropped", [[], ["InvoiceDate"]], ids=["dated", "undated"])
@pytest.mark.parametrize("step", [2700, 1650, -2100])
def test_rolling_windows_count_each_row_once(headrace, retail_days, dropped, step):
    rows = pl.concat(list(retail_days.values())[:6]).drop(dropped)
    starts = [index * abs(step) for index in range(3)][:: 1 if step > 0 else -1]
    for index, start in enumerate(starts):
        window = rows.slice(start, 3000).write_csv()
        if index:
            output = load_orders(headrace, f"{start}.csv", window, exit_code=1)
            assert "--deduplicate" in output
        load_orders(headrace, f"{start}.csv", window, "--set=on_overlap=deduplicate")
    expected = rows.head(max(starts) + 3000)
    assert fetch_active(headrace, "count(*), sum(item_count)") == (
        expected.height,
        expected["Quantity"].cast(pl.Int64).sum(),
    )


@pytest.mark.slow
@pytest.mark.parametrize("date_length", [19, 10, 0], ids=["times", "days", "undated"])
def test_repeated_orders_are_neither_refused_nor_deduplicated(headrace, retail_days, date_length):
    """One customer orders the same list several times a day."""
    rows = pl.concat(list(retail_days.values())[:12])
    rows = rows.with_columns(pl.col("InvoiceDate").str.head(date_length))
    rng = random.Random(3)
    cuts = [0, *sorted(rng.sample(range(rows.height), 60)), rows.height]
    for index, (start, stop) in enumerate(pairwise(cuts)):
        overlap = rng.choice([0, rng.randint(1, 400)])
        window = rows[max(start - overlap, 0) : stop]
        path = headrace.write_file(f"windows/{1000 + index}.csv", window.write_csv())
    headrace("load", "sales.orders", path.parent, "--set=on_overlap=deduplicate")
    loaded_counts = [load["rows_landed"] for load in headrace.get_status()["loads"]]
    assert loaded_counts == [stop - start for start, stop in pairwise(cuts)]


@pytest.mark.slow
def test_every_online_retail_day_loads_without_its_date_column(headrace, retail_days):
    for name, frame in retail_days.items():
        path = headrace.write_file(f"undated/{name}", frame.drop("InvoiceDate").write_csv())
    headrace("load", "sales.orders", path.parent)
    assert fetch_active(headrace, f"count(*), {TOTAL}") == (541_909, Decimal("9747747.934"))


@pytest.mark.parametrize("dropped", [[], ["InvoiceDate"]], ids=["dated", "undated"])
def test_a_daily_export_may_always_have_the_same_name(headrace, retail_days, dropped):
    days = list(retail_days.values())[:8]
    for frame in days:
        headrace.add_to_inbox("sales/orders/export.csv", frame.drop(dropped).write_csv())
        headrace("run", "sales", "--only=load")
    assert fetch_active(headrace) == sum(frame.height for frame in days)


def test_standing_orders_on_new_dates_are_new(headrace):
    for day in (1, 8, 15):
        load_orders(headrace, "weekly.csv", make_days([day]))
    assert fetch_active(headrace) == 36


def test_two_shops_may_sell_the_same_things_on_one_day(headrace):
    rng = random.Random(1)
    for shop in range(4):
        lines = (f",P{rng.randrange(60)},{rng.randint(1, 4)},2.5,2024-01-01\n" for _ in range(80))
        load_orders(headrace, f"shop_{shop}/export.csv", HEADER + "".join(lines))
    assert fetch_active(headrace, "count(*), count(distinct (product_id, item_count)) < 200") == (
        320,
        True,
    )


ORIGINAL = make_days([1], 20)
EDITS = {
    "prices and 12 rows deleted": (make_days([1], 8, price="3"), 8, 108),
    "every price": (make_days([1], 20, price="3"), 20, 630),
    "12 of 20 rows deleted": (HEADER + "".join(ORIGINAL.splitlines(True)[1:17:2]), 8, 160),
    "no optional column": (ORIGINAL.replace(",date", "").replace(",2024-01-01", ""), 20, 525),
    "prices and order": (
        HEADER + "".join(make_days([1], 20, "4").splitlines(True)[:1:-1]),
        19,
        836,
    ),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_inbox_file_edited_in_place_is_not_added_to_its_old_self(headrace, edit):
    content, row_count, total = EDITS[edit]
    path = headrace.add_to_inbox("sales/orders/first name.csv", ORIGINAL)
    headrace("run", "sales", "--only=load")
    path.rename(path.with_name("a.csv"))
    headrace("run", "sales", "--only=load")
    path = headrace.add_to_inbox("sales/orders/a.csv", content)
    assert "--replace to supersede load 1" in headrace("run", "sales", "--only=load", exit_code=1)
    assert fetch_active(headrace, TOTAL) == 525
    headrace("load", "sales.orders", path, "--replace")
    headrace("run", "sales", "--only=load")
    assert fetch_active(headrace, f"count(*), {TOTAL}") == (row_count, total)


@pytest.mark.parametrize(
    ("original", "edited"),
    [
        ("n,amount\n1,10\n2,20\n3,30\n", "n,amount\n1,11\n2,22\n3,33\n"),
        ("day,amount\n2024-01-01,10\n2024-01-01,20\n", "day,amount\n2024-01-01,1\n2024-01-01,2\n"),
        (
            "day,who\n2024-01-01,ann\n2024-01-02,bo\n2024-01-03,cy\n",
            "day,who\n2024-01-01,Ann\n2024-01-02,Bo\n2024-01-03,Cy\n",
        ),
    ],
    ids=["only numbers", "one day", "every name"],
)
def test_an_edit_is_recognised_in_an_added_pipeline(editable_project, original, edited):
    editable_project("add", "own", editable_project.write_file("own.csv", original))
    output = editable_project.load_file("own.own", "own.csv", edited, exit_code=1)
    assert "other values in the same rows as load 1" in output


def test_a_shuffled_overlap_is_recognised_by_its_ids(editable_project):
    def make_file(ids):
        shuffled = random.Random(1).sample(ids, len(ids))
        return "order_id,amount\n" + "".join(f"{n},{n % 7}\n" for n in shuffled)

    editable_project("add", "own", editable_project.write_file("a.csv", make_file(range(1, 101))))
    arguments = "own.own", "b.csv", make_file(range(81, 181))
    assert "shares 20 of its 100 rows" in editable_project.load_file(*arguments, exit_code=1)
    assert "80 rows" in editable_project.load_file(*arguments, "--deduplicate")


@pytest.mark.parametrize("row_count", [1, 3, 9])
def test_a_small_file_saved_again_under_another_name_is_refused(headrace, row_count):
    lines = make_sales_lines("a", row_count)
    headrace.load_sales("a.csv", lines)
    output = headrace.load_sales("b.csv", lines.replace("2.5", "2.50"), exit_code=1)
    assert f"shares {row_count} of its" in output


def test_repeated_lines_are_compared_as_multisets(headrace):
    line = "a,P,1,1,2024-01-01\n"
    load_orders(headrace, "a.csv", HEADER + line * 2 + "b,P,1,1,2024-01-01\n")
    load_orders(headrace, "b.csv", HEADER + "b,P,1,1,2024-01-01\n" + line * 5, "--deduplicate")
    assert fetch_active(headrace, "count(*) filter (customer_name = 'a'), count(*)") == (5, 6)


@pytest.mark.parametrize("name", ["export.csv", "next.csv"])
@pytest.mark.parametrize("has_dates", [True, False])
def test_replace_does_not_drop_a_day_that_the_file_lacks(headrace, name, has_dates):
    def make_window(days):
        return (
            make_days(days)
            if has_dates
            else SALES_HEADER + "".join(make_sales_lines(f"d{d}-") for d in days)
        )

    load_orders(headrace, "export.csv", make_window(range(1, 6)))
    output = load_orders(headrace, name, make_window(range(2, 7)), "--replace", exit_code=1)
    assert "--replace-load 1" in output and fetch_active(headrace) == 60
    load_orders(headrace, name, make_window(range(2, 7)), "--deduplicate")
    assert fetch_active(headrace) == 72


@pytest.mark.parametrize("name", ["export.csv", "next.csv"])
def test_replace_does_not_drop_a_day_when_every_price_changed_too(headrace, name):
    load_orders(headrace, "export.csv", make_days(range(1, 6)))
    output = load_orders(
        headrace, name, make_days(range(2, 7), price="3"), "--replace", exit_code=1
    )
    assert "--replace-load 1" in output and fetch_active(headrace) == 60


def test_a_resent_original_does_not_replace_a_longer_successor(headrace):
    load_orders(headrace, "a.csv", make_days([1]))
    load_orders(headrace, "b.csv", make_days([1, 2], price="3"), "--replace-load=1")
    output = load_orders(headrace, "a.csv", make_days([1]), "--replace", exit_code=1)
    assert "--replace-load 2" in output and fetch_active(headrace) == 24


def test_a_shared_day_is_found_although_one_of_its_rows_was_corrected(headrace):
    load_orders(headrace, "a.csv", make_days([1, 2, 3]))
    content = make_days([3, 4, 5]).replace("4,2.5,2024-01-03", "40,2.5,2024-01-03")
    assert "shares 11 of its 36 rows" in load_orders(headrace, "b.csv", content, exit_code=1)


def test_a_correction_supersedes_one_of_several_similar_files(headrace):
    weeks = [make_sales_lines("a", 20) + f"week{week},P,1,1\n" for week in range(3)]
    for week, lines in enumerate(weeks):
        headrace.load_sales(f"week{week}.csv", lines, "--again")
    corrected = weeks[1].replace("a3,P0,4", "a3,P0,40")
    assert "--replace-load" in headrace.load_sales("fix.csv", corrected, "--replace", exit_code=1)
    assert "Supersedes load 2." in headrace.load_sales("fix.csv", corrected, "--replace-load=2")
    corrected = weeks[2].replace("a3,P0,4", "a3,P0,14")
    assert "Supersedes load 3." in headrace.load_sales("week2.csv", corrected, "--replace")
    assert fetch_active(headrace, "sum(item_count)") == 3 * 211 + 36 + 10


def test_a_cumulative_file_supersedes_every_load_that_it_covers(headrace):
    parts = [make_sales_lines("a", 30), make_sales_lines("b", 9), make_sales_lines("c", 2)]
    for index, lines in enumerate(parts):
        headrace.load_sales(f"{index}.csv", lines)
    output = headrace.load_sales("all.csv", "".join(parts) + "new,P,1,1\n", "--replace")
    assert "Supersedes loads 1, 2, 3." in output and fetch_active(headrace) == 42


def test_replace_load_still_compares_with_the_other_loads(headrace):
    for day in (1, 2):
        load_orders(headrace, f"{day}.csv", make_days([day]))
    both = make_days([1]) + make_days([2], price="3").removeprefix(HEADER)
    output = load_orders(headrace, "both.csv", both, "--replace-load=2", exit_code=1)
    assert "load 1" in output and "--deduplicate" in output
    load_orders(headrace, "both.csv", both, "--replace-load=2", "--deduplicate")
    assert fetch_active(headrace, TOTAL) == 78 * Decimal("5.5")
    assert "superseded" in load_orders(headrace, "x.csv", both, "--replace-load=2", exit_code=2)


def test_replace_finds_a_renamed_file_in_which_every_price_changed(headrace):
    load_orders(headrace, "a.csv", make_days([1]))
    load_orders(headrace, "b.csv", make_days([1], price="3"), "--replace")
    assert fetch_active(headrace, TOTAL) == 234


def test_undo_refuses_while_a_deduplicated_load_depends_on_the_rows(headrace):
    load_orders(headrace, "a.csv", make_days([1, 2]))
    load_orders(headrace, "b.csv", make_days([2, 3]), "--deduplicate")
    assert "left out of load 2" in headrace("undo", 1, exit_code=1)
    for load_id in (2, 1):
        headrace("undo", load_id)
    assert fetch_active(headrace) == 0


def test_deduplication_does_not_bring_back_a_corrected_row(headrace):
    load_orders(headrace, "a.csv", make_days([1, 2]))
    load_orders(
        headrace,
        "a.csv",
        make_days([1, 2]).replace("4,2.5,2024-01-02", "40,2.5,2024-01-02"),
        "--replace",
    )
    output = load_orders(headrace, "b.csv", make_days([2, 3]), "--deduplicate", exit_code=1)
    assert "rows of load 1 that load 2 corrected" in output


def test_a_deduplicated_file_that_is_reloaded_stays_deduplicated(headrace):
    load_orders(headrace, "a.csv", make_days([1, 2]))
    for flag in ("--deduplicate", "--replace"):
        load_orders(headrace, "b.csv", make_days([2, 3]), flag)
    assert fetch_active(headrace, "count(*), max(_load_id)") == (36, 3)


def test_deduplicating_by_default_refuses_a_changed_row_but_takes_a_late_one(headrace):
    option = "--set=on_overlap=deduplicate"
    load_orders(headrace, "a.csv", make_days([1, 2]))
    changed = make_days([2, 3]).replace("4,2.5,2024-01-02", "40,2.5,2024-01-02")
    output = load_orders(headrace, "b.csv", changed, option, exit_code=1)
    assert "changes or lacks others" in output
    late = make_days([2, 3]).replace("c5,", "late,P,1,1,2024-01-02\nc5,", 1)
    load_orders(headrace, "b.csv", late, option)
    assert fetch_active(headrace) == 37


def test_overlaps_within_one_command_are_found(headrace):
    paths = [headrace.write_file(f"{day}.csv", make_days([day, day + 1])) for day in (1, 2, 3)]
    headrace("load", "sales.orders", *paths, "--deduplicate")
    assert fetch_active(headrace) == 48


def test_rows_with_no_date_are_compared_too(headrace):
    undated = "".join(f"u{n},P,1,1,\n" for n in range(20))
    load_orders(headrace, "a.csv", make_days([1], 2) + undated)
    assert "shares 20" in load_orders(headrace, "b.csv", make_days([9], 2) + undated, exit_code=1)


def test_another_currency_is_refused_until_the_first_is_gone(headrace):
    headrace.load_sales("a.csv", "a,P,1,$10\n")
    headrace.load_sales("b.csv", "b,P,1,USD 11\n")
    output = headrace.load_sales("c.csv", "c,P,1,¥1500\n", exit_code=1)
    assert "item_cost is in ¥ in c.csv, but in USD in load 1" in output
    for load_id in (1, 2):
        headrace("undo", load_id)
    headrace.load_sales("c.csv", "c,P,1,¥1500\n")


def test_a_date_order_is_borrowed_only_for_the_same_spelling(headrace):
    load_orders(headrace, "us.csv", HEADER + "a,P,1,1,01/31/2024\n")
    german = HEADER.replace(",", ";") + "b;P;1;1;01.02.2024\n"
    assert "--set date_order=dmy" in load_orders(headrace, "de.csv", german, exit_code=1)
    load_orders(headrace, "de_proof.csv", german.replace("01.02", "13.02"))
    load_orders(headrace, "de.csv", german)
    load_orders(headrace, "us_later.csv", HEADER + "c,P,1,1,03/04/2024\n")
    assert headrace.fetch_active_rows("sales_orders", "strftime(sold_at, '%b %d')") == [
        ("Jan 31",), ("Feb 13",), ("Feb 01",), ("Mar 04",)
    ]  # fmt: skip


@pytest.mark.parametrize(
    "lines", ["a,P,5000000000000000000,1\n" * 2, f"a,P,5000000000000000000,{'9' * 20}\n"]
)
def test_an_undone_load_cannot_fail_the_sales_build(headrace, lines):
    headrace.load_sales("a.csv", make_sales_lines("a"))
    headrace.load_sales("huge.csv", lines)
    headrace.load_sales("b.csv", make_sales_lines("b"))
    assert "int_sales__load_days" in headrace("run", "sales", exit_code=1)
    headrace("undo", 2)
    for flags in ([], ["--all"]):
        headrace("run", "sales", *flags)
        assert headrace.sum_delivered_items() == 156


def test_an_undone_load_cannot_fail_a_users_model(editable_project):
    project = editable_project
    project("add", "own", project.write_file("a.csv", "code,n\n1,1\n"))
    project.edit_project_file(
        "models/staging/own/stg_own__own.sql", "    code,", "    cast(code as int64) as code,"
    )
    (project.project_root / "models/staging/own/large.sql").write_text(
        "{{ config(materialized='table') }} select * from {{ ref('stg_own__own') }} where code > 1"
    )
    project.load_file("own.own", "b.csv", "code,n\nx,2\n")
    project.load_file("own.own", "c.csv", "code,n\n3,3\n")
    assert "Conversion Error" in project("run", "own", exit_code=1)
    project("undo", 2)
    project("run", "own")
    assert project.fetch_all("select code from staging.large") == [(3,)]


@pytest.mark.services
def test_bigquery_compares_only_the_loads_whose_dates_overlap(
    bigquery_headrace, recorded_statements
):
    paths = [bigquery_headrace.write_file(f"{day}.csv", make_days([day])) for day in (1, 2, 3)]
    bigquery_headrace("load", "sales.orders", *paths)
    assert not [sql for sql in recorded_statements if "shared_keys" in sql]
    load_orders(bigquery_headrace, "again.csv", make_days([3, 4]), "--deduplicate")
    scans = [
        scan
        for sql in recorded_statements
        if "row_key" in sql
        for scan in sql.split("`sales_orders`")[1:]
    ]
    assert scans and all(scan.startswith(" where _load_id in (3)") for scan in scans)
    assert bigquery_headrace.get_status()["loads"][-1]["rows_duplicate"] == 12
