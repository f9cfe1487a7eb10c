"""The report and the docs site in Chromium, for a pipeline made by `add`."""

import json
import re
from collections import defaultdict
from datetime import UTC, date, datetime, timedelta
from decimal import ROUND_HALF_UP, Decimal
from typing import NamedTuple

import pytest
from playwright.sync_api import expect
from support import googlesql
from support.browser import (
    COUNT_PIXELS,
    LIST_CLIPPED_TEXT,
    WIDTHS,
    download_rows,
    find_panel,
    launch_browser,
    open_report,
    read_card,
    read_plot,
    read_ranking,
    read_rows,
)
from support.harness import Headrace
from support.team_project import write_project_files

pytestmark = pytest.mark.services

MARKUP = "</script><img src=x onerror=alert(1)>&amp;"
LONG_NAME = "The Very Long Named Trading Company of Llanfairpwllgwyngyllgogerychwyrndrobwll"
CLERKS = [MARKUP, LONG_NAME, "=1+1", "Zoë", *(f"clerk {n}" for n in range(19))]
HEADER = "day,site,clerk,amount,visitors\n"
MODELS = "models/marts/shop/_models.yml"
FILES = {
    "models/marts/shop/takings.sql": "select day, site, clerk, amount, visitors from {{ ref('stg_shop__shop') }}",
    "models/copies.sql": "select day, site, amount, n from {{ ref('takings') }} cross join (select 1 as n union all select 2 union all select 3) as numbers",
    MODELS: """
models:
  - name: copies
    config: {meta: {tables: [{title: Too large for a batch, order_by: [day, site, n]}]}}
  - name: takings
    description: One row for each day and site.
    data_tests:
      - unique_key: {arguments: {columns: [day, site]}}
    config:
      contract: {enforced: false}
      meta:
        cards:
          - {title: Takings, value: amount, date: day, format: money, unit: EUR, better: higher}
          - {title: Per visitor, value: amount, per: visitors, date: day, period: week, format: money}
          - {title: Refunds, value: amount, where: amount < -100, empty_reason: "'Never.'"}
        charts:
          - {title: Steady, type: line, x: day, y: "1000", where: site = 'north', unit: loaves}
          - {title: By site, type: line, x: day, y: amount, picker: site, format: money}
          - {title: Mean, type: line, x: day, y: amount, aggregate: avg, format: money}
          - {title: Rate, type: line, x: day, y: amount, per: visitors, format: money}
          - {title: Both, type: column, x: day, y: {Amount: amount, People: visitors}, grain: month, stacked: true}
          - title: Unknown
            type: line
            x: day
            y: if(site = 'north', null, amount)
            picker: site
            selected: [north]
            empty_reason: "'It has no till.'"
          - {title: Clerks, type: bar, x: clerk, y: amount, format: money, top: 40, as_of: day}
          - {title: Sizes, type: column, x: amount, aggregate: count}
          - {title: Visitors, type: column, x: visitors, aggregate: count}
          - {title: Names, type: column, x: clerk, y: amount, aggregate: max}
        tables:
          - title: Lines
            columns: [day, site, clerk, {value: amount, format: money}]
            order_by: [day desc]
            limit: 700
          - {title: Best days, order_by: [amount desc], limit: 6, partition_by: site, as_of: takings.day}
exposures:
  - name: takings_file
    type: application
    owner: {name: Shop}
    depends_on: [ref('takings')]
    config: {meta: {file_name: "takings #1.csv"}}
""",
}


class Line(NamedTuple):
    day: date
    site: str
    clerk: str
    amount: Decimal
    visitors: int


def make_lines():
    """429 days from a Sunday. The second site shuts on Saturdays."""
    lines = []
    for n in range(429):
        day = date(2023, 1, 1) + timedelta(days=n)
        lines.append(
            Line(day, "north", CLERKS[n % 23], Decimal(n * 7919 % 90001) / 1000, n % 9 + 1)
        )
        if day.weekday() != 5:
            amount = Decimal(-42 if n == 428 else n * 3)
            lines.append(Line(day, MARKUP, CLERKS[n % 5], amount, n % 50 + 1))
    return lines


LINES = make_lines()


def round_money(value):
    return value.quantize(Decimal("0.01"), ROUND_HALF_UP)


def format_money(value):
    return f"{round_money(value):,}"


def sum_amounts(lines):
    return sum(line.amount for line in lines)


def compute_rate(lines):
    return sum_amounts(lines) / sum(line.visitors for line in lines)


def select_lines(first, last):
    return [line for line in LINES if first <= str(line.day) <= last]


def compute_points(grain, measure, site=None):
    """Return the measure of each period, computed from the input."""
    get_key = {"day": str, "week": lambda d: d.isocalendar()[:2], "month": lambda d: str(d)[:7]}
    periods = defaultdict(list)
    for line in LINES:
        periods[get_key[grain](line.day)] += [line] if site in {None, line.site} else []
    return [float(round_money(Decimal(measure(lines)))) for lines in periods.values()]


def add_shop(runner):
    text = HEADER + "".join(",".join(map(str, line)) + "\n" for line in LINES)
    runner("add", "shop", runner.write_file("shop.csv", text))
    write_project_files(runner, FILES)
    runner("run", "shop")
    return runner


def create_project(directory, env=None):
    runner = Headrace(directory, env=env or {})
    runner("init", directory / "project")
    runner.project_root = directory / "project"
    return runner


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return add_shop(create_project(tmp_path_factory.mktemp("shop")))


@pytest.fixture(scope="module")
def browser():
    with launch_browser() as browser:
        yield browser


@pytest.fixture(params=WIDTHS)
def page(browser, shop, request):
    with open_report(browser, shop, request.param) as page:
        yield page


def check_cards(page):
    february = sum_amounts(select_lines("2024-02-01", "2024-02-29"))
    january = sum_amounts(select_lines("2024-01-01", "2024-01-31"))
    assert read_card(page, "Takings") == [
        format_money(sum_amounts(LINES)),
        f"▼ {1 - february / january:.1%}",
        *("Feb 2024", format_money(february), "Jan 2024", format_money(january)),
    ]
    total, _, *periods = read_card(page, "Per visitor")
    assert total == format_money(compute_rate(LINES))
    assert periods == [
        "26 Feb – 3 Mar 2024",
        format_money(compute_rate(select_lines("2024-02-26", "2024-03-03"))),
        "19–25 Feb 2024",
        format_money(compute_rate(select_lines("2024-02-19", "2024-02-25"))),
    ]


def check_grains(page):
    for title, measure in {"Mean": lambda x: sum_amounts(x) / len(x), "Rate": compute_rate}.items():
        panel = find_panel(page, title)
        for grain in ("day", "week", "month"):
            panel.get_by_role("button", name=f"By {grain}").click()
            assert list(read_plot(panel)[title].values()) == compute_points(grain, measure)


def test_cards_compare_whole_periods(page):
    check_cards(page)
    assert "EUR" in find_panel(page, "Takings").inner_text()
    assert find_panel(page, "Takings").locator(".change.bad").count() == 1
    assert "No row meets its condition" in find_panel(page, "Refunds").inner_text()


def test_averages_and_rates_are_right_at_each_grain(page):
    check_grains(page)


def test_weeks_are_ranges_and_partial_periods_are_marked(page):
    panel = find_panel(page, "Steady")
    points = list(read_plot(panel)["Steady"].items())
    assert points[:2] == [("1 Jan 2023", 1000), ("2–8 Jan 2023", 7000)]
    assert points[-1] == ("4 Mar 2024", 1000) and {value for _, value in points[1:-1]} == {7000}
    assert "partial: 1 Jan 2023 (1 of 7 days); 4 Mar 2024 (1 of 7 days)." in panel.inner_text()
    radii, unit = panel.locator("canvas").evaluate(
        "c => [Chart.getChart(c).data.datasets[0].pointRadius, Chart.getChart(c).options.scales.y.title.text]"
    )
    assert [index for index, radius in enumerate(radii) if radius] == [0, 62] and unit == ["loaves"]

    panel.get_by_role("button", name="By month").click()
    panel.get_by_text("Numbers").click()
    expect(panel.locator("tbody tr")).to_have_count(10)
    _, rows = download_rows(page, panel)
    assert (rows[1], rows[-1]) == (["Jan 2023", "31000", ""], ["Mar 2024", "4000", "4 of 31 days"])


def test_series_share_a_chart_and_the_url_restores_the_selection(page):
    panel, both = find_panel(page, "By site"), find_panel(page, "Both")
    panel.get_by_role("button", name="By day").click()
    assert {name: list(points.values()) for name, points in read_plot(panel).items()} == {
        site: compute_points("day", sum_amounts, site) for site in ("north", MARKUP)
    }
    assert panel.locator("canvas").evaluate("c => Object.keys(Chart.getChart(c).scales)") == ["x", "y"]  # fmt: skip
    panel.get_by_role("button", name="Remove north").click()
    both.get_by_role("button", name="Amount").click()
    selection = read_plot(panel), read_plot(both)
    assert [list(plot) for plot in selection] == [[MARKUP], ["People"]]
    page.get_by_role("navigation", name="Sections").get_by_text("Pipeline status").click()
    page.reload()
    assert (read_plot(panel), read_plot(both)) == selection
    panel.get_by_role("combobox").select_option("north")
    assert list(read_plot(panel)) == [MARKUP, "north"] and page.locator("img").count() == 0


def test_an_invalid_url_gives_the_defaults(browser, shop):
    query = "takings.by-site.by=__proto__&takings.by-site.series=%3Cb%3E&takings.lines.sort=99.asc&takings.lines.page=1000&takings.best-days.page=x"  # fmt: skip
    with open_report(browser, shop, suffix=f"index.html?{query}") as page:
        assert [len(points) for points in read_plot(find_panel(page, "By site")).values()] == [63, 63]  # fmt: skip
        assert "1–10 of 700" in find_panel(page, "Lines").inner_text()


def test_an_empty_series_gives_its_reason(page):
    panel = find_panel(page, "Unknown")
    assert "Nothing to draw for north. It has no till." in panel.inner_text()
    panel.get_by_role("combobox").select_option(MARKUP)
    expect(panel.locator("canvas")).to_be_visible()
    assert "It has no till." in panel.inner_text() and read_plot(panel)[MARKUP]


def test_a_ranking_has_whole_labels_exact_amounts_and_a_date(page, shop):
    rows = shop.fetch_all("select clerk, sum(amount) from marts.takings group by 1 order by 2 desc")
    assert read_ranking(page, "Clerks") == [(name, format_money(total)) for name, total in rows]
    assert "As of 4 Mar 2024." in find_panel(page, "Clerks").inner_text()


def test_a_table_searches_sorts_pages_and_downloads(page, shop):
    def fetch_expected(clauses):
        rows = shop.fetch_all(
            "select day::text, site, clerk, amount from "
            f"(from marts.takings order by day desc, site limit 700) {clauses}"
        )
        return [[*row[:3], format_money(row[3])] for row in rows]

    panel = find_panel(page, "Lines")
    assert f"The first 700 of {len(LINES)} rows" in panel.inner_text()
    assert read_rows(panel) == fetch_expected("order by day desc, site limit 10")
    name, (header, *rows) = download_rows(page, panel)
    assert (name, header) == ("takings.lines_partial.csv", ["Day", "Site", "Clerk", "Amount"])
    assert rows[0] == ["2024-03-04", MARKUP, "Zoë", "-42"] and len(rows) == 700
    assert {row[2] for row in rows} == {*CLERKS, "'=1+1"} - {"=1+1"}
    assert sum(Decimal(row[3]) for row in rows) == shop.fetch_one(
        "select sum(amount) from (from marts.takings order by day desc, site limit 700)"
    )

    panel.get_by_role("searchbox").fill("ZOE <img")
    panel.get_by_role("columnheader", name="Amount").click()
    expect(panel.locator(".dt-ordering-desc")).to_have_count(1)
    panel.get_by_label("Next").click()
    expected = fetch_expected("where clerk = 'Zoë' and site != 'north' order by amount desc")
    assert read_rows(panel) == expected[10:20]
    page.reload()
    assert read_rows(panel) == expected[10:20] and page.locator("img").count() == 0
    assert [row[:3] for row in download_rows(page, panel)[1][1:]] == [row[:3] for row in expected]
    panel.get_by_role("searchbox").fill("nobody (")
    assert "The model has more" in panel.inner_text()
    assert "the first 3 for each site" in find_panel(page, "Best days").inner_text()


def test_nothing_is_clipped_and_the_navigation_stays_in_view(page):
    assert page.evaluate(LIST_CLIPPED_TEXT) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
    navigation = page.get_by_role("navigation", name="Sections")
    navigation.get_by_text("Pipeline status").click()
    expect(navigation).to_be_in_viewport()
    expect(page.get_by_role("heading", name="Pipeline status")).to_be_in_viewport(ratio=1)
    assert read_rows(find_panel(page, "Pipelines"))[0][:2] == ["shop", "passed"]


def test_dark_mode_redraws_the_charts(page):
    canvas = find_panel(page, "Both").locator("canvas")
    light, dark = [0x1A, 0x7A, 0x99, 255], [0x55, 0xB6, 0xD4, 255]
    assert canvas.evaluate(COUNT_PIXELS, light) > 100 > canvas.evaluate(COUNT_PIXELS, dark)
    page.emulate_media(color_scheme="dark")
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    assert canvas.evaluate(COUNT_PIXELS, dark) > 100 > canvas.evaluate(COUNT_PIXELS, light)


def test_a_pipeline_turns_stale_while_the_file_is_unchanged(page):
    assert page.get_by_role("alert").count() == 0
    page.clock.set_fixed_time(datetime.now(UTC) + timedelta(days=400, hours=1))
    page.reload()
    assert page.get_by_role("alert").locator("li").all_inner_texts() == ["shop: stale"]
    assert "shop.shop was last loaded 400 days ago" in page.locator("#shop .problem").inner_text()


def test_the_report_the_docs_site_and_the_files_link_to_each_other(browser, shop):
    with open_report(browser, shop) as page:
        file_url = page.get_by_role("link", name="takings #1.csv").evaluate("link => link.href")
        assert file_url == (shop.outbox / "takings #1.csv").as_uri()
        page.get_by_role("link", name="Docs", exact=True).click()
        page.get_by_text("headrace docs").wait_for()
        page.get_by_role("link", name="Back to the report").click()

        shop("docs")
        find_panel(page, "Lines").get_by_role("link", name="takings").click()
        page.get_by_text("One row for each day and site.").first.wait_for()
        page.get_by_text("Exposures", exact=True).last.click()
        page.get_by_role("link", name="takings_file").last.click()
        with page.expect_popup() as popup:
            page.get_by_role("link", name="View this exposure").click()
        expect(popup.value).to_have_url(re.compile(r"/report/index.html#shop$"))
        page.get_by_role("link", name="Open the report").click()
        expect(page).to_have_title("Headrace report")
    for path in (shop.data_directory / "report").iterdir():
        assert str(shop.directory.parent) not in path.read_text(), path.name


def test_the_built_in_sections_match_their_marts(browser, headrace):
    headrace.load_file("movies.movies", "a.csv", "id,title,genres\n1,A (1990),x\n2,B (1992),x\n")
    headrace("run", "--samples")
    cards = {
        "Net revenue": "format('{:,.2f}', sum(total_cost)) from marts.sales_by_customer_product",
        "Returns": "format('{:,.2f}', sum(returns)) from marts.sales_by_product",
        "Average order value": "format('{:,.2f}', sum(order_value) / sum(orders)) from marts.sales_monthly",
        "Cases": "format('{:,}', sum(total_case)) from marts.covid_country_latest",
        "Page views": "format('{:,}', count(*)) from marts.click_events",
        "Attrition": """format('{:.1f}%', 100 * avg("left")) from marts.hr_department_salary_left""",
    }
    rankings = {
        "Views by device": "device, count(*)::text from marts.click_events group by 1 order by count(*) desc, 1",
        "Most cases per 100,000": "country_name, format('{:,.1f}', total_case_per_100k_pop) from marts.covid_country_latest order by case_rank",
    }
    plots = {
        ("Sales over time", "Net revenue"): "round(net_revenue, 2) from marts.sales_monthly order by month_start",
        ("Sessions over time", "Sessions over time"): "count(*) from marts.click_sessions group by date_trunc('month', started_at) order by min(started_at)",
    }  # fmt: skip
    for width in WIDTHS:
        with open_report(browser, headrace, width) as page:
            ids = page.locator("section").evaluate_all("sections => sections.map(s => s.id)")
            assert ids == ["movies", "clicks", "covid", "hr", "sales", "pipeline-status"]
            assert (page.locator(".badge").count(), page.locator("#movies .badge").count()) == (
                4,
                0,
            )
            assert page.locator("[role=alert], .empty").count() == 0
            assert page.evaluate(LIST_CLIPPED_TEXT) == []
            for title, query in cards.items():
                assert read_card(page, title)[0] == headrace.fetch_one(f"select {query}"), title
            for title, query in rankings.items():
                assert read_ranking(page, title) == headrace.fetch_all(f"select {query}"), title
            for (title, name), query in plots.items():
                find_panel(page, title).get_by_role("button", name="By month").click()
                expected = [float(value) for (value,) in headrace.fetch_all(f"select {query}")]
                assert list(read_plot(find_panel(page, title))[name].values()) == expected, title

            rates = find_panel(page, "New cases a day")
            rates.get_by_role("button", name="By month").click()
            plot = read_plot(rates)
            assert len(plot) == 3
            for country, points in plot.items():
                expected = headrace.fetch_all(
                    "select strftime(record_date, '%b %Y'), 1e5 * avg(new_case) / max(population) "
                    f"from marts.covid_country_daily where country_name = '{country}' group by 1"
                )
                assert points == pytest.approx(dict(expected), abs=0.005)
            assert read_plot(find_panel(page, "Films by year")) == {"Films by year": {"1990": 1, "1992": 1}}  # fmt: skip
            _, (_, *rows) = download_rows(page, find_panel(page, "Each customer's products"))
            assert sorted((row[0], row[1], Decimal(row[4])) for row in rows) == sorted(
                headrace.fetch_all(
                    "select customer_name, product_id, net_revenue from marts.sales_by_customer_product"
                )
            )


def test_real_data_gives_the_known_answers(browser, headrace, real_data):
    headrace("load", "sales.orders", real_data / "sales/online_retail")
    headrace("load", "covid.epidemiology", real_data / "covid/world/WHO-COVID-19-global-data.csv")
    headrace("load", "covid.demographics", real_data / "covid/world/demographics.csv")
    headrace("run", "sales", "covid")
    assert (headrace.data_directory / "report/index.html").stat().st_size < 5_000_000
    with open_report(browser, headrace) as page:
        assert read_card(page, "Net revenue")[0] == "9,747,747.93"
        _, (_, *rows) = download_rows(page, find_panel(page, "Customers", "table"))
        assert (len(rows), sum(Decimal(row[1]) for row in rows)) == (4373, Decimal("9747747.934"))
        _, (_, *products) = download_rows(page, find_panel(page, "Each customer's products"))
        assert {row[0] for row in products} == {row[0] for row in rows}

        assert read_card(page, "Cases") == ["775,867,547"]
        rates = find_panel(page, "New cases a day")
        assert rates.locator(".grains button").all_text_contents() == ["week", "month"]
        rates.get_by_role("combobox").select_option("Guadeloupe")
        assert "Nothing to draw for Guadeloupe. No population is loaded" in rates.inner_text()


def test_an_empty_project_has_no_data_and_no_problem(browser, headrace):
    headrace("run", "hr")
    for width in WIDTHS:
        with open_report(browser, headrace, width) as page:
            assert page.locator("section", has_text="No data yet. Put a file").count() == 5
            assert {row[1] for row in read_rows(find_panel(page, "Pipelines"))} == {"no data yet"}
            assert page.locator("[role=alert], .problem, canvas, .card").count() == 0
            assert page.evaluate(LIST_CLIPPED_TEXT) == []


def test_problems_come_first_and_the_published_figures_stay(browser, editable_project):
    def check_problems(expected_banner, *expected_details):
        for width in WIDTHS:
            with open_report(browser, project, width) as page:
                expect(page.get_by_role("alert")).to_be_in_viewport(ratio=1)
                assert page.get_by_role("alert").locator("li").all_inner_texts() == [
                    expected_banner
                ]
                details = " ".join(page.locator("#shop .problem").all_inner_texts())
                assert [text for text in expected_details if text not in details] == []
                assert "passed" not in read_rows(find_panel(page, "Pipelines"))[0][1]
                assert page.evaluate(LIST_CLIPPED_TEXT) == [] and page.locator("img").count() == 0
                check_cards(page)
        assert str(project.directory) not in (project.data_directory / "report/index.html").read_text()  # fmt: skip

    project = add_shop(editable_project)
    project.edit_project_file(MODELS, "x: visitors", "x: guests")
    project.edit_project_file(MODELS, '"takings #1.csv"', f"a.csv, destination: {project.directory}/shop.csv/x")  # fmt: skip
    assert 'cannot show "Visitors" of takings' in project("run", "shop", exit_code=1)
    check_problems("shop: delivery failed, query failed", '"Visitors" cannot be shown')

    write_project_files(project, FILES)
    project("run", "shop")
    project.add_to_inbox("shop/shop/bad.csv", f"{HEADER}2024-04-01,north,a,{MARKUP},1\n")
    project("run", "shop", exit_code=1)
    check_problems("shop: 1 input refused", "bad.csv: line 2, amount", MARKUP)

    project.add_to_inbox("shop/shop/twice.csv", HEADER + "2024-04-02,north,a,5,1\n2024-04-02,north,b,6,1\n")  # fmt: skip
    project("run", "shop", exit_code=1)
    check_problems("shop: build failed, 1 input refused", "last build that passed", "unique_key")

    project.edit_project_file(MODELS, "period: week", "perod: week")
    project("run", "shop", exit_code=1)
    check_problems("shop: build failed, 1 input refused", "The nearest valid key is period")


def test_the_page_stays_under_5_mb_whatever_is_declared(browser, editable_project):
    tables = "".join(f"\n          - {{title: T{n}, limit: 20000}}" for n in range(12))
    files = {
        "models/wide.sql": "select range as id, repeat('<é', 10) || range as label from range(30000)",
        "models/wide.yml": f"models:\n  - name: wide\n    config:\n      meta:\n        tables:{tables}",
    }
    write_project_files(editable_project, files)
    editable_project("run", "standalone")
    size = (editable_project.data_directory / "report/index.html").stat().st_size
    assert 4_500_000 < size < 5_000_000
    with open_report(browser, editable_project) as page:
        panel = find_panel(page, "T11")
        count = re.search(r"first ([\d,]+) of 30,000 rows, to keep the page", panel.inner_text())[1]
        assert len(download_rows(page, panel)[1]) - 1 == int(count.replace(",", "")) > 1000


def read_sections(runner):
    html = (runner.data_directory / "report/index.html").read_text()
    elements = json.loads(re.search(r'id="sections-json">(.*?)</script>', html)[1])["shop"][
        "elements"
    ]
    return [element | {"loaded_on": None} for element in elements]


def test_a_report_built_on_bigquery_equals_duckdbs(
    browser, shop, tmp_path, bigquery_settings, recorded_statements
):
    runner = add_shop(create_project(tmp_path, bigquery_settings | {"DBT_TARGET": "bigquery"}))
    assert read_sections(runner) == read_sections(shop)
    for width in WIDTHS:
        with open_report(browser, runner, width) as page:
            assert "Target bigquery" in page.locator("#pipeline-status").inner_text()
            check_cards(page)
            check_grains(page)
    # The emulator runs on DuckDB, whose weeks start on Monday whatever is asked.
    (week,) = set(re.findall(r"date_trunc\(chart_x, \w*week\)", " ".join(recorded_statements)))
    query = f"select {week} as monday from (select date '2024-03-03' as chart_x)"
    assert googlesql.evaluate(query) == [("2024-02-26",)]
