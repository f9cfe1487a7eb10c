"""File formats: each input loads the same rows as a clean CSV, or is refused with the cause."""

import gzip
import io
import json
import sys
from datetime import date, datetime
from decimal import Decimal

import openpyxl
import polars as pl
import pytest
from support.harness import ROOT
from support.inputs import make_ods, make_parquet, make_xls, make_xlsx, make_zip

HEADER = "customer_name,product_id,item_count,item_cost,sold_at\n"
BODY = 'José Núñez,P1,2,1234.50,2024-01-15\n"Smith, Jo",007,1200,3.25,2024-02-03\nNA,P1,-1,19.99,2024-03-28\n'
CLEAN_CSV = HEADER + BODY
EXPECTED_ROWS = [
    ("José Núñez", "P1", 2, Decimal("1234.5"), None, datetime(2024, 1, 15), None, None),
    ("Smith, Jo", "007", 1200, Decimal("3.25"), None, datetime(2024, 2, 3), None, None),
    ("NA", "P1", -1, Decimal("19.99"), None, datetime(2024, 3, 28), None, None),
]
COLUMN_NAMES = HEADER.strip().split(",")
RECORDS = [
    dict(zip(COLUMN_NAMES, (*r[:3], float(r[3]), r[5].isoformat()), strict=True))
    for r in EXPECTED_ROWS
]
GERMAN_CSV = (
    "Customer;SKU;Qty;Price;Date\nJosé Núñez;P1;2;1.234,50 €;15.01.2024\n"
    "Smith, Jo;007;1.200;3,25 €;03.02.2024\nNA;P1;1-;19,99 €;28.03.2024\n"
)
AMERICAN_CSV = (
    HEADER + 'José Núñez,P1,2.0,"$1,234.50",1/15/24\n'
    '"Smith, Jo",007,"1,200", $3.25 ,2/3/24\nNA,P1,(1),$19.99,3/28/24 12:00 AM\n'
)


def replace_separator(separator):
    return CLEAN_CSV.replace('"Smith, Jo"', "Smith~ Jo").replace(",", separator).replace("~", ",")


SHEET = [COLUMN_NAMES, *([*row[:3], float(row[3]), row[5]] for row in EXPECTED_ROWS)]
SHEETS = {"Notes": [["About"]], "Data": [["Sales"], [], *SHEET, ["Total", None, 1201]]}
JSON_LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)
EQUIVALENT_FILES = {
    "clean.csv": CLEAN_CSV,
    "semicolons.csv": replace_separator(";"),
    "tabs.txt": replace_separator("\t"),
    "pipes.csv": replace_separator("|"),
    "crlf.csv": CLEAN_CSV.replace("\n", "\r\n"),
    "cr.csv": CLEAN_CSV.replace("\n", "\r"),
    "mixed_ends.csv": CLEAN_CSV.replace("\n", "\r\n", 2).removesuffix("\n"),
    "doubled_ends.csv": CLEAN_CSV.replace("\n", "\r\r\n"),
    "bom.csv": CLEAN_CSV.encode("utf-8-sig"),
    "utf16.csv": CLEAN_CSV.encode("utf-16"),
    "utf16le.csv": CLEAN_CSV.encode("utf-16-le"),
    "utf16be.csv": CLEAN_CSV.encode("utf-16-be"),
    "cp1252.csv": CLEAN_CSV.encode("cp1252"),
    "sep_line.csv": "sep=;\n" + replace_separator(";"),
    "titles.csv": "Sales; Q1 | draft,,,,\nExported:,2024-04-01\n\n" + CLEAN_CSV,
    "empty_rows.csv": HEADER + "\n" + BODY.replace("\n", "\n,,,,\n   \n"),
    "trailing.csv": CLEAN_CSV.replace("\n", ",\n"),
    "trailing_in_rows.csv": HEADER + BODY.replace("\n", ",,\n"),
    "trailing_in_header.csv": HEADER.replace("\n", ",\n") + BODY,
    "spaced.csv": CLEAN_CSV.replace(",", ", ").replace(",  ", ", "),
    "headers.csv": " Customer Name ,PRODUCT-ID,Quantity,UnitPrice,Order.Date\n" + BODY,
    "reordered.csv": pl.DataFrame(RECORDS).select(*COLUMN_NAMES[::-1], note=pl.lit("a\nb")).write_csv(quote_style="always"),
    "first_alias.csv": "customer_id," + HEADER + "".join(f"9,{x}\n" for x in BODY.splitlines()),
    "header_again.csv": HEADER + BODY.replace("\n", "\n\ufeff" + HEADER, 1),
    "total.csv": CLEAN_CSV + "Total,,1201,,\n\n",
    "total_elsewhere.csv": "n," + HEADER + "".join(f"9,{x}\n" for x in BODY.splitlines()) + "Grand total:,,,1201,1257.74,\n",
    "german.csv": GERMAN_CSV,
    "american.csv": AMERICAN_CSV,
    "month_names.csv": CLEAN_CSV.replace("2024-01-15", "15-Jan-24").replace("2024-02-03", '"February 3rd, 2024"'),
    "exponents.csv": CLEAN_CSV.replace("1234.50", "1.2345E+03").replace(",1200,", ",1.2e3,"),
    "full_width.csv": CLEAN_CSV.replace("1234.50", "１２３４．５０").replace(",-1,", ",−1,"),
    "noise.csv": CLEAN_CSV.replace("3.25", "3.2500000000000004").replace("19.99", "19.989999999999995"),
    "packed.csv.gz": gzip.compress(CLEAN_CSV.encode()),
    "packed.zip": make_zip(**{"in/a.csv": CLEAN_CSV, "README.txt": "hello", "__MACOSX/._a.csv": "x"}),
    "lines.jsonl": JSON_LINES + "\n",
    "lines_utf16.jsonl": JSON_LINES.replace("\n", "\r\n").encode("utf-16"),
    "keys_vary.jsonl": JSON_LINES.replace("item_count", "Qty", 1),
    "array [1]*.json": "\ufeff" + json.dumps(RECORDS, indent=2),
    "typed [1]*.parquet": make_parquet(pl.DataFrame(RECORDS).with_columns(pl.col("sold_at").str.to_datetime(time_zone="UTC"))),
    "book.xlsx": make_xlsx(**SHEETS),
    "book.xls": make_xls(**SHEETS),
    "book.ods": make_ods(**SHEETS),
    "it's \"odd\" [a]*\n.csv": CLEAN_CSV,
}  # fmt: skip


@pytest.mark.parametrize("name", EQUIVALENT_FILES)
def test_file_variant_loads_the_same_rows_as_the_clean_csv(headrace, name):
    headrace.load_file("sales.orders", name, EQUIVALENT_FILES[name])
    assert headrace.fetch_active_rows("sales_orders") == EXPECTED_ROWS


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (BODY.replace(",2024", ",,2024"), ["header=false"]),
        (BODY, ["header=false", f"columns={HEADER.strip()}"]),
        (replace_separator("::"), ["separator=::"]),
        (CLEAN_CSV.encode("mac_roman"), ["encoding=mac_roman"]),
        (CLEAN_CSV.replace("item_count", "Menge"), ["item_count=Menge"]),
        (make_xlsx(A=SHEET[:2], B=SHEET), ["sheet=B"]),
        (make_zip(**{"a.csv": CLEAN_CSV, "other.csv": "x,y\n1,2\n"}), ["member=a.csv"]),
    ],
    ids=lambda value: value[-1] if isinstance(value, list) else "",
)
def test_reader_options_load_files_that_detection_cannot(headrace, content, options):
    headrace.load_file("sales.orders", "a.dat", content, *(f"--set={option}" for option in options))
    assert headrace.fetch_active_rows("sales_orders") == EXPECTED_ROWS


def make_line(count="1", cost="1", day="2024-01-31"):
    return f'A,P,"{count}","{cost}","{day}"\n'


INVALID_FILES = {
    "extra_cell.csv": (HEADER + "Smith, Jo,P,1,2,2024-01-01\n", "line 2, 6 cells where the header has 5"),
    "extra_blank_cell.csv": (CLEAN_CSV + "Smith, Jo,5,1,2,\n", "line 5, 6 cells"),
    "cut_off.csv": (CLEAN_CSV[:-14], ("line 4, 4 cells where the header has 5", "cut off")),
    "short_unquoted.csv": (HEADER + "A,P,1,2,\nA,P,1,2\n", "line 3, 4 cells"),
    "open_quote.csv": (HEADER + '"A,P,1,2,\nB,P,1,2,\n"C,P,1,2,\n', "line 2, a quote is not closed"),
    "word.csv": (HEADER + '"a\nb",P,1,1,\n\n' + make_line("two"), 'line 5, item_count: "two" is not a whole number'),
    "many.csv": (HEADER + make_line("x") * 9, "(and 6 more bad rows). Fix it, or allow bad rows with --set max_bad_rows=9"),
    "fraction.csv": (HEADER + make_line("1.5"), '"1.5" is not a whole number'),
    "fraction_like_thousands.csv": (HEADER + make_line("1.234"), '"1.234" is not a whole number'),
    "too_fine.csv": (HEADER + make_line(cost="0.0000000001"), "9 decimal places"),
    "third.csv": (HEADER + make_line(cost="0.3333333333333333"), "9 decimal places"),
    "too_big.csv": (HEADER + make_line("9" * 20), "is not a whole number"),
    "percent.csv": (HEADER + make_line(cost="5%"), "is not a number"),
    "two_signs.csv": (HEADER + make_line(cost="(-5)"), "is not a number"),
    "no_count.csv": (HEADER + make_line("N/A"), "item_count has no value"),
    "no_price.csv": (HEADER + make_line(cost="-"), "item_cost or line_total has no value"),
    "no_such_day.csv": (HEADER + make_line(day="2023-02-29"), "is not a date"),
    "serial.csv": (HEADER + make_line(day="45306"), "--set date_system=1900"),
    "order.csv": (HEADER + make_line(day="01/02/2021"), 'line 2, "01/02/2021" could have the day first or the month first'),
    "short_year.csv": (HEADER + make_line(day="01/02/21"), "--set date_order=dmy or --set date_order=mdy"),
    "dashes.csv": (HEADER + make_line(day="21-01-30"), "--set date_order=ymd"),
    "two_orders.csv": (HEADER + make_line(day="13/02/2021") + make_line(day="02/13/2021"), "mixes two spellings"),
    "mark.csv": (HEADER + make_line(cost="1,234"), "--set decimal=. or --set decimal=,"),
    "mark_semicolons.csv": (HEADER.replace(",", ";") + "A;P;1;1.234;\n", "--set decimal="),
    "two_marks.csv": (HEADER + make_line(cost="1.5") + make_line(cost="2,5"), "mixes two spellings"),
    "currencies.csv": (HEADER + make_line(cost="$1") + make_line(cost="2 €"), 'mixes currencies, at line 2, "$1" and line 3'),
    "twins.csv": ("customer,sku,Qty,qty,price\nA,P,1,2,3\n", 'two columns, "Qty" and "qty"'),
    "missing.csv": (CLEAN_CSV.replace("item_count", "Quantty"), ('no column item_count (nearest: "Quantty")', "product_id")),
    "no_header.csv": (BODY, "--set header=false"),
    "above_header.csv": (BODY + CLEAN_CSV, "row 1 looks like data"),
    "wrong_total.csv": (CLEAN_CSV + ",Total,5,5,\n", ("line 5", "looks like a total")),
    "subtotal.csv": (HEADER + make_line() + ",Subtotal,1,1,\n" + make_line("7"), ("line 3", "looks like a total")),
    "empty.csv": ("", "is empty"),
    "picture.csv": (b"\x89PNG\r\n\x1a\n" + bytes(range(128, 256)), "the file is not text"),
    "cut.csv.gz": (gzip.compress(CLEAN_CSV.encode())[:-12], "cut off"),
    "cut.zip": (make_zip(**{"a.csv": CLEAN_CSV})[:-30], "cut off"),
    "cut.parquet": (make_parquet(pl.DataFrame(RECORDS))[:-9], "cut off"),
    "cut.json": (json.dumps(RECORDS)[:-20], "cut off"),
    "unclosed.json": (json.dumps(RECORDS)[:-1], "cut off"),
    "cut.jsonl": (JSON_LINES[:-9], "line 3, not a whole JSON object"),
    "nested.jsonl": (JSON_LINES.replace('"007"', '{"a": 1}'), "line 2, product_id is a JSON object"),
    "twins.jsonl": (JSON_LINES.replace("{", '{"Item Count": 5, '), "two columns"),
    "missing.jsonl": (JSON_LINES.replace("customer_name", "client"), "no column customer_name"),
    "sheets.xlsx": (make_xlsx(Jan=SHEET, Feb=SHEET), "--set sheet=NAME"),
    "error.xlsx": (make_xlsx(A=[COLUMN_NAMES, ["A", "P", 1, 1, "#REF!"]]), '"#REF!" is not a date'),
}  # fmt: skip


@pytest.mark.parametrize("name", INVALID_FILES)
def test_invalid_file_is_refused_atomically_with_the_cause(headrace, name):
    content, cause = INVALID_FILES[name]
    output = headrace.load_file("sales.orders", name, content, exit_code=1)
    for fragment in [cause] if isinstance(cause, str) else cause:
        assert fragment in output
    assert headrace.fetch_one("select count(*) from raw.sales_orders") == 0
    assert headrace.fetch_one("select status from raw.loads") == "refused"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2021-01-01 23:30:00-05:00", "2021-01-02 04:30"),
        ("2021-01-01T23:30:00.25+0530", "2021-01-01 18:00:00.25"),
        ("2021-01-01 23:30:00+01", "2021-01-01 22:30"),
        ("Fri, 1 Jan 2021 12:05 am UTC", "2021-01-01 00:05"),
        ("2021/1/2 1:05 PM", "2021-01-02 13:05"),
        ("20210102", "2021-01-02"),
        ("1700000000", "2023-11-14 22:13:20"),
        ("1700000000.5", "2023-11-14 22:13:20.5"),
        ("1700000000123", "2023-11-14 22:13:20.123"),
    ],
)
def test_timestamps_are_converted_to_utc(headrace, text, expected):
    headrace.load_file("sales.orders", "a.csv", HEADER + make_line(day=text))
    assert headrace.fetch_active_rows("sales_orders", "sold_at") == [
        (datetime.fromisoformat(expected),)
    ]


@pytest.mark.parametrize(
    ("text", "system", "expected"),
    [
        ("45306", 1900, "2024-01-15"),
        ("45306,54167", 1900, "2024-01-15 13:00"),
        ("43844.25", 1904, "2024-01-15 06:00"),
    ],
)
def test_serial_dates_are_parsed_with_date_system(headrace, text, system, expected):
    content = HEADER + make_line(day=text) + make_line(day="2020-02-02")
    headrace.load_file("sales.orders", "a.csv", content, f"--set=date_system={system}")
    assert headrace.fetch_active_rows("sales_orders", "sold_at") == [
        (datetime.fromisoformat(expected),),
        (datetime(2020, 2, 2),),
    ]


def test_date_column_refuses_a_fractional_serial_date(headrace):
    content = "date,key,new_cases,new_deaths,total_confirmed,total_deceased\n45306,A,1,1,1,1\n"
    arguments = "covid.epidemiology", "a.csv"
    headrace.load_file(*arguments, content, "--set=date_system=1900")
    assert headrace.fetch_active_rows("covid_epidemiology", "date") == [(date(2024, 1, 15),)]
    with_time = content.replace("45306", "45306.5")
    assert "is not a date" in headrace.load_file(
        *arguments, with_time, "--set=date_system=1900", exit_code=1
    )


def test_text_values_are_preserved(headrace):
    names = ["#2 note", "01234", "Yes", "NA", "null", "x;y", '12" pizza', " padded ", "x^zlib"]
    plain = "".join(f"{n},P,1,1,\n" for n in range(30_000))
    headrace.load_file(
        "sales.orders", "a.csv", HEADER + plain + "".join(f"{n},P,1,0.00001,\n" for n in names)
    )
    rows = headrace.fetch_active_rows("sales_orders", "customer_name, item_cost")
    assert rows[30_000:] == [(name, Decimal("0.00001")) for name in names]


def test_json_numbers_are_exact(headrace):
    text = '{"customer": 12345678901234567890, "sku": "a 1.23456789012345678", "qty": 1, "price": 12345678901234567.89}'
    headrace.load_file("sales.orders", "a.jsonl", text)
    row = ("12345678901234567890", "a 1.23456789012345678", 1, Decimal("12345678901234567.89"))
    assert headrace.fetch_active_rows("sales_orders")[0][:4] == row


def test_null_markers_are_null_in_numeric_columns(headrace):
    header = "date,key,new_cases,new_deaths,total_confirmed,total_deceased\n"
    headrace.load_file(
        "covid.epidemiology", "a.csv", header + '2021-01-01T00:00:00Z,NA,N/A,-,"1,234",\n'
    )
    assert headrace.fetch_active_rows("covid_epidemiology")[0][:6] == (
        date(2021, 1, 1),
        "NA",
        None,
        None,
        1234,
        None,
    )


def test_format_inference_uses_the_last_row_of_a_large_file(headrace):
    """The last row contradicts the format with which earlier blocks were staged."""
    row = "A customer with a long name,P,1,1.250,01/02/2021\n"
    text = HEADER + row * 900_000 + 'Zoë,P,1,"2,5",02/13/2021\n'
    headrace.load_file("sales.orders", "a.csv", text.encode("cp1252"))
    assert headrace.fetch_all(
        "select customer_name[:3], item_cost, sold_at::date, count(*) from raw.sales_orders group by all order by 1"
    ) == [
        ("A c", 1250, date(2021, 1, 2), 900_000),
        ("Zoë", Decimal("2.5"), date(2021, 2, 13), 1),
    ]


def test_bad_row_late_in_a_large_file_is_reported_and_no_row_is_loaded(headrace):
    headrace.load_sales("first.csv", "A,P,1,1\n")
    valid_file = headrace.write_file("in/1.csv", HEADER + make_line("5"))
    headrace.write_file(
        "in/2.csv", HEADER + '"Two\nlines of a long name",P,1,1,\n' * 900_000 + make_line("x")
    )
    assert "line 1800002, item_count" in headrace(
        "load", "sales.orders", valid_file.parent, exit_code=1
    )
    assert headrace.fetch_one("select sum(item_count) from raw.sales_orders") == 6


def test_date_order_is_inferred_from_earlier_unambiguous_loads(headrace):
    for day in ("02", "13"):
        path = headrace.write_file(f"days/{day}.csv", HEADER + make_line(day=f"{day}/01/2021"))
    headrace("load", "sales.orders", path.parent)
    headrace.load_file("sales.orders", "later.csv", HEADER + make_line(day="03/02/2021"))
    assert sorted(headrace.fetch_active_rows("sales_orders", "sold_at::date::text")) == [
        ("2021-01-02",),
        ("2021-01-13",),
        ("2021-02-03",),
    ]
    headrace.load_file("sales.orders", "other.csv", HEADER + make_line(day="02/14/2021"))
    assert "--set date_order" in headrace.load_file(
        "sales.orders", "last.csv", HEADER + make_line(day="04/02/2021"), exit_code=1
    )


def test_customer_named_total_is_loaded_as_data(headrace):
    headrace.load_sales("a.csv", "A,P,1,4\nB,P,1,4\nTotal,P,2,4\n")
    assert len(headrace.fetch_active_rows("sales_orders")) == 3


def test_pad_short_rows_reads_missing_trailing_cells_as_null(headrace):
    arguments = "sales.orders", "a.csv", HEADER + "A,P,1,2,2024-01-15\nB,P,3,4\n"
    assert "--set pad_short_rows=true" in headrace.load_file(*arguments, exit_code=1)
    headrace.load_file(*arguments, "--set=pad_short_rows=true")
    assert headrace.fetch_active_rows("sales_orders", "customer_name, item_cost, sold_at") == [
        ("A", 2, datetime(2024, 1, 15)),
        ("B", 4, None),
    ]


def test_pad_short_rows_still_refuses_long_rows(headrace):
    output = headrace.load_sales("a.csv", "A,P,1,2,3\n", "--set=pad_short_rows=true", exit_code=1)
    assert "line 2, 5 cells" in output


@pytest.mark.parametrize(
    ("lines", "expected_products"),
    [
        ("A,P,1,4\nB,Q,1,4\n,Total,2,8\n", ["P", "Q", "Total"]),
        ("A,P,1,4\n,Subtotal,1,4\nB,Q,1,4\n", ["P", "Subtotal", "Q"]),
    ],
    ids=["closing total", "subtotal"],
)
def test_keep_totals_loads_total_rows_as_data(headrace, lines, expected_products):
    headrace.load_sales("a.csv", lines, "--set=keep_totals=true")
    rows = headrace.fetch_active_rows("sales_orders", "product_id")
    assert [product for (product,) in rows] == expected_products


def test_quotes_false_reads_quotes_as_ordinary_characters(headrace):
    lines = '"A,P,1,2\n"B","Q",3,4\n'
    assert "line 2" in headrace.load_sales("a.csv", lines, exit_code=1)
    headrace.load_sales("a.csv", lines, "--set=quotes=false")
    assert headrace.fetch_active_rows("sales_orders", "customer_name, product_id, item_count") == [
        ('"A', "P", 1),
        ('"B"', '"Q"', 3),
    ]


@pytest.mark.parametrize(
    ("name", "content", "row_count", "cause"),
    [
        ("data_above.csv", BODY + CLEAN_CSV, 3, "--set skip_rows=3"),
        ("data_above.xlsx", make_xlsx(A=SHEET[1:] + SHEET), 3, "--set skip_rows=3"),
        ("long_preamble.csv", "A note\n" * 250 + CLEAN_CSV, 250, "customer_name"),
    ],
    ids=["csv", "xlsx", "long preamble"],
)
def test_skip_rows_sets_the_header_position(headrace, name, content, row_count, cause):
    assert cause in headrace.load_file("sales.orders", name, content, exit_code=1)
    headrace.load_file("sales.orders", name, content, f"--set=skip_rows={row_count}")
    assert headrace.fetch_active_rows("sales_orders") == EXPECTED_ROWS


def test_vertically_merged_cell_applies_to_each_of_its_rows(headrace):
    workbook, buffer = openpyxl.Workbook(), io.BytesIO()
    for row in [
        [],
        [None, *COLUMN_NAMES[:4]],
        [None, "A", "P", 1, 1.234],
        [None, None, "Q", 2, "1.5"],
        [None, None, "R", 3, 1],
    ]:
        workbook.active.append(row)
    workbook.active.merge_cells("B3:B4")
    workbook.save(buffer)
    headrace.load_file("sales.orders", "a.xlsx", buffer.getvalue())
    assert headrace.fetch_active_rows("sales_orders", "customer_name, item_cost") == [
        ("A", Decimal("1.234")),
        ("A", 1.5),
        (None, 1),
    ]


def make_oversized_xlsx():
    workbook, buffer = openpyxl.Workbook(), io.BytesIO()
    workbook.active["A1"], workbook.active["XFD1048576"] = "a", "b"
    workbook.save(buffer)
    return buffer.getvalue()


def make_gzip_bomb():
    return gzip.compress(b"0" * (1 << 24)) * 400


@pytest.mark.parametrize(
    ("name", "make_content", "cause"),
    [
        ("line.csv", lambda: CLEAN_CSV + "x" * (40 << 20), "line 5 is longer than the limit"),
        ("line.jsonl", lambda: '{"a": "' + "x" * (40 << 20), "longer than the limit"),
        ("wide.csv", lambda: ",".join(f"c{n}" for n in range(20_000)), "limit of 10,000 columns"),
        (
            "deep.jsonl",
            lambda: JSON_LINES + '{"a":' + "[" * 10**6 + "]" * 10**6 + "}",
            "nested deeper",
        ),
        (
            "deep.json",
            lambda: (
                "[" + JSON_LINES.replace("\n", ",") + '{"a":' + "[" * 10**6 + "]" * 10**6 + "}]"
            ),
            "nested deeper",
        ),
        ("bomb.csv.gz", make_gzip_bomb, "expands past the limit"),
        (
            "bomb.zip",
            lambda: make_zip(**{f"{n}.csv": b"0" * (1 << 25) for n in range(17)}),
            "expands past the limit",
        ),
        ("corner.xlsx", make_oversized_xlsx, "limit of"),
    ],
)
def test_input_over_a_limit_is_refused_in_bounded_memory(headrace, name, make_content, cause):
    command = ["headrace", "load", "sales.orders", headrace.write_file(name, make_content())]
    output = headrace.run_command(sys.executable, ROOT / "bench" / "peak.py", *command, exit_code=1)
    assert cause in output
    assert int(output.split()[-1]) < 600 << 20
