"""`headrace profile` and `headrace add`."""

import csv
import json
from datetime import date, datetime
from decimal import Decimal

import pytest
from support.conventions import find_convention_violations
from support.inputs import make_xlsx


def test_profile_covers_the_whole_file(headrace):
    text = (
        "Report\n\nn;Preis;Tag;Ort;Code\n"
        + "1;1,5;01.02.2021;Köln;5\n" * 30_000
        + "01234;2.000,5;13.02.2021;;5\n"
    )
    path = headrace.write_file("a.csv", text.encode("cp1252"))
    profile = json.loads(headrace("profile", path, "--json"))
    assert [profile[key] for key in ("rows", "separator", "encoding", "date_order", "decimal")] == [
        30_001,
        ";",
        "cp1252",
        "dmy",
        ",",
    ]
    assert [column["type"] for column in profile["columns"]] == [
        "string",
        "numeric",
        "date",
        "string",
        "string",
    ]
    _, price, day, town, _ = profile["columns"]
    assert (price["min"], price["max"], price["histogram"]) == (
        "1.5",
        "2000.5",
        [30_000, *[0] * 8, 1],
    )
    assert (day["min"], day["distinct"]) == ("2021-02-01", 2)
    assert town["top"] == [{"value": "Köln", "rows": 30_000}] and 0 < town["empty_share"] < 0.001
    assert "Köln (30,000)" in headrace("profile", path)


def test_profile_reports_ambiguous_formats_and_bad_rows(headrace):
    one_column = json.loads(
        headrace("profile", headrace.write_file("a.csv", "title\nHeat\nx;y\n"), "--json")
    )
    assert (one_column["rows"], len(one_column["columns"])) == (2, 1)
    output = headrace("profile", headrace.write_file("b.csv", "id,day\n1,01/02/2021\n1,5,0\n"))
    assert "--set date_order=dmy" in output and "line 3, 3 cells" in output


def fetch_staged_rows(headrace, name):
    return headrace.fetch_all(
        f"select * exclude (load_id, row_number) from staging.stg_{name}__{name} order by row_number"
    )


@pytest.mark.slow
def test_added_pipelines_preserve_values_and_pass_lint_and_conventions(editable_project, real_data):
    headrace = editable_project
    sheet = [
        ["Stock list"],
        [
            "Part",
            "Order",
            "{{ 1 / 0 }}",
            "2024 %",
            "Größe",
            "Counted",
            "In stock",
            "名前",
            None,
            "load_id",
        ],
        ["007", 1, "Yes", 0.3, 1.234, datetime(2024, 1, 2), True, "NA", "x", 1],
        ["12", 20, "No", 1 / 3, 2, datetime(2024, 1, 3), False, None, "y", 2],
    ]
    files = {
        "store": real_data / "sales/superstore.csv",
        "places": real_data / "covid/world/index.csv",
        "stock": headrace.write_file("stock.xlsx", make_xlsx(Stock=sheet)),
        "events": headrace.write_file(
            "events.jsonl", '{"a": 1, "tags": ["x"]}\n{"b": "2024-01-02T03:04:05Z"}\n'
        ),
    }
    for name, path in files.items():
        assert f"headrace run {name}" in headrace("add", name, path)
    assert "already" in headrace("add", "store", files["places"], exit_code=1)
    assert "lower-case" in headrace("add", "../x", files["places"], exit_code=2)
    headrace("run")

    assert fetch_staged_rows(headrace, "stock") == [
        ("007", 1, "Yes", 0.3, Decimal("1.234"), date(2024, 1, 2), True, "NA", "x", "1"),
        ("12", 20, "No", 1 / 3, 2, date(2024, 1, 3), False, None, "y", "2"),
    ]
    assert fetch_staged_rows(headrace, "events") == [
        (1, '["x"]', None),
        (None, None, datetime(2024, 1, 2, 3, 4, 5)),
    ]
    parsers = {
        str: str,
        int: int,
        Decimal: Decimal,
        date: lambda text: datetime.strptime(text, "%m/%d/%Y").date(),
    }
    for name, encoding in (("store", "cp1252"), ("places", "utf-8")):
        with files[name].open(encoding=encoding, newline="") as file:
            _, *lines = csv.reader(file)
        for row, line in zip(fetch_staged_rows(headrace, name), lines, strict=True):
            assert row == tuple(
                parsers[type(v)](cell) if cell else None for v, cell in zip(row, line, strict=True)
            )

    headrace.run_command("sqlfluff", "lint", *(f"models/staging/{name}" for name in files))
    headrace("run", "--samples")  # The catalog has only the pipelines that are built.
    headrace.run_command("dbt", "docs", "generate", "--warn-error")
    artifacts = map(headrace.read_dbt_artifact, ("manifest", "catalog"))
    assert find_convention_violations(*artifacts) == []
