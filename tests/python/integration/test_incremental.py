"""After any sequence of loads and undos, incremental models equal a full refresh and plain Python."""

import json
import random
from collections import Counter, defaultdict
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from support.harness import make_sales_lines
from support.sales_figures import SalesLine, assert_sales_figures

SALES_TABLES = [
    "intermediate.int_sales__load_days",
    "intermediate.int_sales__running_totals",
    "intermediate.int_sales__load_orders",
    "intermediate.int_sales__customer_days",
    *(
        f"marts.sales_{name}"
        for name in ("by_customer_product", "by_customer", "by_product", "daily", "monthly")
    ),
]
CLICK_TABLES = [
    "intermediate.int_clicks__load_days",
    *(f"marts.click_{n}" for n in ("events", "sessions", "pages_daily")),
]
MIDNIGHT = 1_704_067_200


def fetch_tables(headrace, tables):
    return {table: Counter(headrace.fetch_all(f"from {table}")) for table in tables}


class SalesModel:
    """A reference model of the active loads, computed from the documented rules."""

    def __init__(self, headrace, rng):
        self.headrace, self.rng = headrace, rng
        self.active, self.superseded = {}, {}

    def _make_row(self):
        rng = self.rng
        return (
            f"c{rng.randrange(6)}",
            f"p{rng.randrange(4)}",
            rng.randint(-3, 9),
            Decimal(rng.randrange(10**6)) / 1000,
            rng.choice(["2024-01-30", "2024-01-31", "2024-02-01", "2024-04-01"]),
            # Few enough ids that orders span files, days and customers.
            rng.choice(["", *(f"o{number}" for number in range(25))]),
            rng.choice(["", "Mug", "Cup"]),
        )

    def _load(self, rows, *flags):
        text = "customer,sku,qty,price,date,order_id,product_name\n" + "".join(
            ",".join(map(str, row)) + "\n" for row in rows
        )
        self.headrace.load_file("sales.orders", f"{self.rng.random()}.csv", text, *flags)
        return self.headrace.fetch_one("select max(load_id) from raw.loads")

    def apply_random_action(self):
        action = (
            self.rng.choice(["new", "new", "repeat", "again", "replace", "undo", "undo"])
            if self.active
            else "new"
        )
        chosen_id = self.rng.choice(list(self.active) or [None])
        rows = self.active.get(chosen_id)
        if action == "new":
            rows = [self._make_row() for _ in range(self.rng.randint(10, 20))]
            self.active[self._load(rows)] = rows
        elif action == "repeat":
            self._load(rows)
        elif action == "again":
            rows = rows[:4] * 2  # Too few rows to count as an overlap with a later file.
            self.active[self._load(rows, "--again")] = rows
        elif action == "replace" and len(rows) >= 10:
            corrected = [*rows[:-1], self._make_row()]
            load_id = self._load(corrected, "--replace")
            self.superseded[load_id] = chosen_id, self.active.pop(chosen_id)
            self.active[load_id] = corrected
        elif action == "undo":
            self.headrace("undo", chosen_id)
            del self.active[chosen_id]
            self.active.update([self.superseded[chosen_id]] if chosen_id in self.superseded else [])

    def compute_totals(self, *key_indices):
        totals = defaultdict(lambda: (0, 0))
        for row in (row for rows in self.active.values() for row in rows):
            items, cost = totals[group := tuple(row[index] for index in key_indices)]
            totals[group] = items + row[2], cost + row[2] * row[3]
        return sorted(group + total for group, total in totals.items())

    def list_lines(self):
        return [
            SalesLine(customer, product, count * price, date.fromisoformat(day), order_id, name)
            for rows in self.active.values()
            for customer, product, count, price, day, order_id, name in rows
        ]


@pytest.mark.parametrize("seed", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_incremental_sales_totals_match_the_reference_model(headrace, seed):
    sales = SalesModel(headrace, random.Random(seed))
    for iteration in range(10):
        for _ in range(sales.rng.randint(1, 4)):
            sales.apply_random_action()
        assert ("in full" in headrace("run", "sales")) == (iteration == 0)
        assert headrace.fetch_all(
            "select customer_name, product_id, total_items, total_cost "
            "from marts.sales_by_customer_product order by all"
        ) == sales.compute_totals(0, 1)
        assert headrace.fetch_all(
            "select sold_on::text, total_items, total_cost from marts.sales_daily order by all"
        ) == sales.compute_totals(4)
        assert_sales_figures(headrace, sales.list_lines())
    incremental = fetch_tables(headrace, SALES_TABLES)
    assert "in full" in headrace("run", "sales", "--all")
    assert fetch_tables(headrace, SALES_TABLES) == incremental


def compute_sessions(clicks):
    sessions = []
    for user, second, page in sorted(clicks):
        timestamp = datetime.fromtimestamp(second, UTC).replace(tzinfo=None)
        if (
            sessions
            and sessions[-1][0] == user
            and (timestamp - sessions[-1][2]).total_seconds() <= 1800
        ):
            _, start, _, views, entry, _ = sessions.pop()
            sessions.append((user, start, timestamp, views + 1, entry, page))
        else:
            sessions.append((user, timestamp, timestamp, 1, page, page))
    return sessions


@pytest.mark.parametrize("seed", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_sessions_are_independent_of_arrival_order(headrace, seed):
    rng = random.Random(seed)
    # Around midnights, at gaps on both sides of the limit, and one visit that lasts four days.
    clicks = [
        (
            f"u{rng.randrange(3)}",
            MIDNIGHT + rng.randrange(9) * 86400 + rng.randint(-4, 4) * 900 + rng.randrange(2),
            f"/{rng.randrange(3)}",
        )
        for _ in range(150)
    ]
    bot = [("bot", MIDNIGHT + 86400 + n * 1800, "/") for n in range(200)]
    gaps = [[bot.pop(index)] for index in (150, 90, 30)]
    clicks.sort(key=lambda click: click[1] + rng.gauss(0, 20_000))
    batches = gaps + [clicks[index : index + 15] for index in range(0, 150, 15)]
    rng.shuffle(batches)

    active = {}
    for load_id, batch in enumerate([bot, *batches], start=1):
        lines = (
            json.dumps({"user_id": u, "timestamp": t, "page_url": p, "device": "pc"}) + "\n"
            for u, t, p in batch
        )
        headrace.load_file("clicks.events", f"{load_id}.jsonl", "".join(lines), "--again")
        active[load_id] = batch
        if load_id > 3 and rng.random() < 0.4:
            headrace("undo", undone := rng.choice(list(active)[1:]))
            del active[undone]
        if rng.random() < 0.8 or load_id > len(batches):
            headrace("run", "clicks")
            expected = compute_sessions(click for batch in active.values() for click in batch)
            assert (
                headrace.fetch_all(
                    "select * exclude (device) from marts.click_sessions order by all"
                )
                == expected
            )
    incremental = fetch_tables(headrace, CLICK_TABLES)
    headrace("run", "clicks", "--all")
    assert fetch_tables(headrace, CLICK_TABLES) == incremental


def test_plain_dbt_and_partial_builds_stay_exact(headrace):
    clicks = "user_id,page_url,timestamp,device\n"
    headrace.load_sales("a.csv", make_sales_lines("a"))
    headrace.load_file("clicks.events", "a.csv", clicks + f"u,/,{MIDNIGHT},pc\n")
    headrace("run", "sales", "clicks")
    headrace.load_sales("b.csv", make_sales_lines("b"))
    headrace.load_file("clicks.events", "b.csv", clicks + f"u,/,{MIDNIGHT + 60},pc\n")
    headrace.run_dbt(
        "run", "-s", "int_clicks__load_days", "click_sessions", "int_sales__running_totals"
    )
    headrace("undo", 1)
    headrace.run_dbt("build", "-s", "source:sales+", "source:clicks+")
    assert headrace.fetch_one("select page_views from marts.click_sessions") == 2
    assert headrace.fetch_one(
        "select min(customer_name), sum(total_items) from marts.sales_by_customer"
    ) == ("b0", 78)
