"""Computes the sales marts' figures from order lines, in plain Python."""

from collections import Counter, defaultdict
from datetime import date
from decimal import Decimal
from typing import NamedTuple

import pytest

UNKNOWN = "(unknown)"
FIGURES = "gross_sales, returns, net_revenue, orders, average_order_value"


class SalesLine(NamedTuple):
    customer: str
    product: str
    amount: Decimal
    day: date
    order_id: str
    product_name: str

    @property
    def month(self):
        return self.day.replace(day=1)


def group_lines(lines, attribute):
    groups = defaultdict(list)
    for line in lines:
        groups[getattr(line, attribute)].append(line)
    return groups


def split_orders(lines):
    for same_id in group_lines(lines, "order_id").values():
        orders = group_lines(same_id, "customer")
        if known_customers := orders.keys() - {UNKNOWN}:
            orders[min(known_customers)] += orders.pop(UNKNOWN, [])
        yield from orders.values()


def compute_figures(lines, attribute):
    """Map each value of `attribute` to the columns in FIGURES."""
    order_values, figures = defaultdict(list), {}
    sales = [line for line in lines if line.order_id and line.amount > 0]
    for order in split_orders(sales):
        first = min(order, key=lambda line: (line.day, line.customer == UNKNOWN, line.customer))
        order_values[getattr(first, attribute)].append(sum(line.amount for line in order))
    for key, group in group_lines(lines, attribute).items():
        values = order_values[key]
        figures[key] = (
            sum(line.amount for line in group if line.amount > 0),
            -sum(line.amount for line in group if line.amount < 0),
            sum(line.amount for line in group),
            len(values) if any(line.order_id for line in group) else None,
            pytest.approx(float(sum(values) / len(values)), rel=1e-12) if values else None,
        )
    return figures


def assert_sales_figures(headrace, lines):
    def fetch_by_key(columns, mart):
        rows = headrace.fetch_all(f"select {columns} from marts.sales_{mart}")
        return {row[0]: row[1:] for row in rows}

    for key, mart, attribute in [
        ("sold_on", "daily", "day"),
        ("month_start", "monthly", "month"),
        ("customer_name", "by_customer", "customer"),
    ]:
        assert fetch_by_key(f"{key}, {FIGURES}", mart) == compute_figures(lines, attribute), mart

    purchase_ranges, customer_counts, earlier_customers, names = {}, {}, set(), {}
    for customer, group in group_lines(lines, "customer").items():
        days = [line.day for line in group if line.amount > 0]
        purchase_ranges[customer] = min(days, default=None), max(days, default=None)
    for month, group in sorted(group_lines(lines, "month").items()):
        customers = {line.customer for line in group if line.amount > 0} - {UNKNOWN}
        returning = customers & earlier_customers
        customer_counts[month] = len(customers), len(customers - returning), len(returning)
        earlier_customers |= customers
    for product, group in group_lines(lines, "product").items():
        counts = Counter(line.product_name for line in group if line.product_name)
        names[product] = (max(sorted(counts), key=counts.__getitem__, default=None),)
    purchase_columns = "customer_name, first_purchase_on, last_purchase_on"
    assert fetch_by_key(purchase_columns, "by_customer") == purchase_ranges
    count_columns = "month_start, customers, new_customers, returning_customers"
    assert fetch_by_key(count_columns, "monthly") == customer_counts
    assert fetch_by_key("product_id, product_name", "by_product") == names
