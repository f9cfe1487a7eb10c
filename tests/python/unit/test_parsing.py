"""The format readers and parsers, with no warehouse."""

import csv
import io
import tempfile
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.reading import ListSink

from loaders.config.sources import Column, Source
from loaders.errors import AmbiguousFormatError, InvalidInputError
from loaders.formats.completeness import may_end_inside_row
from loaders.formats.factory import create_reader
from loaders.parsing.dates import get_date_spelling
from loaders.parsing.format_inference import FormatInference
from loaders.parsing.row_parser import RowParser, create_parser

SOURCE = Source(
    columns=(
        Column("customer_name", aliases=("customer",)),
        Column("product_id", aliases=("sku",)),
        Column("item_count", "int64", aliases=("qty",)),
        Column("item_cost", "numeric", aliases=("unit_price", "price")),
        Column("sold_at", "timestamp", aliases=("date",)),
    )
)
NAMES = ["José Núñez", "Zoë", "O'Neil", 'The "Shop"', "a,b", "a;b", "x|y", "two\nlines", "007", "NA", "Müller €", "Œuvre", "Ångström", "£"]  # fmt: skip
DATE_FORMATS = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%y", "%m/%d/%y", "%d %b %Y", "%B %d, %Y", "%Y/%m/%d"]  # fmt: skip
TIME_FORMATS = ["", " %H:%M", " %I:%M %p", "T%H:%M:%S"]
HEADERS = [("Customer", "SKU", "Qty", "Unit Price", "DATE"), ("customer_name", "product id", "ItemCount", "price", "sold-at")]  # fmt: skip


def parse_file(content, source=SOURCE, date_orders=None):
    with tempfile.TemporaryDirectory() as directory:
        (path := Path(directory, "a.csv")).write_bytes(content)
        reader, sink = create_reader(path, path.name, source, Path(directory)), ListSink()
        result = RowParser(source, date_orders).parse_table(reader.read_batches, sink)
    return sink, result


@st.composite
def saved_tables(draw):
    """A file's bytes, its rows, and the options that state its decimal mark and date order."""

    def choose(options):
        return draw(st.sampled_from(options))

    separator, mark = choose(",;\t|"), choose(".,")
    group = choose(["", " ", "\xa0", "'", "," if mark == "." else "."])
    if (separator, group) == (",", "."):
        group = ""  # Its 1.234 would be, byte for byte, a clean file's fraction.
    negative, money = choose(["-{}", "({})", "{}-"]), choose(["{}", "${}", "{} €", "EUR {}"])
    scale, date_format, time_format = (
        choose([0, 2, 3, 4]),
        choose(DATE_FORMATS),
        choose(TIME_FORMATS),
    )

    def format_number(value, template="{}"):
        digits = template.format(f"{abs(value):,f}".translate({ord(","): group, ord("."): mark}))
        return negative.format(digits) if value < 0 else digits

    def truncate_time(value):
        return (
            value.replace(second=0, microsecond=0)
            if time_format
            else datetime(*value.timetuple()[:3])
        )

    row = st.tuples(
        st.sampled_from(NAMES),
        st.integers(0, 98).map("P{}".format),
        st.integers(-(10**4), 10**7),
        st.integers(-(10**3), 10**9).map(lambda units: Decimal(units).scaleb(-scale)),
        st.datetimes(datetime(2020, 1, 1), datetime(2022, 6, 18)).map(truncate_time),
    )
    row_count = choose([5, 1, 2, 30])
    rows = draw(st.lists(row, min_size=row_count, max_size=row_count))
    table = [choose(HEADERS)] + [
        (
            a,
            b,
            format_number(Decimal(c)),
            format_number(d, money),
            e.strftime(date_format + time_format),
        )
        for a, b, c, d, e in rows
    ]
    order, trailing = draw(st.permutations(range(5))), choose([[], ["", ""]])
    text, quoting = io.StringIO(), choose([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    writer = csv.writer(text, delimiter=separator, quoting=quoting, lineterminator="\n")
    writer.writerows(choose([[], [["Sales report"], []]]))
    for cells in table:
        writer.writerows([[cells[index] for index in order] + trailing, *choose([[], [], [[]]])])
    content = text.getvalue().replace("\n", choose(["\n", "\r\n", "\r"]))
    encoding = choose(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
    options = {"decimal": mark, "date_order": "mdy" if date_format.startswith("%m") else "dmy"}
    return content.encode(encoding), rows, options


def test_values_are_never_misread():
    is_ambiguous = []

    @settings(
        max_examples=200,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(saved_tables())
    def check_table(table):
        content, rows, options = table
        try:
            sink, _ = parse_file(content)
            is_ambiguous.append(False)
        except AmbiguousFormatError:
            sink, _ = parse_file(content, SOURCE.apply_overrides(options))
            is_ambiguous.append(True)
        assert sink.rows == rows

    check_table()
    assert 0 < sum(is_ambiguous) < 0.3 * len(is_ambiguous)


@pytest.mark.parametrize(
    ("column_type", "text", "expected"),
    [
        ("int64", "2.0", 2),
        ("int64", "1.5", None),
        ("int64", "(1 200)", -1200),
        ("numeric", "1.234,50 €", Decimal("1234.5")),
        ("numeric", "3.3000000000000003", Decimal("3.3")),
        ("numeric", "0.0000000001", None),
        ("float64", "1e999", None),
        ("bool", " Yes", True),
        ("bool", "2", None),
        ("date", "31 Jan 2024", date(2024, 1, 31)),
        ("date", "2024-01-31 10:00", None),
        ("timestamp", "2021-01-01 23:30:00-05:00", datetime(2021, 1, 2, 4, 30)),
    ],
)
def test_a_value_is_parsed_exactly_or_not_at_all(column_type, text, expected):
    parser = create_parser(Column("a", column_type), SOURCE)
    assert parser.parse_values(pl.Series([text])).to_list() == [expected]


def test_inference_asks_for_another_pass_when_a_late_value_excludes_its_first_choice():
    inference = FormatInference("order", {"a": "A", "b": "B"}, None)
    first = pl.DataFrame({"text": ["x"], "a": [1], "b": [2]})
    assert inference.select_values(first).to_list() == [1]
    assert inference.find_ambiguous_value().value == "x"
    inference.select_values(pl.DataFrame({"text": ["y"], "a": [None], "b": [3]}))
    assert inference.resolve_format("column", [])
    assert inference.select_values(first).to_list() == [2]


@pytest.mark.parametrize(
    ("text", "spelling"),
    [
        ("1/2/2024", "n/n/yyyy"),
        ("01. 02. 24", "n.n.yy"),
        ("2024-01-02", None),
        ("2 Jan 2024", None),
    ],
)
def test_only_dates_with_an_inferred_order_have_a_spelling(text, spelling):
    assert get_date_spelling(text) == spelling


def test_the_result_has_the_counts_currency_and_date_order():
    content = b"customer,sku,qty,price,date\na,P,1,$1,13/01/2024\nb,P,x,$1,\n"
    sink, result = parse_file(content, SOURCE.apply_overrides({"max_bad_rows": "1"}))
    assert sink.rejects == [(3, "b,P,x,$1,", 'item_count: "x" is not a whole number')]
    assert (result.read_row_count, result.currencies) == (2, {"item_cost": "USD"})
    assert (result.date_order, result.date_spellings) == ("dmy", ["n/n/yyyy"])


def test_keys_that_differ_only_in_outer_spaces_conflict():
    source = Source(columns=(Column("id"), Column("n", "int64")), key=("id",))
    with pytest.raises(InvalidInputError, match="rows 1 and 2 differ"):
        parse_file(b"id,n\na,1\na ,2\n", source)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"a,b\n1,12", True),
        (b"a,b\n1,12\n", False),
        ("a,b\n1,12\n".encode("utf-16"), False),
        ("a,b\n1,12".encode("utf-16"), True),
        (b'{"a": 12}', False),
        (b"PAR1 12", False),
    ],
)
def test_only_text_with_no_final_line_end_may_end_inside_a_row(tmp_path, content, expected):
    (tmp_path / "a").write_bytes(content)
    assert may_end_inside_row(tmp_path / "a") is expected


def test_whole_numbers_written_as_floats_parse_alike_once_the_point_is_proven():
    parser = create_parser(Column("n", "int64"), SOURCE)
    text = pl.Series(["50.0", "-7.0", "3", "1,200.0", "2.00", "1.5", ".0x", "1.0.0", None])
    for _ in range(2):
        assert parser.parse_values(text).to_list() == [50, -7, 3, 1200, 2, None, None, None, None]
        assert parser.inference.proven_format == "."
