"""Opens pages in Chromium, with no network, and reads the report's elements as a user sees them."""

import csv
import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from support.harness import skip_unless

# A desktop and a phone.
WIDTHS = (1280, 320)
OFFLINE_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"]  # fmt: skip
READ_PLOT = """canvas => {
    const { labels, datasets } = Chart.getChart(canvas).data;
    return datasets.map(({ label, data }) => [label, labels.map((text, index) => [text, data[index]])]);
}"""
COUNT_PIXELS = """(canvas, color) => {
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return data.filter((_, start) => start % 4 === 0 && color.every((v, i) => data[start + i] === v)).length;
}"""
# Text that is cut off, or off the page, other than in a region that scrolls.
LIST_CLIPPED_TEXT = """() => [...document.querySelectorAll("main *")]
    .filter(node => !node.closest(".dt-layout-table") && node.checkVisibility())
    .filter(node => node.getBoundingClientRect().right > innerWidth || (node.clientWidth && node.scrollWidth > node.clientWidth + 1))
    .map(node => node.outerHTML.slice(0, 80))"""


@contextmanager
def launch_browser():
    skip_unless(shutil.which("chromium"), "Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=OFFLINE_FLAGS
        )


@contextmanager
def open_report(browser, runner, width=WIDTHS[0], suffix="index.html"):
    """Fail on any script error or dialog. West of UTC, a date parsed as a time would move."""
    context = browser.new_context(
        offline=True, viewport={"width": width, "height": 800}, timezone_id="America/Los_Angeles"
    )
    context.set_default_timeout(20_000)
    page, errors = context.new_page(), []
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.on("dialog", lambda dialog: (errors.append(dialog.message), dialog.dismiss()))
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.goto(f"{(runner.data_directory / 'report').as_uri()}/{suffix}")
    yield page
    context.close()
    assert errors == []


def find_panel(page, title, kind="panel"):
    return page.locator(f".{kind}", has=page.get_by_role("heading", name=title, exact=True))


def read_card(page, title):
    """Return the figure, then any change and each compared period's name and value."""
    selector = ".value, .change, .period span"
    return find_panel(page, title, "card").locator(selector).all_inner_texts()


def read_ranking(page, title):
    items = find_panel(page, title, "ranking").locator("li").all()
    return [
        tuple(filter(None, item.locator(".label, .number").all_inner_texts())) for item in items
    ]


def read_plot(panel):
    """Return each series' points, as a mapping of label to value."""
    return {
        name: {label: value for label, value in points if value is not None}
        for name, points in panel.locator("canvas").evaluate(READ_PLOT)
    }


def read_rows(panel):
    script = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    return panel.locator("tbody tr").evaluate_all(script)


def download_rows(page, panel):
    """Return the file's name, and its rows with the header."""
    with page.expect_download() as download:
        panel.get_by_role("button", name="Download").click()
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        return download.value.suggested_filename, list(csv.reader(file))
