"""Loading from the tests' local API."""

import random
from collections.abc import Iterator

from bench.measure import Benchmark, Timing, fetch_all, require_equal
from bench.results import Comparison, Result
from tests.python.fakes.api import VARIABLES, run_api

TOTALS_QUERY = """
select count(*), count(distinct customer_name), sum(item_count), sum(item_cost::decimal(18, 2))
from raw.sales_orders"""


def measure_api(bench: Benchmark) -> Iterator[Result]:
    bench.env |= VARIABLES
    with run_api() as api:
        api.sign_in, api.page_size, url = "bearer", 1000, f"{api.url}/next"
        api.records = [
            {
                "customer_name": f"Customer {random.randrange(5000)}",
                "product_id": f"P{random.randrange(300)}",
                "item_count": random.randrange(1, 20),
                "item_cost": random.randrange(1, 10_000) / 100,
                "sold_at": f"2024-03-{1 + number % 28:02}T{number % 24:02}:30:00Z",
            }
            for number in range(bench.scale_count(200_000))
        ]
        options = [f"--set={key}={value}" for key, value in api.get_options("next").items()]

        def run_trial() -> Iterator[Timing]:
            directories = bench.reset_directory("headrace"), bench.reset_directory("peer")
            yield bench.time_headrace(directories[0], "load", "sales.orders", url, *options)
            yield bench.time_peer(directories[1], "load_api_with_dlt", url)
            require_equal(*(fetch_all(directory, TOTALS_QUERY) for directory in directories))

        timings = bench.measure_medians(run_trial)
    yield Comparison("200,000 API records over 200 pages", *timings, 2, "dlt's REST source")
