"""Among many earlier loads, an input is compared only with those that may share a row."""

from unittest import mock

import pytest
from support.harness import SALES_HEADER, make_sales_lines

from loaders.load import row_index
from loaders.load.comparison import RowComparer
from loaders.state.load import Load
from loaders.warehouses.duckdb import DuckDBWarehouse

FILE_COUNT = 24


def write_undated_files(headrace, file_count=FILE_COUNT):
    for index in range(file_count):
        lines = make_sales_lines(f"{chr(ord('a') + index % 26)}{index // 26 + 1}-")
        path = headrace.write_file(f"files/{index:03}.csv", SALES_HEADER + lines)
    return path.parent


def write_dated_files(headrace, month, file_count):
    for day in range(1, file_count + 1):
        lines = make_sales_lines("dated").replace("\n", f",2024-{month:02}-{day:02}\n")
        header = SALES_HEADER.replace("\n", ",date\n")
        path = headrace.write_file(f"{month}/{day:02}.csv", header + lines)
    return path.parent


def spy_on(owner, name):
    return mock.patch.object(owner, name, autospec=True, side_effect=getattr(owner, name))


def test_each_of_many_undated_files_is_read_back_a_constant_number_of_times(headrace, monkeypatch):
    monkeypatch.setattr("loaders.load.loader.INPUTS_PER_COMMIT", 25)
    fetch_frame, row_counts, scans = DuckDBWarehouse.fetch_staged_frame, [], []

    def count_rows(warehouse, sql):
        frame = fetch_frame(warehouse, sql)
        row_counts.append(frame.height)
        if "_load_id >" not in sql:
            scans.append(sql)
        return frame

    monkeypatch.setattr(DuckDBWarehouse, "fetch_staged_frame", count_rows)
    with spy_on(RowComparer, "compare_loads") as compare_loads:
        headrace("load", "sales.orders", write_undated_files(headrace, 60))
    assert headrace.fetch_one("select count(*) from raw.sales_orders") == 60 * 12
    # Only the first four files are compared with every earlier one.
    assert sum(len(call.args[1]) for call in compare_loads.call_args_list) == sum(range(4))
    assert len(scans) == 3 + row_index.SCANS_BEFORE_INDEXING
    assert sum(row_counts) <= 2 * 60 * 12


def test_one_undated_load_is_not_compared_with_each_later_file(headrace):
    headrace.load_sales("undated.csv", make_sales_lines("undated"))
    directory = write_dated_files(headrace, 1, 20)
    with spy_on(RowComparer, "compare_loads") as compare_loads:
        assert "240 rows" in headrace("load", "sales.orders", directory)
    assert sum(len(call.args[1]) for call in compare_loads.call_args_list) == 8


def test_more_files_of_new_days_make_no_more_ledger_queries(headrace):
    headrace("load", "sales.orders", write_dated_files(headrace, 1, 1))
    query_counts = set()
    for month, file_count in [(2, 3), (3, 30)]:
        with spy_on(DuckDBWarehouse, "fetch_rows") as fetch_rows:
            headrace("load", "sales.orders", write_dated_files(headrace, month, file_count))
        query_counts.add(fetch_rows.call_count)
    assert len(query_counts) == 1


def test_a_repeat_of_a_loaded_day_is_found_after_files_of_new_days(headrace):
    loaded = write_dated_files(headrace, 1, 1) / "01.csv"
    headrace("load", "sales.orders", loaded)
    directory = write_dated_files(headrace, 2, 3)
    (directory / "99.csv").write_text(loaded.read_text().replace("2.5", "2.50"))
    output = headrace("load", "sales.orders", directory, exit_code=1)
    assert "99.csv: the input shares 12 of its 12 rows with load 1" in output


def test_an_undated_file_does_not_fetch_the_whole_ledger(headrace):
    headrace("load", "sales.orders", write_undated_files(headrace, 40))
    with mock.patch.object(Load, "from_row", side_effect=Load.from_row) as from_row:
        assert "12 rows" in headrace.load_sales("new.csv", make_sales_lines("new"))
    assert from_row.call_count <= 10


@pytest.mark.parametrize("max_indexed_rows", [1000, -1], ids=["indexed", "scanned"])
def test_repeats_are_found_among_many_loads(headrace, monkeypatch, max_indexed_rows):
    monkeypatch.setattr(row_index, "MAX_INDEXED_ROWS", max_indexed_rows)
    directory = write_undated_files(headrace)
    repeats = {
        "100_first.csv": SALES_HEADER + make_sales_lines("a1-", 11),
        "101_latest.csv": SALES_HEADER + make_sales_lines(" 00x1-", 11),
        "102_more_columns.csv": SALES_HEADER.replace("\n", ",date\n")
        + make_sales_lines("c1-").replace("\n", ",2024-01-01\n"),
        "103_fewer_columns.csv": "product_id,item_count,line_total,customer_name\n"
        + "".join(f"P{n % 3},{n + 1},9,d1-{n}\n" for n in range(12)),
    }
    for name, content in repeats.items():
        (directory / name).write_text(content)
    headrace("load", "sales.orders", directory, exit_code=1)
    messages = headrace.fetch_all(
        "select regexp_extract(message, 'shares (\\d+) .*? with load (\\d+)', ['rows', 'load']) "
        "from raw.loads where status = 'refused' order by load_id"
    )
    assert [(int(m["rows"]), int(m["load"])) for (m,) in messages] == [
        (11, 1), (11, FILE_COUNT), (12, 3), (12, 4)
    ]  # fmt: skip


def test_a_file_edited_in_place_is_found_among_many_loads(headrace):
    directory = write_undated_files(headrace)
    headrace("load", "sales.orders", directory)
    path = directory / "005.csv"
    path.write_text(path.read_text().replace("2.5", "3.5"))
    output = headrace("load", "sales.orders", path, exit_code=1)
    assert "has other values in the same rows as load 6" in output


def test_a_coarser_repeat_is_found_after_a_load_that_was_deduplicated_to_one_row(headrace):
    def write_orders(name, prefix, time, extra_line=""):
        lines = make_sales_lines(prefix).replace("\n", f",2024-01-01{time}\n")
        header = SALES_HEADER.replace("\n", ",date\n")
        return headrace.write_file(f"files/{name}.csv", header + lines + extra_line)

    for index, prefix in enumerate("abcdefgh"):
        write_orders(index, prefix, " 10:20:30")
    write_orders("x", "a", "", "new,P,1,1,2024-01-01\n")
    path = write_orders("y", "b", "", "newer,P,1,1,2024-01-01\n")
    headrace("load", "sales.orders", path.parent, "--deduplicate")
    assert headrace.fetch_one("select count(*) from raw.sales_orders") == 8 * 12 + 2
