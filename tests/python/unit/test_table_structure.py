"""Headers, titles, footers and totals: each cell is data, is named as left out, or is refused."""

from datetime import date
from decimal import Decimal

import pytest
from support.inputs import make_formatted_xlsx, make_xlsx
from support.reading import read_declared, read_undeclared

from loaders.errors import HeadraceError
from loaders.formats import csv as csv_format

UNITS = "Region,Units,Value\nNorth,7,10.5\nSouth,4,30.5\n"
UNITS_NAMES, UNITS_ROWS = "region units value", [("North", 7, 10.5), ("South", 4, 30.5)]
SALES = "customer,sku,qty,price\nAsh,P1,1,10\nElm,P2,2,20\nOak,P3,3,30\n"
TWO_ROW_SHEET = [
    ["Region", "Share", "Change"],
    [None, None, "on quarter", "on year"],
    ["North", 1, 2, 3],
    ["South", 4, 5, 6],
]


def split_cells(text):
    return [line.split(",") for line in text.splitlines()]


# The content, the expected names and rows, and what the notes must name.
READABLE = {
    "title": ("Table 1: units\n\n" + UNITS, UNITS_NAMES, UNITS_ROWS, "Table 1: units"),
    "padded title": ("Units,,\n" + UNITS, UNITS_NAMES, UNITS_ROWS, '"Units"'),
    "preamble": ("Report,Sales\nAccount,1234\nFrom,2026-01-13\n\n" + UNITS, UNITS_NAMES, UNITS_ROWS, "Account 1234"),
    "labelled preamble": ("Exported:,Monday\nPage,Views\n/a,10\n", "page views", [("/a", 10)], "Exported: Monday"),
    "comments": ("# ---\n# Pages, all users\n# ---\n\nPage,Views\n/a,10\n", "page views", [("/a", 10)], "Pages all users"),
    "comment among rows": (UNITS.replace("South", "# checked\nSouth"), UNITS_NAMES, UNITS_ROWS, "# checked"),
    "commented header": ("# Made by a tool\n# x,y\n1,5\n2,7\n", "x y", [(1, 5), (2, 7)], "Made by a tool"),
    "number sign": ("#,name\n#2 note,a\n5,b\n", "column_1 name", [("#2 note", "a"), ("5", "b")], ""),
    "empty lines first": ("\n" * 500 + UNITS, UNITS_NAMES, UNITS_ROWS, ""),
    "years": ("Country,2023,2024\nPeru,5,7\nChad,8,9\n", "country column_2023 column_2024", [("Peru", 5, 7), ("Chad", 8, 9)], ""),
    "all text": ("Staff\nname,city\nAnn,Oslo\nBob,Rome\n", "name city", [("Ann", "Oslo"), ("Bob", "Rome")], "Row 2 was taken as the header"),
    "unnamed first": (",name,city\n0,Ann,Oslo\n1,Bob,Rome\n", "column_1 name city", [(0, "Ann", "Oslo"), (1, "Bob", "Rome")], ""),
    "unnamed last": ("item,units,\nA,1,returned\nB,2,kept\n", "item units column_3", [("A", 1, "returned"), ("B", 2, "kept")], ""),
    "unnamed last in a sheet": (make_xlsx(A=[["item", "units"], *[["A", 1]] * 150, ["B", 2, "kept"]]), "item units column_3", [("A", 1, None)] * 150 + [("B", 2, "kept")], ""),
    "spacers": (make_xlsx(A=[["Visits"], [None] * 5 + ["thousands"], [None, "Air", None, "Sea", None, "Rail"], ["Jan", 10, None, 20, None, 30], ["Feb", 11, None, 21, None, 31]]), "column_1 air sea rail", [("Jan", 10, 20, 30), ("Feb", 11, 21, 31)], "thousands"),
    "sheet of notes": (make_xlsx(About=[["Read me"], ["Made by us"]], Data=split_cells(UNITS)), UNITS_NAMES, UNITS_ROWS, 'sheet "Data", and not "About"'),
    "duplicates": ("item,amount,amount\nA,1,2\nB,3,4\n", "item amount_1 amount_2", [("A", 1, 2), ("B", 3, 4)], ""),
    "similar headers": ("Rate,Rate %\n1,2\n3,5\n", "rate rate_pct", [(1, 2), (3, 5)], ""),
    "two rows": (make_formatted_xlsx(TWO_ROW_SHEET, merged_ranges=["A1:A2", "B1:B2", "C1:D1"]), "region share change_on_quarter change_on_year", [("North", 1, 2, 3), ("South", 4, 5, 6)], "joined"),
    "groups": (",2023,,2024,\nShop,in,out,in,out\nA,1,2,3,4\n", "shop column_2023_in column_2023_out column_2024_in column_2024_out", [("A", 1, 2, 3, 4)], "joined"),
    "units": ("Part,Weight,Height\n,kg,cm\nA,1,2\nB,3,5\n", "part weight_kg height_cm", [("A", 1, 2), ("B", 3, 5)], "joined"),
    "one unit": ("Part,Count,Cost\n,,$\nA,1,2\nB,3,5\n", "part count cost", [("A", 1, 2), ("B", 3, 5)], "joined"),
    "other alphabets": ("Город,数量,Größe\nОмск,2,3\n", "gorod shu_liang grosse", [("Омск", 2, 3)], ""),
    "footnotes": (make_xlsx(A=[["Table 1: units"], [], *split_cells(UNITS), [], ["Source: a survey"], ["1. Provisional"]]), UNITS_NAMES, UNITS_ROWS, '"Source: a survey", "1. Provisional"'),
    "rule": ("Day;Visitors\n13.01.2026;10\n14.01.2026;20\n______\nStatistics office, 2026\n", "day visitors", [(date(2026, 1, 13), 10), (date(2026, 1, 14), 20)], "Statistics office, 2026"),
    "row count": (UNITS + "(2 rows)\n", UNITS_NAMES, UNITS_ROWS, "(2 rows)"),
    "total and note": (UNITS + "Total,11,41\n\nSource: a survey, 2026\n", UNITS_NAMES, UNITS_ROWS, '"Total 11 41", "Source: a survey 2026"'),
    "sparse last row": (UNITS + "East,,\n", UNITS_NAMES, [*UNITS_ROWS, ("East", None, None)], ""),
    "colon in the last row": ("Film,Year\nHeat,1995\nAlien: Covenant,2017\n", "film year", [("Heat", 1995), ("Alien: Covenant", 2017)], ""),
    "company named Total": ("Firm,Sales,Fines\nAsh,5,0\nElm,3,0\nTotal,4,0\n", "firm sales fines", [("Ash", 5, 0), ("Elm", 3, 0), ("Total", 4, 0)], ""),
    "one, two, three": ("a,b\nx,1\ny,2\nz,3\n", "a b", [("x", 1), ("y", 2), ("z", 3)], ""),
    "html": ("<html><table><tr><th>a<th>b</tr><tr><td>x &amp; y</td><td><b>2</b></td></tr></table>", "a b", [("x & y", 2)], ""),
    "text formula": ('a,b\n"=""007""",1\n="08",5\n', "a b", [("007", 1), ("08", 5)], ""),
    "null escape": ("a\tb\n\\N\t1\nx\t\\N\n", "a b", [(None, 1), ("x", None)], ""),
    "apostrophes": ("'a','b'\n'Ash, Ltd',1\n'O''Neil',5\n", "a b", [("Ash, Ltd", 1), ("O'Neil", 5)], ""),
    "one apostrophe": ("a,b\n'Til dawn',1\nx,5\ny,9\n", "a b", [("'Til dawn'", 1), ("x", 5), ("y", 9)], ""),
    "backslashes": ('a,b\n"The \\"Blue\\" C:\\new",1\nx\\,y,5\n', "a b", [('The "Blue" C:\\new', 1), ("x,y", 5)], ""),
    "paths": ('a,b\n"C:\\dir\\",1\n\\\\host,5\n', "a b", [("C:\\dir\\", 1), ("\\\\host", 5)], ""),
    "double colons": ("n::genres\n1::Drama|Crime\n2::War\n", "n genres", [(1, "Drama|Crime"), (2, "War")], ""),
}  # fmt: skip


@pytest.mark.parametrize("case", READABLE)
def test_undeclared_table_is_read_cell_for_cell(case):
    content, names, rows, note = READABLE[case]
    table = read_undeclared(content)
    assert (table.names, table.rows) == (names.split(), rows)
    assert note in table.notes


# The content, the options that the refusal must name, and the rows that those give.
AMBIGUOUS = {
    "no header": ("2026-01-13,Ash,-12.50\n2026-01-14,Elm,40\n", {"header": "false"}, [(date(2026, 1, 13), "Ash", -12.5), (date(2026, 1, 14), "Elm", 40)]),
    "no header, codes": ("P1,Ash\nP2,Elm\n", {"header": "false"}, [("P1", "Ash"), ("P2", "Elm")]),
    "no header, repeats": ("Ann,Oslo\nBob,Oslo\n", {"header": "false"}, [("Ann", "Oslo"), ("Bob", "Oslo")]),
    "no header, title": ("Fees\nAsh,5\nElm,7\n", {"header": "false", "skip_rows": "1"}, [("Ash", 5), ("Elm", 7)]),
    "numbers as names": ("Size,8,10\nhat,5,7\n", {"header": "true"}, [("hat", 5, 7)]),
    "wide title": ("Report,Sales\nPage,Views\n/a,10\n", {"skip_rows": "1"}, [("/a", 10)]),
    "word among numbers": ("a,b\nx,unknown\ny,10\n", {"header_rows": "1"}, [("x", "unknown"), ("y", "10")]),
    "words in a sparse first row": ("a,b,c,d\nx,tbd,tbd,\ny,1,5,z\n", {"header_rows": "1"}, [("x", "tbd", "tbd", None), ("y", "1", "5", "z")]),
    "two full rows": ("Part,Weight\nname,kg\nA,10\n", {"header_rows": "2"}, [("A", 10)]),
    "title above text": ("Report,Staff\nname,city,role\nAnn,Oslo,cook\n", {"skip_rows": "1"}, [("Ann", "Oslo", "cook")]),
    "title above one column": ("Staff\n\nname\nAnn\nBob\n", {"skip_rows": "2"}, [("Ann",), ("Bob",)]),
    "note with no gap": (UNITS + "Figures are provisional,,\n", {"skip_footer": "1"}, UNITS_ROWS),
    "word on the last line": (UNITS + "END\n", {"skip_footer": "1"}, UNITS_ROWS),
    "long last name": (UNITS + "North by north west,,\n", {"skip_footer": "0"}, [*UNITS_ROWS, ("North by north west", None, None)]),
    "name with a title": (UNITS + "Dr. Cy Young Jr,,\n", {"skip_footer": "0"}, [*UNITS_ROWS, ("Dr. Cy Young Jr", None, None)]),
    "name with a colon": (UNITS + "Mission: Far North II,,\n", {"skip_footer": "0"}, [*UNITS_ROWS, ("Mission: Far North II", None, None)]),
    "total in any language": (UNITS + "Yhteensä,11,41\n", {"skip_footer": "1"}, UNITS_ROWS),
    "sum by chance": (UNITS + "East,11,41\n", {"keep_totals": "true"}, [*UNITS_ROWS, ("East", 11, 41)]),
    "mean": ("Day,N\n2026-01-13,10\n2026-01-14,35\nMean,22.5\n", {"skip_footer": "1"}, [(date(2026, 1, 13), 10), (date(2026, 1, 14), 35)]),
    "name after a gap": (UNITS + "\nSmith and Sons,,\n", {"skip_footer": "0"}, [*UNITS_ROWS, ("Smith and Sons", None, None)]),
    "wrong total": (UNITS + "Total,12,45\n", {"skip_footer": "1"}, UNITS_ROWS),
    "subtotals": ("Who,Qty\nAsh,1\nAsh,4\nTotal for Ash,5\nElm,2\nTotal for Elm,2\n", {"max_bad_rows": "2"}, [("Ash", 1), ("Ash", 4), ("Elm", 2)]),
    "subtotals in any language": ("Who,Qty\nAsh,1\nAsh,4\nAsh yht.,5\nElm,2\nElm yht.,2\n", {"max_bad_rows": "2"}, [("Ash", 1), ("Ash", 4), ("Elm", 2)]),
    "total first": ("Who,Qty\nTotal,12\nAsh,5\nElm,7\n", {"max_bad_rows": "1"}, [("Ash", 5), ("Elm", 7)]),
    "spaces": ("x y\n1 5\n2 7\n", {"separator": " "}, [(1, 5), (2, 7)]),
    "late backslash": ("a,b\n" + "x,1\n" * 300 + '"\\"y\\"",1\n', {"backslash_escapes": "true"}, [("x", 1)] * 300 + [('"y"', 1)]),
    "few apostrophes": ("a,b\nx,1\ny,5\n'z, w',9\n", {"quote_character": "'"}, [("x", 1), ("y", 5), ("z, w", 9)]),
}  # fmt: skip


@pytest.mark.parametrize("case", AMBIGUOUS)
def test_ambiguous_table_is_refused_with_advice_that_works(case):
    content, options, rows = AMBIGUOUS[case]
    with pytest.raises(HeadraceError) as refusal:
        read_undeclared(content)
    for key in options.keys() - {"max_bad_rows"}:
        assert f"{key}=" in str(refusal.value)
    assert "pad_short_rows" not in str(refusal.value)
    assert read_undeclared(content, **options).rows == rows


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("item,units\nI0,10,kept\nI1,11,sold\n", "line 2, 3 cells where the header has 2"),
        (UNITS + "\nTown,People,Area\nOslo,7,4\n", "second table"),
        (UNITS + "Ea", "cut off"),
        ("<table><tr><td>a</table><table><tr><td>b</table>", "2 tables"),
        ('<?xml version="1.0"?><Workbook/>', "the file is XML"),
    ],
)
def test_unreadable_table_is_refused_with_the_cause(content, cause):
    with pytest.raises(HeadraceError, match=cause):
        read_undeclared(content)


@pytest.mark.parametrize("label", ["Total Revenue", "Suma", "总计", "Yhteensä", ""])
def test_closing_total_is_left_out_whatever_its_label(label):
    table = read_declared(f"{SALES},{label},6,60\n")
    assert [row[2] for row in table.rows] == [1, 2, 3]
    assert f'{label} 6 60"'.strip() in table.notes


@pytest.mark.parametrize("row", [",Total,6,999", ",Yhteensä,6,999", ",Yhteensä,7,61"])
def test_total_that_does_not_add_up_is_refused(row):
    with pytest.raises(HeadraceError, match="line 5, the row looks like a total"):
        read_declared(f"{SALES}{row}\n")


def test_sale_with_no_customer_is_data():
    assert len(read_declared(f"{SALES},P1,6,15\n").rows) == 4
    assert len(read_declared(f"{SALES},P9,2,15\n").rows) == 4


@pytest.mark.parametrize("block_bytes", [500, 3990, 4020])
def test_footer_is_found_across_blocks(monkeypatch, block_bytes):
    monkeypatch.setattr(csv_format, "BLOCK_BYTES", block_bytes)
    content = "customer,sku,qty,price\n" + "A,P,2,1.5\n" * 400 + ",Razem,800,600\n\n"
    table = read_declared(content + "Source: the till\n" + "\n" * 5000)
    assert table.rows == [("A", "P", 2, Decimal("1.5"), None, None, None, None)] * 400
    assert '"Razem 800 600", "Source: the till"' in table.notes


def test_missing_column_is_not_matched_to_a_different_word():
    header = "date,key,new_cases,new_deaths,total_confirmed,total_cases\n"
    with pytest.raises(HeadraceError, match=r"no column cumulative_deceased\. Its"):
        read_declared(header, "covid.epidemiology")


def test_duplicate_header_is_chosen_by_its_number():
    content = "customer,sku,qty,qty,price\nA,P,1,2,3\n"
    with pytest.raises(HeadraceError, match=r'"qty \(1\)" and "qty \(2\)".*--set item_count='):
        read_declared(content)
    assert read_declared(content, item_count="qty (2)").rows[0][2] == 2


def test_headerless_files_of_a_declared_source():
    content = "1::Harbour (1962)::Drama|Crime\n2::Orbit (2017)::Sci-Fi\n"
    expected = [(1, "Harbour (1962)", "Drama|Crime"), (2, "Orbit (2017)", "Sci-Fi")]
    assert read_declared(content, "movies.movies", header="false").rows == expected
    wide = "1|Harbour|1962|Drama\n"
    with pytest.raises(HeadraceError, match="--set columns="):
        read_declared(wide, "movies.movies", header="false")
    table = read_declared(wide, "movies.movies", header="false", columns="id,title,year,genres")
    assert table.rows == [(1, "Harbour", "Drama")]


def test_lines_after_an_unclosed_quote_keep_their_numbers(monkeypatch):
    monkeypatch.setattr(csv_format, "BLOCK_BYTES", 40)
    lines = ['"A,P,1,2', *["B,P,1,2"] * 1500, "C,P,x,2"]
    with pytest.raises(
        HeadraceError, match=r"line 2, a quote is not closed.*line 1503, item_count"
    ):
        read_declared("customer,sku,qty,price\n" + "\n".join(lines))


@pytest.mark.parametrize("customer", ["A", '"A, Ltd"'])
def test_short_rows_are_padded_without_the_row_by_row_reader(monkeypatch, customer):
    monkeypatch.setattr(csv_format.CsvReader, "_build_irregular_grid", None)
    lines = f"{customer},P,1,2\n{customer},P,3,4,Mug\n" * 50
    table = read_declared(f"customer,sku,qty,price,item_name\n{lines}", pad_short_rows="true")
    assert [(row[2], row[-1]) for row in table.rows] == [(1, None), (3, "Mug")] * 50


def test_a_comment_among_short_rows_is_not_padded():
    content = "customer,sku,qty,price,item_name\nA,P,1,2\n# checked\nB,P,3,4,Mug\n"
    table = read_declared(content, pad_short_rows="true")
    assert [row[0] for row in table.rows] == ["A", "B"]
    assert 'Left out as comments: "# checked"' in table.notes
