"""`mode: merge` and `mode: replace`, and what a scan of the inbox takes for new data."""

import sqlite3
from contextlib import closing
from datetime import date, timedelta

import polars as pl
import pytest

MOVIES = "movies.movies"
REPORTS = "date,key,new_cases,new_deaths,total_confirmed,total_deceased\n"
CZ_TOTALS = (
    "select count(*), sum(new_case) from marts.covid_country_daily where location_key = 'CZ'"
)


def make_movies(ids, title="Film"):
    return "id,title,genres\n" + "".join(f"{n},{title} {n},x\n" for n in ids)


def scan_inbox(headrace, exit_code=0):
    return headrace("run", "--only=load", exit_code=exit_code)


def count_movies(headrace):
    return len(headrace.fetch_active_rows("movies_movies"))


def test_an_added_pipeline_merges_once_its_mode_says_so(editable_project):
    project, total = editable_project, "select sum(amount) from staging.stg_o__o"
    project("add", "o", project.write_file("a.csv", "id,amount\n1,10\n2,20\n"))
    project("run", "o")
    project.edit_project_file(
        "models/staging/o/_sources.yml", "mode: append", "mode: merge, key: [id]"
    )
    project.load_file("o.o", "b.csv", "id,amount\n2,25\n")
    project("run", "o")
    assert project.fetch_one(total) == 35
    project.load_file("o.o", "padded.csv", 'id,amount\n"2 ",26\n')
    assert project.fetch_one(total) == 36
    for load_id in (2, 3):
        project("undo", load_id)
    assert project.fetch_one(total) == 30


def test_a_key_that_repeats_from_before_the_merge_fails_the_build(editable_project):
    project = editable_project
    project("add", "o", project.write_file("a.csv", "id,amount\n1,10\n1,20\n"))
    project.edit_project_file(
        "models/staging/o/_sources.yml", "mode: append", "mode: merge, key: [id]"
    )
    assert "every_o_row_is_staged" in project("run", "o", exit_code=1)


def test_a_covid_correction_changes_only_its_rows_and_weekly_rows_count_once(headrace, real_data):
    series = real_data / "covid/series/epidemiology.csv"
    headrace("load", "covid.epidemiology", series)
    rows = pl.read_csv(series, infer_schema=False).filter(key="CZ")
    for days in (["2020-04-01", "2021-01-15"], ["2020-10-04", "2020-10-11", "2020-10-18"]):
        correction = rows.filter(pl.col("date").is_in(days)).write_csv()
        headrace.load_file("covid.epidemiology", f"{days[0]}.csv", correction)
    headrace("run", "covid")
    assert headrace.fetch_one(CZ_TOTALS) == (405, 1_037_405)

    who = pl.read_csv(real_data / "covid/world/WHO-COVID-19-global-data.csv", infer_schema=False)
    who = who.filter(Country_code="CZ")
    daily = {
        date.fromisoformat(d): int(n or 0) for d, n in rows.select("date", "new_confirmed").rows()
    }
    extracts = {
        "whole": who,
        "unmarked": who.drop("WHO_region").filter(
            pl.col("Date_reported").str.starts_with("2020-11")
        ),
        "one week": who.filter(Date_reported="2020-11-08"),
    }
    for load_id, (name, extract) in enumerate(extracts.items(), start=4):
        headrace.load_file("covid.epidemiology", f"{name}.csv", extract.write_csv())
        headrace("run", "covid")
        weekly = {
            date.fromisoformat(d): int(n or 0)
            for d, n in extract.select("Date_reported", "New_cases").rows()
        }
        covered = {sunday - timedelta(n) for sunday in weekly for n in range(7)}
        expected = {day: count for day, count in daily.items() if day not in covered} | weekly
        assert headrace.fetch_one(CZ_TOTALS) == (len(expected), sum(expected.values())), name
        headrace("undo", load_id)


def test_daily_covid_rows_over_weekly_ones_count_once(headrace):
    def make_reports(days, step):
        return REPORTS + "".join(f"2021-01-{day:02},CZ,{step},0,{day},0\n" for day in days)

    headrace.load_file("covid.epidemiology", "weekly.csv", make_reports([7, 14, 21], 7))
    headrace.load_file("covid.epidemiology", "daily.csv", make_reports(range(1, 18), 1))
    headrace("run", "covid")
    assert headrace.fetch_one(CZ_TOTALS) == (15, 21)


@pytest.mark.parametrize(
    "names",
    [
        ("2026-01/a.csv", "2026-01/b.csv"),
        ("movies_part1.csv", "movies_part2.csv"),
        ("part-00000.csv", "part-00001.csv"),
        ("movies-000000000000.csv", "movies-000000000001.csv"),
        ("films 1 of 2.csv", "films 2 of 2.csv"),
    ],
    ids=lambda names: names[1],
)
def test_parts_are_one_snapshot_whenever_they_arrive(headrace, names):
    headrace.add_to_inbox("movies/movies/old.csv", make_movies(range(500), "Old"))
    scan_inbox(headrace)
    for name, ids in zip(names, (range(400), range(400, 700)), strict=True):
        headrace.add_to_inbox(f"movies/movies/{name}", make_movies(ids))
        scan_inbox(headrace)
    assert count_movies(headrace) == 700
    assert scan_inbox(headrace) == "Nothing new.\n"


def test_a_small_first_part_waits_for_the_rest(headrace):
    headrace.add_to_inbox("movies/movies/old.csv", make_movies(range(500), "Old"))
    scan_inbox(headrace)
    headrace.add_to_inbox("movies/movies/new/a.csv", make_movies(range(50)))
    assert "would remove 450 of the 500" in scan_inbox(headrace, exit_code=1)
    headrace.add_to_inbox("movies/movies/new/b.csv", make_movies(range(50, 510)))
    scan_inbox(headrace)
    assert count_movies(headrace) == 510


def test_sub_directories_in_one_scan_are_successive_snapshots(headrace):
    for month, count in (("01", 5), ("02", 4)):
        headrace.add_to_inbox(f"movies/movies/2026-{month}/a.csv", make_movies(range(count), month))
    scan_inbox(headrace)
    assert headrace.fetch_active_rows("movies_movies", "title[:2]") == [("02",)] * 4


@pytest.mark.parametrize("names", [("m_1.csv", "m_2.csv"), ("part1.csv", "part2.csv")], ids=str)
def test_a_possible_part_given_alone_is_refused(headrace, names):
    headrace.load_file(MOVIES, names[0], make_movies(range(200)))
    output = headrace.load_file(MOVIES, names[1], make_movies(range(200, 400)), exit_code=1)
    assert "may be another part of load 1" in output
    headrace("load", MOVIES, *(headrace.directory / name for name in names))
    assert count_movies(headrace) == 400


def test_two_versions_are_not_taken_for_two_parts(headrace):
    for name, count in (("monday.csv", 20), ("tuesday.csv", 21)):
        headrace.add_to_inbox(f"movies/movies/{name}", make_movies(range(count)))
    assert "two versions of the table" in scan_inbox(headrace, exit_code=1)
    (headrace.data_directory / "inbox/movies/movies/monday.csv").unlink()
    scan_inbox(headrace)
    assert count_movies(headrace) == 21


def test_mass_removal_needs_confirming(headrace):
    headrace.load_file(MOVIES, "a.csv", make_movies(range(1000)))
    headrace.load_file(MOVIES, "b.csv", make_movies(range(500)))
    arguments = MOVIES, "c.csv", make_movies(range(249))
    assert "--replace" in headrace.load_file(*arguments, exit_code=1)
    assert count_movies(headrace) == 500
    headrace.load_file(*arguments, "--set=max_removed_share=0.9")
    headrace.load_file(MOVIES, "d.csv", make_movies(range(1)), "--replace")
    assert count_movies(headrace) == 1


@pytest.mark.parametrize("content", ["id,title,genres\n", ""])
def test_an_empty_file_needs_replace(headrace, content):
    headrace.load_file(MOVIES, "a.csv", make_movies([1]))
    output = headrace.load_file(MOVIES, "empty.csv", content, exit_code=1)
    assert "--replace" in output
    headrace.load_file(MOVIES, "empty.csv", content, "--replace")
    assert count_movies(headrace) == 0


def test_an_empty_database_table_is_a_snapshot(headrace):
    path = headrace.directory / "hr.db"
    for statement, count in (
        ("create table salaries as select 1 as emp_id, 'low' as salary", 1),
        ("delete from salaries", 0),
        ("insert into salaries values (1, 'low')", 1),
    ):
        with closing(sqlite3.connect(path, autocommit=True)) as database:
            database.execute(statement)
        headrace("load", "hr.salaries", f"sqlite:///{path}")
        assert len(headrace.fetch_active_rows("hr_salaries")) == count


def test_renaming_inbox_files_changes_nothing(headrace):
    paths = []
    for name, content in {
        "movies/movies/old.csv": make_movies([1]),
        "movies/movies/new.csv": make_movies([2]),
        "covid/demographics/old.csv": "key,population\nAA,1\n",
        "covid/demographics/new.csv": "key,population\nAA,2\n",
        "sales/orders/undone.csv": "customer,sku,qty,price\na,P,1,1\n",
    }.items():
        paths.append(headrace.add_to_inbox(name, content))
        scan_inbox(headrace)
    headrace("undo", 5)
    for path in paths[::2]:
        (path.parent / "archive").mkdir()
        path.rename(path.parent / "archive" / path.name)
    assert scan_inbox(headrace).count("skipped") == 3
    assert headrace.fetch_active_rows("movies_movies", "movie_id") == [(2,)]
    assert headrace.fetch_active_rows("covid_demographics")[-1] == ("AA", 2)
    assert headrace.fetch_active_rows("sales_orders") == []


@pytest.mark.parametrize("scans_between", [True, False])
def test_a_rotated_snapshot_is_no_part_of_the_next(headrace, scans_between):
    for movie_id in (1, 2, 3, 1):
        current = headrace.data_directory / "inbox/movies/movies/current.csv"
        if current.exists():
            current.replace(current.with_name("previous.csv"))
        if scans_between:
            scan_inbox(headrace)
        headrace.add_to_inbox("movies/movies/current.csv", make_movies([movie_id]))
        scan_inbox(headrace)
        assert headrace.fetch_active_rows("movies_movies", "movie_id") == [(movie_id,)]


def test_a_renamed_part_stays_in_its_snapshot(headrace):
    first = headrace.add_to_inbox("movies/movies/east.csv", make_movies([1]))
    headrace.add_to_inbox("movies/movies/west.csv", make_movies([2]))
    scan_inbox(headrace)
    first.rename(first.with_name("orient.csv"))
    scan_inbox(headrace)
    headrace.add_to_inbox("movies/movies/west.csv", make_movies([3]))
    scan_inbox(headrace)
    assert sorted(headrace.fetch_active_rows("movies_movies", "movie_id")) == [(1,), (3,)]
