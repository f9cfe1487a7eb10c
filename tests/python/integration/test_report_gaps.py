"""The report on a pipeline made by `add`, when one of its files is not loaded."""

import json
from datetime import date, timedelta

import pytest
from support.team_project import write_project_files

pytestmark = pytest.mark.slow

MODELS = {
    "models/marts/shop/takings.sql": "select day, paid from {{ ref('stg_shop__shop') }}",
    "models/marts/shop/_models.yml": """
models:
  - name: takings
    config:
      meta:
        cards: [{value: paid, date: day}]
        charts: [{type: line, x: day, y: paid}]
    columns:
      - {name: day, data_type: date}
      - {name: paid, data_type: int64}
""",
}


def make_visits(first, day_count):
    """The shop is closed on Saturdays."""
    days = (date.fromisoformat(first) + timedelta(days=n) for n in range(day_count))
    return "day,paid\n" + "".join(f"{day},2\n" for day in days if day.weekday() != 5)


def read_card_and_series(project):
    (path,) = project.data_directory.glob(".cache/*/report.json")
    elements = json.loads(path.read_text())["sections"]["shop"]["elements"]
    card = next(each for each in elements if each["kind"] == "card" and each["extent"])
    return card, next(each for each in elements if each["kind"] == "series")["items"][0]


@pytest.mark.parametrize("target", ["duckdb", pytest.param("bigquery", marks=pytest.mark.services)])
def test_a_month_is_compared_once_its_last_file_is_loaded(empty_project, request, target):
    project = empty_project
    if target == "bigquery":
        project.env |= request.getfixturevalue("bigquery_settings") | {"DBT_TARGET": target}
        request.getfixturevalue("recorded_statements")
    project("add", "shop", project.write_file("1.csv", make_visits("2024-01-01", 63)))
    write_project_files(project, MODELS)
    project.load_file("shop.shop", "3.csv", make_visits("2024-03-11", 21))
    project("run")
    card, series = read_card_and_series(project)
    assert (card["grain"], series["partial"]["month"]) == ("week", {"2": "25 of 31 days"})
    assert (series["values"]["day"][5], series["values"]["day"][63:70]) == (0, [None] * 7)

    project.load_file("shop.shop", "2.csv", make_visits("2024-03-04", 7))
    project("run")
    card, series = read_card_and_series(project)
    assert (card["grain"], series["partial"]["month"]) == ("month", {})
    assert None not in series["values"]["day"]
