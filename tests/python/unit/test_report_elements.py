"""The report's queries and its size limit, on a DuckDB table with no dbt."""

import json
from contextlib import closing
from dataclasses import replace
from datetime import date, timedelta
from types import SimpleNamespace

import pytest
import yaml
from support.harness import ROOT

from headrace.dbt.meta import parse_model_meta
from headrace.delivery.paths import redact_paths
from headrace.report.budget import encode_element, fit_elements
from headrace.report.elements.factory import query_elements
from loaders.config.targets import read_target
from loaders.errors import UsageError
from loaders.state.load import Load
from loaders.state.migrations import prepare_warehouse
from loaders.warehouses.factory import open_warehouse
from loaders.warehouses.records import RelationPath


def select_days(first, last, columns="1000 as n", step="1 day"):
    days = f"generate_series(date '{first}', date '{last}', interval '{step}')"
    return f"select d, {columns} from (select generate_series::date as d from {days})"


@pytest.fixture(scope="module")
def query_element(tmp_path_factory):
    """A function from a model's SQL and one declaration to the element that the page gets."""
    directory = tmp_path_factory.mktemp("elements")
    target = replace(read_target(ROOT, "duckdb"), settings={"path": str(directory / "w.duckdb")})

    def query(sql, kind, declaration, loaded_on=None, loads=()):
        """Each of `loads` is a first date, a last date, and any other values of its ledger row."""
        warehouse.execute_script("delete from raw.loads;")
        for load_id, (first, last, *values) in enumerate(loads):
            row = {"load_id": load_id, "source": "p.a", "origin": "a.csv", "size_bytes": 1}
            row |= {"first_date": first, "last_date": last} | dict(*values)
            warehouse.commit([Load(**row)])
        warehouse.execute_script(f"create or replace table m as {sql};")
        meta = parse_model_meta({kind: [yaml.safe_load(f"{{{declaration}}}")]}, "meta")
        path = RelationPath("w", "main", "m")
        model = SimpleNamespace(name="m", path=path, key=(), report_elements=meta.report_elements)
        model.source_names = ["p.a", "p.b"]
        (element,) = query_elements(warehouse, {"model.p.m": model}, {"m": model}, loaded_on, 1)
        return json.loads(bytes(encode_element(element)))

    with closing(open_warehouse(target, directory)) as warehouse:
        prepare_warehouse(warehouse)
        yield query


def get_points(chart, axis="", index=0):
    return chart["items"][index]["values"][axis]


def get_axis_names(chart):
    return [axis["name"] for axis in chart["axes"]]


@pytest.mark.parametrize(
    ("first", "last", "loaded_on", "expected"),
    [
        ("2024-01-01", "2024-03-09", None, ["2024-02-01", "2024-01-01"]),
        ("2024-01-01", "2024-03-31", None, ["2024-03-01", "2024-02-01"]),
        ("2024-01-01", "2024-03-31", date(2024, 3, 31), ["2024-02-01", "2024-01-01"]),
        ("2024-01-02", "2024-03-09", None, ["2024-02-26", "2024-02-19"]),
        ("2024-01-02", "2024-01-04", None, ["2024-01-04", "2024-01-03"]),
        ("2024-01-02", "2024-01-03", date(2024, 1, 3), []),
        ("0001-01-01", "0001-01-01", None, []),
    ],
)
def test_a_card_compares_only_whole_periods(query_element, first, last, loaded_on, expected):
    card = query_element(select_days(first, last), "cards", "value: n, date: d", loaded_on)
    assert [period["range"][0] for period in card["periods"]] == expected


@pytest.mark.parametrize(
    ("values", "declaration", "expected"),
    [
        ((200, 150), "", {"sign": -1, "difference": -50, "ratio": -0.25}),
        ((0, 5), "", {"sign": 1, "difference": 5}),
        ((-10, -5), "", {"sign": 1, "difference": 5}),
        ((0.5, 0.25), "format: percent", {"sign": -1, "difference": -0.25}),
        ((5, "null"), "aggregate: avg", None),
        (("null", 5), "", None),
    ],
)
def test_a_change_is_relative_only_to_a_positive_amount(
    query_element, values, declaration, expected
):
    sql = "from (values (date '2024-01-02', {}), ('2024-01-03', {})) t(d, n)".format(*values)
    assert query_element(sql, "cards", f"value: n, date: d, {declaration}")["change"] == expected


@pytest.mark.parametrize(
    ("amounts", "declaration", "expected"),
    [
        ("2.67, 2.68", "aggregate: avg, format: money", 2.68),
        ("1.0049999", "format: money", 1),
        ("-1.005", "format: money", -1.01),
        ("90071992547409930.01, 0.01", "format: money", "90071992547409930.02"),
        ("0.000123", "", 0.00012),
        ("0.123449", "format: percent", 0.123),
    ],
)
def test_a_figure_is_rounded_once_and_exactly(query_element, amounts, declaration, expected):
    sql = f"select unnest([{amounts}])::decimal(38, 9) as n"
    assert query_element(sql, "cards", f"value: n, {declaration}")["value"] == expected


def test_a_missing_day_is_zero_in_a_sum_and_unknown_in_an_average(query_element):
    sql = "from (values (date '2024-01-02', 4), ('2024-01-04', null), ('2024-01-05', 6)) t(d, n)"
    for declaration, expected in {
        "": [4, 0, None, 6],
        "missing: unknown": [4, None, None, 6],
        "aggregate: avg": [4, None, None, 6],
        "aggregate: count": [1, 0, 0, 1],
    }.items():
        chart = query_element(sql, "charts", f"type: line, x: d, y: n, {declaration}")
        assert get_points(chart, "day") == expected, declaration


QUARTER = select_days("2024-01-01", "2024-03-31")
AROUND_GAP = [("2024-01-01", "2024-03-03"), ("2024-03-11", "2024-03-31")]
IN_GAP = "d between '2024-03-04' and '2024-03-10'"


def query_card_and_chart(query_element, sql, loads, declaration=""):
    return (
        query_element(sql, "cards", f"value: n, date: d, {declaration}", loads=loads),
        query_element(sql, "charts", "type: line, x: d, y: n", loads=loads),
    )


def get_compared_days(card):
    return card["grain"], [period["range"][0] for period in card["periods"]]


@pytest.mark.parametrize(
    "sql",
    [f"from ({QUARTER}) where not {IN_GAP}", f"select d, if({IN_GAP}, 0, n) as n from ({QUARTER})"],
)
@pytest.mark.parametrize(
    "other_loads",
    [
        [],
        [("2024-03-04", "2024-03-10", {"status": "undone"})],
        [("2024-03-04", "2024-03-10", {"revision": 2})],
        [("2024-01-01", "2024-03-31", {"source": "p.b"})],
        [(day, day, {"source": "p.b"}) for day in ("2023-01-01", "2024-03-07")],
    ],
)
def test_days_between_files_are_neither_zero_nor_compared(query_element, sql, other_loads):
    card, chart = query_card_and_chart(query_element, sql, AROUND_GAP + other_loads)
    assert get_compared_days(card) == ("week", ["2024-03-25", "2024-03-18"])
    assert get_points(chart, "day") == [1000] * 63 + [None] * 7 + [1000] * 21
    assert get_points(chart, "week")[8:11] == [7000, None, 7000]
    assert chart["items"][0]["partial"]["month"] == {"2": "24 of 31 days"}


@pytest.mark.parametrize(
    "loads",
    [
        [("2024-01-01", "2024-03-31")],
        [*AROUND_GAP, ("2024-02-01", "2024-03-10")],
        [(*dates, {"size_bytes": None}) for dates in AROUND_GAP],
    ],
)
def test_days_with_no_rows_inside_a_file_or_a_stream_are_zero(query_element, loads):
    card, chart = query_card_and_chart(query_element, f"from ({QUARTER}) where not {IN_GAP}", loads)
    assert (card["grain"], card["change"]["difference"]) == ("month", -5000)
    assert get_points(chart, "day")[63:70] == [0] * 7
    assert not chart["items"][0]["partial"]["month"]


def test_daily_files_may_skip_weekends(query_element):
    days = [date(2024, 1, 1) + timedelta(days=n) for n in range(92)]
    loads = [(day, day) for day in days if day.weekday() < 5]
    sql = f"from ({select_days(days[0], days[-1])}) where isodow(d) < 6"
    card, chart = query_card_and_chart(query_element, sql, loads)
    assert get_compared_days(card) == ("month", ["2024-03-01", "2024-02-01"])
    assert get_points(chart, "day")[4:8] == [1000, None, None, 1000]
    assert chart["items"][0]["partial"]["month"] == {"3": "1 of 30 days"}
    card, _ = query_card_and_chart(query_element, sql, loads, "period: day")
    assert get_compared_days(card) == ("day", ["2024-04-01", "2024-03-29"])

    del loads[-2]
    card, chart = query_card_and_chart(query_element, f"{sql} and d != '2024-03-29'", loads)
    assert card["change"] is None
    assert chart["items"][0]["partial"]["month"]["2"] == "30 of 31 days"


@pytest.mark.parametrize(("skipped_month", "expected"), [(2, 0), (4, None)])
def test_a_monthly_row_that_was_not_loaded_is_not_compared(query_element, skipped_month, expected):
    sql = select_days("2024-01-01", "2024-06-01", step="1 month")
    days = [date(2024, month, 1) for month in range(1, 7) if month != skipped_month]
    sql = f"from ({sql}) where month(d) != {skipped_month}"
    card, chart = query_card_and_chart(query_element, sql, [(day, day) for day in days])
    assert get_points(chart, "month") == [None if n == skipped_month else 1000 for n in range(1, 7)]
    assert (card["change"] and card["change"]["difference"]) == expected


def test_rows_that_cover_a_week_are_never_drawn_as_days(query_element):
    weekly = select_days("2024-01-07", "2024-03-31", "'w' as g, 70 as n, 7 as k", "7 day")
    daily = select_days("2024-01-01", "2024-03-31", "'d' as g, 1 as n, 1 as k")
    declaration = "type: line, x: d, y: n, days: k, picker: g"
    fillers = select_days("2024-01-01", "2024-01-06", "'w' as g, 0 as n, 0 as k")
    weekly += f" union all {fillers}"
    assert get_axis_names(query_element(weekly, "charts", declaration)) == ["week", "month"]

    chart = query_element(f"{weekly} union all {daily}", "charts", declaration)
    assert chart["default_axis"] == "week" and set(get_points(chart, "day")) == {None}
    assert (set(get_points(chart, "week")), set(get_points(chart, "week", 1))) == ({70}, {7})
    assert list(chart["items"][0]["partial"]["month"].values()) == [
        "28 of 31 days",
        "28 of 29 days",
        "35 days, not 31",
    ]
    rate = query_element(weekly, "charts", f"{declaration}, per: k")
    assert get_points(rate, "month") == [10] * 3 and not rate["items"][0]["partial"]["month"]


@pytest.mark.parametrize(
    ("first", "step", "expected"),
    [("2020-01-05", "7 day", ""), ("2020-01-01", "1 month", "month"), ("2020-01-01", "1 year", "year")],
)  # fmt: skip
def test_regularly_spaced_rows_get_no_finer_axis(query_element, first, step, expected):
    sql = select_days(first, "2023-06-30", step=step)
    chart = query_element(sql, "charts", "type: line, x: d, y: n")
    assert get_axis_names(chart) == [expected] and set(get_points(chart, expected)) == {1000}
    assert not chart["items"][0]["partial"][expected]


def test_since_and_as_of_mark_the_partial_rows_of_a_monthly_model(query_element):
    sql = select_days("2024-01-01", "2024-03-01", "1 as n, d + 19 as a, d + 8 as b", "1 month")
    chart = query_element(sql, "charts", "type: column, x: d, y: n, since: a, as_of: m.b")
    assert chart["items"][0]["partial"]["month"] == {"0": "12 of 31 days", "2": "9 of 31 days"}


def test_rows_dated_at_month_end_are_partial_after_as_of(query_element):
    sql = select_days("2024-01-01", "2024-04-01", "last_day(d) as e, d + 8 as b", "1 month")
    chart = query_element(sql, "charts", "type: column, x: e, aggregate: count, as_of: b")
    assert chart["items"][0]["partial"]["month"] == {"3": "9 of 30 days"}
    card = query_element(sql, "cards", "aggregate: count, date: e, as_of: b")
    assert [period["range"][1] for period in card["periods"]] == ["2024-03-31", "2024-02-29"]


def test_a_series_that_ends_early_has_its_own_partial_period(query_element):
    sql = select_days("2024-01-01", "2024-01-14", "unnest(['a', 'b']) as g, 1 as n")
    sql = f"from ({sql}) where g = 'a' or d < '2024-01-10'"
    chart = query_element(sql, "charts", "type: line, x: d, y: n, picker: g, missing: unknown")
    assert [item["partial"]["week"] for item in chart["items"]] == [{}, {"1": "2 of 7 days"}]


def test_extreme_dates_keep_every_row_on_the_default_axis(query_element):
    sql = "select unnest(['0001-01-02', '2024-05-06', '9999-12-31'])::date as d"
    chart = query_element(sql, "charts", "type: line, x: d, aggregate: count")
    assert sum(get_points(chart, chart["default_axis"])) == 3
    assert chart["axes"][0]["note"] == "Only the latest 2,000 days."


def test_a_picker_offers_its_highest_values_and_counts_the_rest(query_element):
    sql = "select nullif(range, 999) as g, range as n, 1 as x from range(1000)"
    chart = query_element(sql, "charts", "type: column, x: x, y: n, picker: g")
    names = [item["name"] for item in chart["items"]]
    assert (names[:2], len(names), chart["item_count"]) == (["(none)", "998"], 300, 1000)
    assert get_points(chart) == [999]


@pytest.mark.parametrize(
    "x", ["range", "range * 7919", "range / 10", "(range * 0.1)::decimal(9, 1)", "-range / 3", "range % 2 = 0", "(range % 9)::text", "0.5"]
)  # fmt: skip
def test_any_number_or_text_axis_counts_each_row_once(query_element, x):
    sql = f"select {x} as x from range(1000)"
    chart = query_element(sql, "charts", "type: column, x: x, aggregate: count")
    assert sum(filter(None, get_points(chart))) == 1000 and len(get_points(chart)) <= 400


@pytest.mark.parametrize("x", ["1000000000000000000 + range", "range / 10 - 50"])
def test_evenly_spread_numbers_fill_equal_steps(query_element, x):
    chart = query_element(
        f"select {x} as x from range(1000)", "charts", "type: column, x: x, aggregate: count"
    )
    assert get_points(chart) == [5] * 200


def test_a_long_text_axis_says_what_it_leaves_out(query_element):
    sql = "select range::text as x from range(1000)"
    chart = query_element(sql, "charts", "type: column, x: x, aggregate: count")
    assert chart["axes"][0]["note"] == "Only the first 400 of 1,000 values."
    assert get_points(chart) == [1] * 400


def test_a_table_keeps_the_first_rows_of_each_partition(query_element):
    sql = "select nullif(range % 3, 0) as g, if(range % 3 = 0, -range, range) as n from range(30)"
    table = query_element(sql, "tables", "order_by: [n desc], limit: 7, partition_by: g")
    assert [n for _, n in table["items"]] == [29, 28, 26, 25, 0, -3]
    assert (table["item_count"], table["partition"]["row_count"]) == (30, 2)


@pytest.mark.parametrize("row_count", [1, 2001])
def test_a_table_of_any_size_keeps_values_of_every_type(query_element, row_count):
    sql = """select 9007199254740993 as "left", 0.1::decimal(38, 9) as b, 'nan'::double as c, true as d,
        timestamp '2024-01-02 03:04:05' as e, [1, 2] as f, null::text as g,
        12345678901234567.891 as h, 100::decimal(38, 9) as i, 5::hugeint as j, date '2024-01-02' as k,
        '00000000-0000-0000-0000-000000000001'::uuid as l, time '03:04' as m, 'a'::blob as n"""
    sql += f" from range({row_count})"
    expected = ["9007199254740993", 0.1, "nan", "true", "2024-01-02 03:04:05", "[1, 2]", None]
    expected += ["12345678901234567.891", 100, 5, "2024-01-02"]
    expected += ["00000000-0000-0000-0000-000000000001", "03:04:00", "61"]
    assert query_element(sql, "tables", "")["items"] == [expected] * row_count
    assert query_element(sql, "tables", "columns: [left]")["items"] == [expected[:1]] * row_count


@pytest.mark.parametrize(
    "value", ["interval 1 month", "date '10000-01-01'", "'01'::bit", "map {1: 2}"]
)
def test_a_large_table_shows_rare_types(query_element, value):
    small, large = (
        query_element(f"select {value} as a from range({n})", "tables", "") for n in (1, 2001)
    )
    assert large["items"] == small["items"] * 2001


@pytest.mark.parametrize(
    ("kind", "declaration", "expected"),
    [
        ("cards", "value: absent", "absent"),
        ("cards", "value: t, aggregate: max", 'must be a number, not "a"'),
        ("charts", "type: line, x: f, aggregate: count", "Keep it finite"),
        ("charts", "type: line, x: '[1]', aggregate: count", "x must be"),
        ("cards", """aggregate: count, date: "date '10000-01-01'" """, "outside the years"),
        ("tables", "order_by: [absent desc]", "absent"),
    ],
)
def test_an_invalid_expression_is_the_elements_error(query_element, kind, declaration, expected):
    sql = "select 'a' as t, 'inf'::double as f"
    assert expected in query_element(sql, kind, declaration)["error"]


@pytest.mark.parametrize(
    ("meta", "expected"),
    [
        ("crads: []", "nearest valid key is cards"),
        ("cards: [{value: a, perod: week}]", "cards[0] has the unknown key perod"),
        ("cards: [{title: A}]", "value is required"),
        ("charts: [{x: a, y: [b, c], picker: d}]", "picker needs a single y"),
        ("charts: [{x: a, y: b, format: euro}]", '"money"'),
        ("tables: [{columns: [a, {value: b, fromat: money}]}]", "columns[1] has the unknown key"),
        ("tables: [{limit: 50001}]", "from 1 to 50000"),
    ],
)
def test_an_invalid_declaration_is_refused_by_name(meta, expected):
    with pytest.raises(UsageError) as error:
        parse_model_meta(yaml.safe_load(meta), "meta")
    assert expected in str(error.value)


@pytest.mark.parametrize("table_count", [1, 3, 40, 400])
def test_elements_fit_the_limit_and_the_small_ones_stay_whole(table_count):
    header = dict.fromkeys(["kind", "id", "model", "model_id", "title"], "x")
    table = encode_element(header | {"items": [["<é" * 20]] * 500, "item_count": 500})
    card = encode_element(header | {"value": 1})
    fitted = fit_elements([card, *[table] * table_count], 100_000)
    kept = [bytes(each) for each in fitted if each is not None]
    assert len(fitted) == table_count + 1 and kept[0] == bytes(card)
    assert min(len(table) * table_count, 80_000) <= len(b",".join(kept)) <= 100_000
    assert {json.loads(each)["item_count"] for each in kept[1:]} == {500}


def test_messages_lose_their_directories(tmp_path):
    project = SimpleNamespace(root=tmp_path / "p", data_directory=tmp_path / "p/data")
    message = f'{tmp_path}/p/models/a.sql, "{tmp_path}/My Files/b.csv", sqlite:///{tmp_path}/c.db: "/cart/pay" and https://a.example/tmp/d'
    expected = './models/a.sql, "b.csv", sqlite:///c.db: "/cart/pay" and https://a.example/tmp/d'
    assert redact_paths(message, project) == expected
