"""What `add` and `load` make of a file's structure, and what they say about it."""

import random
import sys
from datetime import date, datetime

import pytest
from support.harness import ROOT, SALES_HEADER
from support.inputs import edit_zip, make_arrow_parquet, make_xlsx
from support.random_tables import make_random_table
from support.reading import read_undeclared

from loaders.errors import HeadraceError

PARTITION = make_arrow_parquet({"customer": ["A"], "sku": ["P"], "qty": [1], "price": [2]})


@pytest.mark.slow
def test_random_tables_are_read_exactly_or_refused():
    ordinary_count = read_count = 0
    for seed in range(150):
        table = make_random_table(random.Random(seed))
        ordinary_count += table.is_ordinary
        try:
            rows = read_undeclared(table.content, table.file_name).rows
        except HeadraceError as error:
            assert "--set" in str(error), seed
        else:
            assert rows == table.rows, seed
            read_count += table.is_ordinary
    assert read_count > 0.75 * ordinary_count > 0


@pytest.mark.slow
def test_add_loads_random_tables_exactly_or_writes_nothing(editable_project):
    headrace, loaded_count = editable_project, 0
    for seed in range(1000, 1060):
        table, name = make_random_table(random.Random(seed)), f"t{seed}"
        path = headrace.write_file(table.file_name, table.content)
        if "refused" in headrace("add", name, path, exit_code={0, 1}):
            assert not (headrace.project_root / "models/staging" / name).exists(), seed
        else:
            assert headrace.fetch_active_rows(f"{name}_{name}") == table.rows, seed
            loaded_count += 1
    assert loaded_count > 20


def test_added_pipeline_reads_later_files_of_the_same_layout(editable_project):
    headrace = editable_project
    header = [["Fees, 2026"], ["Shop", None, "Fee", None, "Fee"], [None, None, "net", None, "net"]]
    first = make_xlsx(A=[*header, ["Ash", None, 5, None, 7, "late"], [], ["Source: the till"]])
    output = headrace("add", "fees", headrace.write_file("1.xlsx", first))
    assert '"Fees, 2026"' in output and '"Source: the till"' in output
    later = "Shop,,Fee,,Fee\n,,net,,net\nElm,x,11,,20\nOak,,23,,5\nTotal,,34,,25\n"
    output = headrace.load_file("fees.fees", "2.csv", later)
    assert 'not used: "column 2"; not found, and so NULL: column_6' in output
    expected = [("Ash", 5, 7, "late"), ("Elm", 11, 20, None), ("Oak", 23, 5, None)]
    assert headrace.fetch_active_rows("fees_fees") == expected


def test_unmatched_columns_are_named_once_for_each_set_of_headers(headrace):
    def load_sale(number, header):
        content = f"customer,sku,qty,price,{header}\nC{number},P,1,2,x\n"
        return headrace.load_file("sales.orders", f"{number}.csv", content)

    assert 'Columns not used: "Paid on"; not found, and so NULL: sold_at,' in load_sale(
        1, "Paid on"
    )
    assert "Columns not" not in load_sale(2, "Paid on")
    assert 'not used: "Till"' in load_sale(3, "Till")
    assert "Columns not" not in load_sale(4, "Paid on")


def test_shop_export_is_booked_on_its_own_date(headrace):
    content = "customer,sku,qty,price,Created at\nA,P,1,2,2026-01-13 10:00:00 -0500\n"
    headrace.load_file("sales.orders", "a.csv", content)
    assert headrace.fetch_active_rows("sales_orders", "sold_at") == [(datetime(2026, 1, 13, 15),)]


def test_equal_bytes_load_once_for_each_partition(headrace):
    for directory in ("date=2026-01-13", "date=2026-01-14", "run=2/date=2026-01-14"):
        headrace.write_file(f"in/{directory}/part-0.parquet", PARTITION)
    headrace.write_file("in/no_partition.parquet", PARTITION)
    for _ in range(2):
        headrace("load", "sales.orders", headrace.directory / "in")
        days = headrace.fetch_active_rows("sales_orders", "day(sold_at)")
        assert days == [(13,), (14,)]


@pytest.mark.parametrize("mode", ["append", "replace"])
def test_add_reads_a_partitioned_directory(editable_project, mode):
    headrace = editable_project
    for day in (13, 14):
        headrace.write_file(f"in/day=2026-01-{day}/part-0.parquet", PARTITION)
    headrace("add", "x", headrace.directory / "in", "--mode", mode)
    assert "skipped" in headrace("load", "x.x", headrace.directory / "in")
    assert headrace.fetch_active_rows("x_x", "day") == [(date(2026, 1, 13),), (date(2026, 1, 14),)]


def make_far_cell():
    rows = [SALES_HEADER.strip().split(","), ["A", "P", 1, 1]]
    return edit_zip(make_xlsx(A=rows), {b"</sheetData>": FAR_ROW + b"</sheetData>"})


FAR_ROW = b'<row r="1048576"><c r="CQ1048576" t="inlineStr"><is><t> </t></is></c></row>'


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "make_content", "exit_code", "expected"),
    [
        ("far.xlsx", make_far_cell, 1, "cell CQ1048576"),
        ("quotes.csv", lambda: SALES_HEADER + 'a0","p,1,1\n' * 200_000, 1, "quote is not closed"),
        ("blank.csv", lambda: SALES_HEADER + "\n" * (20 << 20) + "A,P,1,1\n", 0, "1 row from"),
        ("spaces.csv", lambda: SALES_HEADER + " \r\n" * (7 << 20) + "A,P,1,1\n", 0, "1 row from"),
        ("leading.csv", lambda: "\n" * (20 << 20) + SALES_HEADER + "A,P,1,1\n", 0, "1 row from"),
        ("blank.jsonl", lambda: "\n" * (20 << 20) + '{"a": 1}\n', 1, "no column"),
    ],
)
def test_degenerate_input_takes_bounded_time_and_memory(
    headrace, name, make_content, exit_code, expected
):
    command = ["headrace", "load", "sales.orders", headrace.write_file(name, make_content())]
    peak = ROOT / "bench" / "peak.py"
    limited = ["sh", "-c", 'ulimit -t 30; exec "$@"', "sh", sys.executable, peak, *command]
    output = headrace.run_command(*limited, exit_code=exit_code)
    assert expected in output
    assert int(output.split()[-1]) < 500 << 20
