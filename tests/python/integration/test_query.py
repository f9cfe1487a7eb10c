"""`headrace query`, and `profile` of a model."""

import json
from decimal import Decimal

import pytest

LINES = "name,year,price\n=1+1,2024,234567890.125\nraw.x,1999,\n"


@pytest.fixture(params=["duckdb", pytest.param("bigquery", marks=pytest.mark.services)])
def shop(request, empty_project):
    if request.param == "bigquery":
        empty_project.env |= request.getfixturevalue("bigquery_settings")
        empty_project.env["DBT_TARGET"] = "bigquery"
    empty_project("add", "shop", empty_project.write_file("a.csv", LINES))
    return empty_project


def test_each_format_shows_exact_values(shop):
    sql = (
        "select name, year, price from raw.shop_shop where name != ' from raw.' order by year desc"
    )
    assert shop("query", sql).splitlines() == [
        "name   year          price",
        "=1+1   2024  234567890.125",
        "raw.x  1999           NULL",
        "2 rows",
    ]
    csv = "name,year,price\n'=1+1,2024,234567890.125\nraw.x,1999,\n"
    assert shop("query", sql, "--format=csv") == csv
    assert shop.query_rows(sql) == [("=1+1", 2024, Decimal("234567890.125")), ("raw.x", 1999, None)]
    assert shop.query_rows("select ' from raw.t' as text") == [(" from raw.t",)]


def test_no_statement_but_one_select_runs(shop):
    for sql in ["delete from raw.shop_shop where true", "select 1; drop table raw.shop_shop"]:
        shop("query", sql, exit_code={1, 2})
    assert shop.query_rows("select count(*) from raw.shop_shop") == [(2,)]


def test_duckdb_writes_no_file_and_runs_no_nested_statement(empty_project):
    nested = "with changed as (update raw.ledger set revision = 9 returning *) from changed"
    assert "read-only" in empty_project("query", nested, exit_code=1)
    assert "read-only" in empty_project("query", "copy (select 1) to 'a.csv'", exit_code=2)
    assert not (empty_project.project_root / "a.csv").exists()


def test_repeated_names_other_types_and_long_results(empty_project):
    sql = "select 1 as a, 2 as a, interval 1 day as b, [1, 2] as c, 'a'::blob as d, e'x\\ny' as e"
    assert (
        empty_project("query", sql, "--format=csv")
        == 'a,a_1,b,c,d,e\n1,2,1 day,"[1,2]",61,"x\ny"\n'
    )
    assert "x\\ny\n1 row" in empty_project("query", sql)
    lines = empty_project("query", "from range(600000)").splitlines()
    assert len(lines) == 102 and lines[-1].startswith("The first 100 rows")
    assert len(empty_project("query", "from range(600000)", "--format=csv").splitlines()) == 600_001


def test_json_has_each_type_and_spans_batches(empty_project):
    sql = (
        "select 0::decimal(38, 9) as zero, timestamp '2024-01-02 03:04:05' as whole, "
        "timestamp '2024-01-02 03:04:05.12' as fraction, e'a\"\\nb' as \"*\", [1, 2] as list "
        "union all select null, null, null, null, null order by zero"
    )
    assert empty_project.query_rows(sql) == [
        (0, "2024-01-02T03:04:05Z", "2024-01-02T03:04:05.120000Z", 'a"\nb', [1, 2]),
        (None,) * 5,
    ]
    assert empty_project.query_rows("from range(0)") == []
    assert empty_project.query_rows("from range(500001)")[-2:] == [(499_999,), (500_000,)]


@pytest.mark.slow
def test_a_models_profile_equals_its_files(shop):
    assert "is not built" in shop("profile", "stg_shop__shop", exit_code=1)
    shop("run")
    model, file = (
        json.loads(shop("profile", name, "--json"))
        for name in ("staging.stg_shop__shop", shop.directory / "a.csv")
    )
    assert (model["rows"], model["columns"][2:]) == (2, file["columns"])
    assert "stg_shop__other" in shop("profile", "stg_shop__other", exit_code=1)
