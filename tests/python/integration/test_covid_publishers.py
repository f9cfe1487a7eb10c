"""Made-up files in each publisher's layout give the rates that plain Python computes."""

from datetime import date, timedelta

import polars as pl
import pytest
from support.harness import read_csv_rows
from support.inputs import make_parquet, make_xlsx

SOURCE = "covid.epidemiology"
ECDC_HEADER = (
    "dateRep,day,month,year,cases,deaths,countriesAndTerritories,geoId,countryterritoryCode,"
    "popData2019,continentExp,Cumulative_number_for_14_days_of_COVID-19_cases_per_100000\n"
)
OWID_HEADER = (
    "iso_code,continent,location,date,total_cases,new_cases,new_cases_smoothed,total_deaths,"
    "new_deaths,population\n"
)
# The ECDC's code, to the marts' code, the name, the population and the daily cases.
ECDC_PLACES = {
    "UK": ("GB", "United_Kingdom", 66_647_112, [10, 0, 250, -7, 31, 4, 90, 12, 0]),
    "EL": ("GR", "Greece", 10_724_599, [1, 2, None, 4, 5, 6, 7, 8, 9]),
    "NA": ("NA", "Namibia", 2_494_524, [0, 0, 3, 0, 0, 0, 0, 0, 0]),
    "JPG11668": ("JPG11668", "Cases_on_an_international_conveyance_Japan", None, [5] * 9),
}
DAILY_QUERY = (
    "select location_key, record_date, country_name, new_case, total_case, new_case_per_100k_pop, "
    "total_case_per_100k_pop, new_case_7d_per_100k_pop, total_death_per_100k_pop, days_covered "
    "from marts.covid_country_daily order by all"
)
GB_QUERY = (
    "select day(record_date), new_case, total_case from marts.covid_country_daily "
    "where location_key = 'GB' order by 1"
)


def format_line(*values):
    return ",".join("" if value is None else str(value) for value in values) + "\n"


def make_ecdc_file(days, codes=ECDC_PLACES):
    """Return those days of April 2020, newest first. No date proves that the day comes first."""
    return ECDC_HEADER + "".join(
        format_line(
            f"{day:02}/04/2020",
            day,
            4,
            2020,
            cases[day - 1],
            day % 2,
            name,
            code,
            "",
            people,
            "",
            "",
        )
        for code, (_, name, people, cases) in ECDC_PLACES.items()
        for day in sorted(days, reverse=True)
        if code in codes
    )


def compute_rate(count, population):
    if count is None or population is None:
        return None
    return pytest.approx(count * 100_000 / population, rel=1e-12)


def compute_ecdc_rows():
    for key, name, population, cases in sorted(ECDC_PLACES.values()):
        for day, new_case in enumerate(cases, start=1):
            total_case = None if new_case is None else sum(filter(None, cases[:day]))
            week_count = sum(filter(None, cases[max(day - 7, 0) : day]))
            counts = new_case, total_case, week_count, (day + 1) // 2
            rates = (compute_rate(count, population) for count in counts)
            yield key, date(2020, 4, day), name.replace("_", " "), new_case, total_case, *rates, 1


@pytest.mark.slow
def test_ecdc_totals_are_summed_across_files_but_not_across_a_gap(headrace):
    headrace.load_file(SOURCE, "late.csv", make_ecdc_file([7, 8, 9]).replace("2019", "2020"))
    headrace.load_file(SOURCE, "early.csv", make_ecdc_file([1, 2, 3]).replace("2019", "2018"))
    output = headrace("run", "covid")
    assert "covid_ecdc_rows_have_totals" in output
    assert "covid_summed_totals_start_with_the_pandemic" in output
    assert [total for *_, total in headrace.fetch_all(GB_QUERY)] == [10, 10, 260, None, None, None]

    headrace.load_file(SOURCE, "middle.csv", make_ecdc_file([3, 4, 5, 6]))
    output = headrace("run", "covid")
    assert "covid_ecdc_rows_have_totals" not in output
    assert "covid_summed_totals_skip_no_day" in output  # Greece has a day with no count.
    assert headrace.fetch_all(DAILY_QUERY) == list(compute_ecdc_rows())
    assert headrace.fetch_all(
        "select location_key, total_case, case_rank, day(total_case_changed_on), "
        "day(totals_summed_from) from marts.covid_country_latest order by 1"
    ) == [
        ("GB", 390, 1, 8, 1),
        ("GR", 42, 2, 9, 1),
        ("JPG11668", 45, None, 9, 1),
        ("NA", 3, 3, 3, 1),
    ]
    assert list(read_csv_rows(headrace.outbox / "covid_per_100k.csv")[0])[-1] == "days_reported_14d"


@pytest.mark.slow
def test_owid_rates_leave_out_aggregates_and_use_the_files_population(headrace):
    places = {
        "NAM": ("NA", "Namibia", 2_567_024),
        "OWID_KOS": ("XK", "Kosovo", 1_782_115),
        "OWID_ENG": (None, "England", 56_550_000),
        "OWID_WRL": (None, "World", 7_975_105_024),
    }
    for header, day, total_case in [("date", 1, 1000), ("last_updated_date", 2, 1041)]:
        lines = (
            format_line(code, "", name, f"2021-03-0{day}", total_case * 1.0, 40.0, 3.143, 7.0, "", people * 1.0)
            for code, (_, name, people) in places.items()
        )  # fmt: skip
        headrace.load_file(
            SOURCE, f"{day}.csv", OWID_HEADER.replace("date", header) + "".join(lines)
        )
    headrace("run", "covid")
    assert headrace.fetch_all(DAILY_QUERY) == [
        (key, date(2021, 3, day), name, 40, total, *(compute_rate(n, people) for n in (40, total, 40 * day, 7)), 1)
        for key, name, people in places.values()
        for day, total in [(1, 1000), (2, 1041)]
        if key
    ]  # fmt: skip
    assert headrace.fetch_one("select count(*) from marts.covid_region_daily") == 0


@pytest.mark.slow
def test_the_latest_load_of_a_country_and_day_counts_whatever_its_code(headrace):
    headrace.load_file(SOURCE, "ecdc.csv", make_ecdc_file(range(1, 6), ["UK"]))
    owid_lines = (f"GBR,,UK,2020-04-0{day},{day}000,{day}00,,0,0,200000\n" for day in (3, 4))
    headrace.load_file(SOURCE, "owid.csv", OWID_HEADER + "".join(owid_lines))
    google_header = "date,key,new_cases,new_deaths,total_confirmed,total_deceased\n"
    headrace.load_file(SOURCE, "google.csv", google_header + "2020-04-04,GB,44,0,4444,0\n")
    headrace.load_file("covid.demographics", "people.csv", "key,population\nGB,100000\n")
    assert "covid_ecdc_rows_have_totals" in headrace("run", "covid")
    assert headrace.fetch_all(GB_QUERY) == [
        (1, 10, 10), (2, 0, 10), (3, 300, 3000), (4, 44, 4444), (5, 31, None)
    ]  # fmt: skip
    latest_query = (
        "select total_case, population, totals_summed_from from marts.covid_country_latest"
    )
    assert headrace.fetch_one(latest_query) == (4444, 100_000, None)

    for load_id in (2, 3):
        headrace("undo", load_id)
    headrace("run", "covid")
    assert headrace.fetch_one(latest_query) == (284, 100_000, date(2020, 4, 1))


@pytest.mark.slow
def test_weekly_counts_say_how_many_days_they_cover(headrace):
    # Two ECDC rows a week apart are daily, although they have no totals.
    headrace.load_file(SOURCE, "ecdc.csv", make_ecdc_file([1, 8], ["UK", "EL"]))
    days = [date(2020, 4, 5) + timedelta(offset) for offset in range(8)]
    padded_lines = (
        f"GBR,,UK,{day},{70 + 70 * (day == days[-1])},{70 * (day.weekday() == 6)},,0,0,100\n"
        for day in days
    )
    headrace.load_file(SOURCE, "owid.csv", OWID_HEADER + "".join(padded_lines))
    headrace("run", "covid")
    assert headrace.fetch_all(
        "select location_key, day(record_date), new_case, days_covered "
        "from marts.covid_country_daily order by all"
    ) == [
        ("GB", 5, 70, 7),
        *(("GB", day, None, 0) for day in range(6, 12)),
        ("GB", 12, 70, 7),
        ("GR", 1, 1, 1),
        ("GR", 8, 8, 1),
    ]


@pytest.mark.parametrize(
    ("name", "write_content"),
    [
        ("a.csv", lambda frame: frame.write_csv(separator=";", include_bom=True)),
        ("a.csv", lambda frame: frame.write_csv().replace("/04/2020", "/4/20")),
        ("a.json", lambda frame: f'{{"records": {frame.write_json()}}}'),
        ("a.xlsx", lambda frame: make_xlsx(Data=[frame.columns, *frame.rows()])),
        ("a.parquet", make_parquet),
    ],
)
def test_date_rep_is_day_first_in_any_format(headrace, name, write_content):
    frame = pl.read_csv(make_ecdc_file([1, 2], ["NA"]).encode(), infer_schema=False)
    headrace.load_file(SOURCE, name, write_content(frame))
    assert headrace.fetch_active_rows(
        "covid_epidemiology", "date, location_key, geo_id, population"
    ) == [(date(2020, 4, day), "NA", "NA", 2_494_524) for day in (2, 1)]


def test_only_date_rep_implies_an_order_and_proof_overrides_it(headrace):
    content = make_ecdc_file([1], ["NA"])
    output = headrace.load_file(SOURCE, "a.csv", content.replace("dateRep", "date"), exit_code=1)
    assert "date_order=dmy" in output
    headrace.load_file(SOURCE, "b.csv", content.replace("01/04/2020", "4/13/2020"))
    headrace.load_file(SOURCE, "c.csv", content)
    assert headrace.fetch_active_rows("covid_epidemiology", "date") == [
        (date(2020, 4, 13),),
        (date(2020, 4, 1),),
    ]
