"""Encodings, workbooks, Parquet, JSON and dates: a value is read as it was meant, or refused."""

import bz2
import json
import lzma
import uuid
from compression import zstd
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import pyarrow as pa
import pytest
from support.inputs import (
    edit_zip,
    make_arrow_parquet,
    make_formatted_xlsx,
    make_ods,
    make_xls,
    make_xlsx,
)
from support.reading import read_declared, read_undeclared

from loaders.config.sources import Column, Source
from loaders.errors import HeadraceError

HEADER = "customer,sku,qty,price,date\n"
SALE = {"customer": ["A"], "sku": ["P"], "qty": [1], "price": [2]}


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        ("gbk", "北方花店"),
        ("shift_jis", "さくら商店"),
        ("shift_jis", "タナカ"),
        ("cp1251", "Берёзка"),
        ("cp1251", "Уфа"),
        ("cp1253", "Αθήνα"),
        ("euc_kr", "서울상회"),
        ("big5", "台北書店"),
    ],
)
def test_other_encoding_is_refused_until_it_is_named(encoding, name):
    content = f"{HEADER}A,P,1,2,\n{name},P,1,2,\n".encode(encoding)
    with pytest.raises(HeadraceError, match=r"line 3 .*--set encoding="):
        read_declared(content)
    table = read_declared(content, encoding=encoding)
    assert table.rows[1][0] == name and f'Read as {encoding}, as in "{name}"' in table.notes


@pytest.mark.parametrize("filler_count", [0, 40_000])
@pytest.mark.parametrize("encodings", [("utf-8", "cp1252"), ("cp1252", "utf-8")])
def test_mixed_encodings_are_refused(encodings, filler_count):
    first, last = ("Café Nord,P,1,2,\n".encode(encoding) for encoding in encodings)
    with pytest.raises(HeadraceError, match=r"line \d+ .*mixes encodings"):
        read_declared(HEADER.encode() + first + b"A,P,1,2,\n" * filler_count + last)


def test_detected_encoding_is_named_unless_it_is_utf8():
    content = f"{HEADER}Café Nord,P,1,2,\n"
    assert 'Read as cp1252, as in "Café".' in read_declared(content.encode("cp1252")).notes
    assert "Read as utf-16" in read_declared(content.encode("utf-16")).notes
    assert "Read as" not in read_declared(content.encode("utf-8-sig")).notes


@pytest.mark.parametrize("module", [bz2, lzma, zstd])
def test_compressed_file_is_read_unless_it_is_cut_off(module):
    content = module.compress(f"{HEADER}A,P,1,2,\n".encode())
    assert read_declared(content).rows == [("A", "P", 1, 2, None, None, None, None)]
    with pytest.raises(HeadraceError, match="cut off"):
        read_declared(content[:-6])


FORMULA_SHEET = make_xlsx(A=[["customer", "sku", "qty", "sales"], ["A", "P", 2, "=C2*10"]])


def store_formula_result(result, is_recalculated_on_opening):
    replacements = {b"<v />": b"<v>%d</v>" % result}
    if not is_recalculated_on_opening:
        replacements[b' fullCalcOnLoad="1"'] = b""
    return edit_zip(FORMULA_SHEET, replacements)


@pytest.mark.parametrize(
    "content", [FORMULA_SHEET, store_formula_result(0, True)], ids=["none", "0"]
)
@pytest.mark.parametrize("read", [read_declared, read_undeclared])
def test_formula_with_no_result_is_refused(read, content):
    with pytest.raises(HeadraceError, match='row 2, "sales": the formula was never calculated'):
        read(content)


@pytest.mark.parametrize(("result", "is_recalculated"), [(20, True), (20, False), (0, False)])
def test_calculated_formula_is_read(result, is_recalculated):
    assert read_declared(store_formula_result(result, is_recalculated)).rows[0][4] == result


def test_formula_with_no_result_is_harmless_in_an_unused_column():
    content = make_xlsx(A=[["customer", "sku", "qty", "price", "x"], ["A", "P", 2, 3, "=C2"]])
    assert read_declared(content).rows == [("A", "P", 2, 3, None, None, None, None)]


@pytest.mark.parametrize(
    ("number_format", "expected"),
    [("00000", "00042"), ("000\\-00", "000-42"), ('"N"000', "N042"), ("0.00", "42"), ("0", "42")],
)
def test_code_keeps_the_zeros_that_its_format_shows(number_format, expected):
    rows = [[], [None, "customer", "sku", "qty", "price"], [None, "A", 42, 7, 2]]
    content = make_formatted_xlsx(rows, {"C": number_format, "D": number_format})
    assert read_declared(content).rows == [("A", expected, 7, 2, None, None, None, None)]


CODE_ROWS = [["customer", "sku", "qty", "price"], ["A", 42, 7, 2]]


def test_xls_and_ods_codes_keep_their_zeros():
    shown = b'office:value="42"><text:p>00042</text:p></table:table-cell>'
    ods = edit_zip(make_ods(A=CODE_ROWS), {b'office:value="42"/>': shown})
    for content in (make_xls("00000", A=CODE_ROWS), ods):
        assert read_declared(content).rows == [("A", "00042", 7, 2, None, None, None, None)]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b'office:value-type="float" office:value="7"', b'table:formula="of:=3+4"', "never calculated"),
        (b'office:value="2"/>', b'office:value="2"/></table:table-row><table:table-row table:number-rows-repeated="999998"><table:table-cell table:number-columns-repeated="90"/><table:table-cell office:value-type="float" office:value="1"/>', "cell CM1000000"),
    ],
    ids=["formula", "far cell"],
)  # fmt: skip
def test_ods_is_refused_like_xlsx(old, new, cause):
    with pytest.raises(HeadraceError, match=cause):
        read_declared(edit_zip(make_ods(A=CODE_ROWS), {old: new}))


def test_parquet_int96_keeps_a_far_date():
    columns = SALE | {"date": [datetime(9999, 12, 31)]}
    content = make_arrow_parquet(columns, use_deprecated_int96_timestamps=True, store_schema=False)
    assert read_declared(content).rows[0][5] == datetime(9999, 12, 31)


def test_parquet_types_are_kept():
    identifier = uuid.UUID(int=161)
    columns = {
        "ref": (["12"], "12"),
        "label": (["1.10"], "1.10"),
        "day": (["2026-01-13"], "2026-01-13"),
        "who": (pa.array([identifier.bytes], pa.uuid()), str(identifier)),
        "blob": ([b"\xff\x00"], "ff00"),
        "text": ([b"caf\xc3\xa9"], "café"),
        "took": ([timedelta(seconds=90)], "PT1M30S"),
        "start": ([time(9, 30, 1, 500)], "09:30:01.000500"),
        "seen": (
            pa.array([10**18], pa.timestamp("ns", "Asia/Tokyo")),
            datetime(2001, 9, 9, 1, 46, 40),
        ),
        "tags": ([["x", "y"]], '["x","y"]'),
        "ship": ([{"it's": "Ash", "fee": Decimal("1.25")}], '{"it\'s":"Ash","fee":1.25}'),
    }
    table = read_undeclared(make_arrow_parquet({k: v for k, (v, _) in columns.items()}))
    assert table.names == [*columns, "ship_it_s", "ship_fee"]
    assert table.rows == [(*(expected for _, expected in columns.values()), "Ash", 1.25)]


def test_partition_directories_are_columns():
    content, name = make_arrow_parquet(SALE), "date=2026-01-13/shop=S%C3%BCd/0.parquet"
    table = read_declared(content, name=name)
    assert table.rows[0][5] == datetime(2026, 1, 13) and 'not used: "shop"' in table.notes
    assert read_undeclared(content, name).rows == [("A", "P", 1, 2, date(2026, 1, 13), "Süd")]
    null_name = "date=__HIVE_DEFAULT_PARTITION__/0.parquet"
    assert read_declared(content, name=null_name).rows[0][5] is None
    assert read_declared(f"{HEADER}A,P,1,2,2020-02-02\n", name=name).rows[0][5].year == 2020


def test_json_numbers_are_as_written():
    columns = Column("text"), Column("amount", "numeric"), Column("geo", json=True)
    geo = '{"lat":51.123456789012345,"all":[1.50,1e2,"2.0",12345678901234567890]}'
    content = f'{{"text": 1.10, "amount": 123456789012345678e-2, "geo": {geo}}}\n'
    table = read_declared(content * 2, Source(columns=columns), "a.jsonl")
    assert table.rows == [("1.10", Decimal("1234567890123456.78"), geo)] * 2


def test_json_strings_stay_text_unless_they_are_dates():
    content = '{"a": "1.10", "b": "2026-01-13", "c": 1.10, "d": 51.123456789012345}\n'
    expected = ("1.10", date(2026, 1, 13), Decimal("1.1"), "51.123456789012345")
    assert read_undeclared(content, "a.jsonl").rows == [expected]


RECORDS = [{"who": "Ash", "qty": 2}, {"who": "Elm", "qty": 1}]
ROWS = [("Ash", 2), ("Elm", 1)]


@pytest.mark.parametrize(
    ("document", "rows"),
    [
        ({"data": RECORDS, "has_more": False, "errors": []}, ROWS),
        ({"count": 2, "shops": RECORDS}, ROWS),
        ({"response": {"shops": RECORDS}}, ROWS),
        ({"schema": {"fields": [{"name": "who"}]}, "data": RECORDS}, ROWS),
        ({"who": {"0": "Ash", "1": "Elm"}, "qty": {"0": 2, "1": 1}}, ROWS),
        ({"who": {"4": "Ash", "7": "Elm"}, "qty": {"4": 2, "7": 1}}, [("4", "Ash", 2), ("7", "Elm", 1)]),
        ({"who": ["Ash", "Elm"], "qty": [2, 1]}, ROWS),
        ({"columns": ["who", "qty"], "index": [0, 1], "data": ROWS}, ROWS),
        ({"u1": RECORDS[0], "u2": RECORDS[1]}, [("u1", "Ash", 2), ("u2", "Elm", 1)]),
        ({"data": {"u1": RECORDS[0], "u2": RECORDS[1]}}, [("u1", "Ash", 2), ("u2", "Elm", 1)]),
        ({"data": [{"who": "NaN", "qty": float("nan")}, RECORDS[1]]}, [("NaN", None), ("Elm", 1)]),
        (RECORDS[0], ROWS[:1]),
    ],
)  # fmt: skip
@pytest.mark.parametrize("indent", [None, 2])
def test_records_are_found_in_a_json_document(document, rows, indent):
    assert read_undeclared(json.dumps(document, indent=indent), "a.json").rows == rows


@pytest.mark.parametrize(
    ("document", "option", "value", "row_count"),
    [
        ({"open": RECORDS, "closed": RECORDS[:1]}, "record_path", "closed", 1),
        ({"order": "A", "lines": RECORDS}, "record_path", "lines", 2),
        ({"order": "A", "lines": RECORDS}, "record_path", ".", 1),
        ({"ash": RECORDS[0], "elm": RECORDS[1], "oak": RECORDS[1]}, "orient", "index", 3),
        (
            {"users": {"u1": RECORDS[0], "u2": None, "u3": RECORDS[1]}, "v": 1},
            "record_path",
            "users",
            3,
        ),
        ({"a": {"x": 1}, "b": {"x": 2}}, "orient", "columns", 1),
    ],
)
def test_ambiguous_json_document_is_refused_with_advice(document, option, value, row_count):
    with pytest.raises(HeadraceError, match=f"--set {option}={value}"):
        read_undeclared(json.dumps(document), "a.json")
    assert len(read_undeclared(json.dumps(document), "a.json", **{option: value}).rows) == row_count


def test_declared_columns_select_the_records_and_record_path_applies_to_each_line():
    source = Source(columns=(Column("who"), Column("qty", "int64")))
    document = json.dumps({"links": [{"url": "x"}], "page": {"shops": RECORDS}})
    table = read_declared(document, source, "a.json")
    assert table.rows == ROWS and 'records in "page.shops", and not "links"' in table.notes
    pages = f"{document}\n{document}\n"
    assert read_declared(pages, source, "a.jsonl", record_path="page.shops").rows == ROWS * 2
    with pytest.raises(HeadraceError, match=r'"page.Shops", which the document lacks.*"shops"'):
        read_declared(document, source, "a.json", record_path="page.Shops")


def test_repeated_id_in_a_keyed_json_object_is_refused():
    with pytest.raises(HeadraceError, match='the key "1" twice'):
        read_undeclared('{"1": {"a": 1}, "1": {"a": 2}}', "a.json")


def test_json_keys_may_be_empty_or_have_control_characters():
    assert read_undeclared('{"": 3, "k\\u001f": 2}\n', "a.jsonl").rows == [(3, 2)]


def test_nested_json_keys_are_columns_by_path():
    event = {"userId": "u1", "user": {"id": "other"}, "timestamp": 1768298400000000}
    event["context"] = {"page": {"url": "/a", "title": "A"}, "device": {"type": "ios"}}
    table = read_declared(json.dumps(event), "clicks.events", "a.jsonl")
    assert table.rows == [("u1", "/a", datetime(2026, 1, 13, 10), "ios", None)]
    assert 'not used: "context.page.title", "user";' in table.notes


def test_json_key_in_two_spellings_is_one_column_unless_a_record_has_both():
    content = '{"n": 1, "storeName": "Ash"}\n{"n": 2, "StoreName": "Elm"}\n{"n": 5}\n'
    assert read_undeclared(content, "a.jsonl").rows == [(1, "Ash"), (2, "Elm"), (5, None)]
    content = '{"a_b": 1, "aB": 2}\n{"aB": 3}\n'
    assert read_undeclared(content, "a.jsonl").rows == [(1, 2), (None, 3)]


def read_times(*texts, **options):
    lines = "".join(f'A,P,1,2,"{text}"\n' for text in texts)
    return [str(row[5]) for row in read_declared(HEADER + lines, **options).rows]


CHICAGO = {"timezone": "America/Chicago"}


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("13/01/26", {}, "2026-01-13 00:00:00"),
        ("1768298400000000", {}, "2026-01-13 10:00:00"),
        ("1768298400000001999", {}, "2026-01-13 10:00:00.000001"),
        ("20240131123005", {}, "2024-01-31 12:30:05"),
        ("Jan 13, 2026 9:05:11 PM PST", {}, "2026-01-14 05:05:11"),
        ("2026-01-13 10:00:00", CHICAGO, "2026-01-13 16:00:00"),
        ("13.07.2026 10:00 pm", CHICAGO, "2026-07-14 03:00:00"),
        ("2026-01-13T10:00:00Z", CHICAGO, "2026-01-13 10:00:00"),
        ("13 Jan 2026 10:00 +01:00", CHICAGO, "2026-01-13 09:00:00"),
        ("13 Jan 2026 10:00 am UTC", CHICAGO, "2026-01-13 10:00:00"),
        ("1768298400", CHICAGO, "2026-01-13 10:00:00"),
    ],
)
def test_time_is_read(text, options, expected):
    assert read_times(text, **options) == [expected]


@pytest.mark.parametrize(
    ("texts", "option", "value", "expected"),
    [
        (["24/01/31", "24/01/30"], "date_order", "ymd", "2024-01-31 00:00:00"),
        (["24/01/05", "24/01/06"], "date_order", "ymd", "2024-01-05 00:00:00"),
        (["3/15/65"], "max_year", "2026", "1965-03-15 00:00:00"),
        (["15-Mar-65"], "max_year", "2065", "2065-03-15 00:00:00"),
        (["2024013112"], "epoch", "false", "2024-01-31 12:00:00"),
        (["2024013112"], "epoch", "true", "2034-02-20 01:51:52"),
        (["2026-01-13 10:00 CST"], "timezone", "Asia/Shanghai", "2026-01-13 02:00:00"),
    ],
)
def test_ambiguous_time_is_refused_with_advice(texts, option, value, expected):
    with pytest.raises(HeadraceError, match=f"--set {option}="):
        read_times(*texts)
    assert read_times(*texts, **{option: value})[0] == expected


def test_lone_year_first_date_is_not_read_as_a_future_one():
    this_year = date.today().year % 100
    with pytest.raises(HeadraceError, match=r"--set (date_order=ymd|max_year)"):
        read_times(f"{this_year - 3}/01/{min(this_year + 4, 31)}")


@pytest.mark.parametrize("text", ["2026-03-08 02:30:00", "2026-11-01 01:30:00"])
def test_local_time_at_a_clock_change_is_refused(text):
    with pytest.raises(HeadraceError, match="when clocks change in America/Chicago"):
        read_times(text, **CHICAGO)


@pytest.mark.parametrize(("zone", "hour"), [(None, 16), (UTC, 10)])
def test_timezone_applies_only_to_naive_parquet_timestamps(zone, hour):
    content = make_arrow_parquet(SALE | {"date": [datetime(2026, 1, 13, 10, tzinfo=zone)]})
    assert read_declared(content, **CHICAGO).rows[0][5] == datetime(2026, 1, 13, hour)


def test_version_numbers_and_dates_of_birth_stay_text():
    table = read_undeclared("release,born,day\n1.13.10,3/15/65,13.01.26\n2.4.11,1/2/80,14.01.26\n")
    assert table.rows[0] == ("1.13.10", "3/15/65", date(2026, 1, 13))
    assert "version number" in table.notes and "--set max_year=" in table.notes


def test_only_the_stored_integers_0_and_1_are_booleans():
    source = Source(columns=(Column("id", "int64"), Column("is_open", "bool")))

    def read_flags(flags):
        content = make_arrow_parquet({"id": [1, 2, 3], "is_open": flags})
        return [flag for _, flag in read_declared(content, source, "a.parquet").rows]

    assert read_flags([1, None, 0]) == [True, None, False]
    with pytest.raises(HeadraceError, match='row 2, is_open: "2" is not yes or no'):
        read_flags([1, 2, 0])
