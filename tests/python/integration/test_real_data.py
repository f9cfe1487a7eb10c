"""Expected results for public data sets, computed independently of this project."""

import hashlib
from datetime import date
from decimal import Decimal

import pytest
from support.harness import read_csv_rows
from support.sales_figures import UNKNOWN, SalesLine, assert_sales_figures

SALES_TOTALS_QUERY = (
    "select count(*), sum(total_items), sum(total_cost) from marts.sales_by_customer_product"
)
MOVIE_TOTALS_QUERY = (
    "select sum(movies_count), sum(movies_count) filter (year is null), count(year), "
    "arg_max(year, movies_count), max(movies_count) from marts.movies_by_year"
)


def capture_state(headrace):
    files = [
        path
        for directory in ("outbox", "report")
        for path in (headrace.data_directory / directory).rglob("*.*")
    ]
    return headrace.get_status(), {
        p: (p.stat().st_mtime_ns, hashlib.sha256(p.read_bytes()).digest()) for p in files
    }


def test_real_files_replace_the_samples_and_give_the_expected_totals(headrace, real_data):
    assert "[sample data]" in headrace("run", "--samples")
    assert len(list(headrace.outbox.glob("SAMPLE_*"))) == 5 and not list(
        headrace.outbox.glob("*.eml")
    )
    world = real_data / "covid/world"
    assert "samples are retracted" in headrace(
        "load", "covid.epidemiology", world / "epidemiology.csv"
    )
    headrace("load", "covid.demographics", world / "demographics.csv")
    headrace("load", "covid.locations", world / "index.csv")
    headrace("load", "movies.movies", real_data / "movies/movies_2016.csv")
    headrace("load", "sales.orders", real_data / "sales/online_retail/2010-12-01.csv")
    headrace("run", "--samples")

    assert [path.name for path in headrace.outbox.glob("SAMPLE_*")] == [
        "SAMPLE_department_salary_left.txt"
    ]
    assert headrace.fetch_one(
        "select count(*), sum(total_case) from marts.covid_country_daily"
    ) == (
        233,
        606_596_105,
    )
    assert headrace.fetch_one(
        "select count(*), sum(total_case) from marts.covid_country_latest"
    ) == (
        233,
        606_596_105,
    )
    assert headrace.fetch_one("select count(*), sum(total_case) from marts.covid_region_daily") == (
        20_906 - 233,
        1_386_720_374 - 606_596_105,
    )
    rates = {
        row["location_key"]: [
            round(float(row[f"total_{n}_per_100k_pop"]), 4) for n in ("case", "death")
        ]
        for row in read_csv_rows(headrace.outbox / "covid_per_100k.csv")
        if row["location_key"] in {"NA", "US", "PE"}
    }
    assert rates == {
        "NA": [6558.4616, 160.4539],
        "US": [27927.4187, 303.6819],
        "PE": [14048.1529, 735.7357],
    }
    assert headrace.fetch_one(
        "select count(*) filter (population is null), count(*) filter (population = 0) from staging.stg_covid__demographics"
    ) == (65, 2)
    assert headrace.fetch_one(
        "select count(*), count(*) filter (aggregation_level = 0) from staging.stg_covid__locations"
    ) == (22_963, 246)
    assert headrace.fetch_one(MOVIE_TOTALS_QUERY) == (9125, 4, 103, 1996, 275)
    assert headrace.fetch_one("select year from marts.movies where title = 'Fawlty Towers'") == 1975
    assert (
        headrace.fetch_one("select display_title from marts.movies where title = 'Matrix, The'")
        == "The Matrix"
    )
    assert headrace.fetch_one(SALES_TOTALS_QUERY) == (2664, 26_814, Decimal("58635.56"))

    headrace("load", "sales.orders", real_data / "sales/online_retail")
    headrace("load", "movies.movies", real_data / "movies/movies_2018.csv")
    headrace("run")
    assert headrace.fetch_one("select count(*) from staging.stg_sales__orders") == 541_909
    assert headrace.fetch_one(SALES_TOTALS_QUERY) == (271_425, 5_176_450, Decimal("9747747.934"))
    assert headrace.fetch_one(
        "select total_cost from marts.sales_by_customer where customer_name = '(unknown)'"
    ) == Decimal("1447682.12")
    (delivered,) = headrace.outbox.glob("sales_data_aggregate_*.csv")
    assert sum(Decimal(row["total_cost"]) for row in read_csv_rows(delivered)) == Decimal(
        "9747747.934"
    )
    keys = [(row["customer_name"], row["product_id"]) for row in read_csv_rows(delivered)]
    assert keys == sorted(keys)
    assert headrace.fetch_one(MOVIE_TOTALS_QUERY) == (9742, 12, 106, 2002, 311)

    before = capture_state(headrace)
    assert headrace("run") == "Nothing new.\n"
    assert capture_state(headrace) == before


def test_who_weekly_reports_and_superstore_give_the_expected_totals(headrace, real_data):
    headrace("load", "covid.epidemiology", real_data / "covid/world/WHO-COVID-19-global-data.csv")
    headrace("load", "covid.demographics", real_data / "covid/world/demographics.csv")
    headrace("load", "sales.orders", real_data / "sales/superstore.csv")
    assert "covid_places_have_a_population" in headrace("run", "covid", "sales")
    assert headrace.fetch_one(
        "select count(*), count(distinct location_key), count(*) filter (new_case is null), "
        "count(*) filter (new_case < 0), sum(total_case) filter (record_date = '2024-08-04'), "
        "count(distinct location_key) filter (len(location_key) = 3 and total_case_per_100k_pop is null) "
        "from marts.covid_country_daily"
    ) == (57_600, 240, 18_640, 19, 775_867_547, 6)
    assert headrace.fetch_one("select distinct days_covered from marts.covid_country_daily") == 7
    assert headrace.fetch_one(
        "select record_date, total_case_changed_on from marts.covid_country_latest "
        "where location_key = 'US'"
    ) == (date(2024, 8, 4), date(2023, 5, 14))
    assert headrace.fetch_one("select count(*) from staging.stg_sales__orders") == 9994
    assert headrace.fetch_one(SALES_TOTALS_QUERY) == (9944, 37_873, Decimal("2297200.8603"))
    assert headrace.fetch_one("select min(sold_on), max(sold_on) from marts.sales_daily") == (
        date(2014, 1, 3),
        date(2017, 12, 30),
    )


def test_daily_covid_series_gives_the_expected_totals(headrace, real_data):
    series = real_data / "covid/series"
    headrace("load", "covid.epidemiology", series / "epidemiology.csv", series / "NZ.csv")
    headrace("load", "covid.demographics", series / "demographics.csv")
    headrace("load", "covid.locations", series / "index.csv")
    headrace("run", "covid")
    assert headrace.fetch_one("select count(*) from staging.stg_covid__epidemiology") == 3039 + 790
    day_counts_query = (
        "select location_key, count(*) from marts.covid_country_daily group by 1 order by 1"
    )
    assert headrace.fetch_all(day_counts_query) == [("AD", 403), ("CZ", 405), ("NZ", 790)]
    latest_query = "select country_name, total_case from marts.covid_country_latest where location_key != 'CZ' order by 1"
    assert headrace.fetch_all(latest_query) == [("Andorra", 10_251), ("New Zealand", 86_138)]
    assert (
        headrace.fetch_one(
            "select sum(new_case) from marts.covid_country_daily where location_key = 'NZ'"
        )
        == 86_170
    )


@pytest.mark.slow
def test_online_retail_reconciles_and_equals_plain_python(headrace, real_data):
    paths = sorted(real_data.glob("sales/online_retail/*.csv"))
    # The older half comes second, so that first purchases move in an incremental build.
    for half in (paths[150:], paths[:150]):
        headrace("load", "sales.orders", *half)
        headrace("run", "sales")
    for mart in ("by_customer_product", "by_customer", "by_product", "daily", "monthly"):
        assert headrace.fetch_one(
            f"select sum(gross_sales) - sum(returns), sum(net_revenue) from marts.sales_{mart}"
        ) == (Decimal("9747747.934"), Decimal("9747747.934"))
    lines = [
        SalesLine(
            row["CustomerID"].removesuffix(".0") or UNKNOWN,
            row["StockCode"].strip(),
            int(row["Quantity"]) * Decimal(row["UnitPrice"]),
            date.fromisoformat(row["InvoiceDate"][:10]),
            row["InvoiceNo"],
            row["Description"].strip(),
        )
        for path in paths
        for row in read_csv_rows(path)
    ]
    assert_sales_figures(headrace, lines)
