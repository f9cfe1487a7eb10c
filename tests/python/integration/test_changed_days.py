"""Models that recompute only the changed days equal a full refresh, whatever was loaded or undone."""

import random
import sqlite3
from collections import Counter, defaultdict
from contextlib import closing
from datetime import date, timedelta

import pytest
from support.team_project import write_project_files

pytestmark = pytest.mark.slow

FIRST_SUNDAY = date(2021, 1, 3)
COVID_HEADER = "date,key,new_confirmed,new_deceased,total_confirmed,total_deceased,country"
PLACES = ["AA", "BB", "AA_1", "BB_2"]
RATE_COLUMNS = (
    "location_key, record_date, new_case, days_covered, new_case_7d_per_100k_pop, "
    "days_reported_7d, new_case_14d_per_100k_pop"
)


def make_covid_file(rng, is_weekly):
    first_day = rng.randrange(9) * 7 if is_weekly else rng.randrange(60)
    days = range(first_day, first_day + 15, 7) if is_weekly else [first_day]
    if not is_weekly and rng.random() < 0.5:
        days = range(first_day, first_day + rng.randint(2, 25))
    name = rng.choice(["", "North", "South"])
    return f"{COVID_HEADER}{',who_region' * is_weekly}\n" + "".join(
        f"{FIRST_SUNDAY + timedelta(day)},{place},{rng.choice(['', rng.randrange(10**6)])},1,"
        f"{rng.randrange(10**6)},2,{name}{',EURO' * is_weekly}\n"
        for place in rng.sample(PLACES, rng.randint(1, 4))
        for day in days
    )


def compute_rates(reports, populations):
    cases = defaultdict(dict)
    for place, day, new_case, _ in reports:
        if new_case is not None:
            cases[place][day] = new_case

    def list_counts(place, day, day_count):
        return [n for other, n in cases[place].items() if 0 <= (day - other).days < day_count]

    def compute_rate(place, counts):
        return sum(counts) / populations[place] * 100000 if counts else None

    return [
        (
            place,
            day,
            *rest,
            compute_rate(place, list_counts(place, day, 7)),
            len(list_counts(place, day, 7)),
            compute_rate(place, list_counts(place, day, 14)),
        )
        for place, day, *rest in sorted(reports)
    ]


def undo_random_load(project, rng, source):
    load_ids = project.fetch_all(
        f"select load_id from raw.loads where source = '{source}' and status = 'loaded'"
    )
    project("undo", rng.choice(load_ids)[0])


@pytest.mark.parametrize("seed", [1, 2])
def test_covid_marts_follow_corrections_weekly_reports_undos_and_populations(headrace, seed):
    rng, populations = random.Random(seed), {}
    for step in range(14):
        if step % 5 == 0:
            populations = {place: rng.randrange(1, 10**7) for place in PLACES}
            text = "".join(f"{place},{count}\n" for place, count in populations.items())
            headrace.load_file("covid.demographics", f"p{step}.csv", "key,population\n" + text)
        for index in range(rng.randint(1, 2)):
            if step > 2 and rng.random() < 0.35:
                undo_random_load(headrace, rng, "covid.epidemiology")
            else:
                text = make_covid_file(rng, is_weekly=step > 3 and rng.random() < 0.4)
                headrace.load_file("covid.epidemiology", f"{step}_{index}.csv", text)
        assert ("in full" in headrace("run", "covid")) == (step == 0)
        reports = headrace.fetch_all(
            "select location_key, record_date, new_case, days_covered "
            "from staging.stg_covid__epidemiology"
        )
        assert headrace.fetch_all(
            f"select {RATE_COLUMNS} from marts.covid_country_daily union all "
            f"select {RATE_COLUMNS} from marts.covid_region_daily order by all"
        ) == compute_rates(reports, populations)
        assert headrace.fetch_all(
            "select location_key, country_name from intermediate.int_covid__places order by all"
        ) == headrace.fetch_all(
            "select location_key, max_by(country_name, load_id) "
            "from staging.base_covid__reports group by all order by all"
        )
    marts = ["country_daily", "region_daily", "country_latest"]
    incremental = [Counter(headrace.fetch_all(f"from marts.covid_{name}")) for name in marts]
    assert "in full" in headrace("run", "covid", "--all")
    assert [Counter(headrace.fetch_all(f"from marts.covid_{n}")) for n in marts] == incremental


def test_a_weekly_report_and_its_undo_change_the_days_before_it(headrace):
    def fetch_cases():
        headrace("run", "covid")
        return headrace.fetch_all("select new_case from marts.covid_country_daily order by all")

    headrace.load_file("covid.epidemiology", "a.csv", f"{COVID_HEADER}\n2021-01-04,AA,1,0,1,0,\n")
    assert fetch_cases() == [(1,)]
    weekly = f"{COVID_HEADER},who_region\n2021-01-10,AA,70,0,70,0,,EURO\n"
    headrace.load_file("covid.epidemiology", "b.csv", weekly)
    assert fetch_cases() == [(70,)]
    headrace("undo", 2)
    assert fetch_cases() == [(1,)]


# As docs/models.md describes it, with a marker of the build that wrote each row.
ROLLING_MODEL = """
    {{ config(
        materialized='incremental',
        meta={'follows_ledger': true},
        pre_hook="{{ delete_stale_rows(is_changed_day('shop', 'day', days_after=2)) }}",
        post_hook="{{ save_checkpoint(ref('int_shop__load_days')) }}"
    ) }}
    select *, '{{ invocation_id }}' as invocation_id from (
        select day, sum(sum(amount)) over (order by {{ day_number('day') }} range 2 preceding) as amount
        from {{ ref('UPSTREAM') }}
        where {{ is_changed_day('shop', 'day', days_before=2, days_after=2) }}
        group by day
    )
    where {{ is_changed_day('shop', 'day', days_after=2) }}
"""
LOAD_DAYS_MODEL = """
    {{ config(materialized='incremental', meta={'follows_ledger': true}) }}
    {{ select_load_days('shop', 'visits', 'day') }}
"""
VISITS_HEADER = "id,day,amount\n"


def write_rolling_models(project, upstream="stg_shop__visits"):
    write_project_files(
        project,
        {
            "models/intermediate/int_shop__load_days.sql": LOAD_DAYS_MODEL,
            "models/rolling.sql": ROLLING_MODEL.replace("UPSTREAM", upstream),
        },
    )


def assert_rolling_sums(project, upstream="staging.stg_shop__visits"):
    rows = project.fetch_all(f"select day, amount from {upstream}")

    def is_in_window(other, day):
        return 0 <= (day - other).days <= 2 if day and other else day == other

    assert Counter(project.fetch_all("select day, amount from marts.rolling")) == Counter(
        (day, sum(amount for other, amount in rows if is_in_window(other, day)))
        for day in {day for day, _ in rows}
    )


def make_visits(rng, ids):
    days = [FIRST_SUNDAY + timedelta(rng.randrange(40)) for _ in ids]
    return [
        (id_, None if rng.random() < 0.1 else str(day), rng.randrange(10**6))
        for id_, day in zip(ids, days, strict=True)
    ]


def format_visits(rows):
    return VISITS_HEADER + "".join(f"{id_},{day or ''},{amount}\n" for id_, day, amount in rows)


def add_shop(project, text, *options):
    (file := project.directory / "visits.csv").write_text(text)
    project("add", "shop", file, "--table=visits", *options)


@pytest.mark.parametrize("mode", ["append", "merge", "replace"])
def test_a_rolling_sum_of_files_follows_loads_and_undos(editable_project, mode):
    project, rng = editable_project, random.Random(mode)
    options = [f"--mode={mode}", *(["--key=id"] if mode == "merge" else [])]
    add_shop(project, format_visits(make_visits(rng, range(20))), *options)
    write_rolling_models(project)
    for step in range(8):
        if step and step % 3 == 0:
            undo_random_load(project, rng, "shop.visits")
        elif step:
            text = format_visits(make_visits(rng, rng.sample(range(25), 3)))
            project.load_file("shop.visits", f"{step}.csv", text)
        assert ("in full" in project("run", "shop")) == (step == 0)
        assert_rolling_sums(project)
    if mode != "replace":
        assert project.fetch_one("select count(distinct invocation_id) from marts.rolling") > 2


def test_a_rolling_sum_of_a_synced_table_follows_updates_and_deletes(editable_project):
    project, rng = editable_project, random.Random(1)
    with closing(sqlite3.connect(path := project.directory / "shop.db", autocommit=True)) as shop:
        shop.execute("create table visits (id integer primary key, day date, amount integer)")
        shop.executemany("insert into visits values (?, ?, ?)", make_visits(rng, range(20)))
        project("add", "shop", f"sqlite:///{path}")
        write_rolling_models(project)
        for step in range(5):
            assert ("in full" in project("run", "shop")) == (step == 0)
            assert_rolling_sums(project)
            assert (
                project.fetch_one("select count(*) from staging.stg_shop__visits")
                == next(shop.execute("select count(*) from visits"))[0]
            )
            shop.executemany("replace into visits values (?, ?, ?)", make_visits(rng, [step]))
            shop.execute("delete from visits where id = ?", [10 + step])


def test_another_source_or_a_skipped_table_makes_every_day_stale(editable_project):
    project = editable_project
    add_shop(project, VISITS_HEADER + "1,2021-01-01,10\n2,2021-02-01,20\n")
    (rates := project.directory / "rates.csv").write_text("name,factor\na,2\n")
    project("add", "shop", rates, "--table=rates", "--mode=replace")
    priced = """
        select day, amount * factor as amount
        from {{ ref('stg_shop__visits') }} cross join {{ ref('stg_shop__rates') }}
    """
    write_project_files(project, {"models/priced.sql": priced})
    write_rolling_models(project, "priced")
    project("run", "shop")
    project.load_file("shop.rates", "new_rates.csv", "name,factor\na,3\n")
    project("run", "shop")
    assert project.fetch_all("select amount from marts.rolling order by day") == [(30,), (60,)]

    project.load_file("shop.visits", "march.csv", VISITS_HEADER + "3,2021-03-01,30\n")
    project.run_dbt("run", "--select", "int_shop__load_days", "rolling")
    project.run_dbt("run", "--select", "priced", "int_shop__load_days", "rolling")
    assert project.fetch_one("select sum(amount) from marts.rolling") == 180
