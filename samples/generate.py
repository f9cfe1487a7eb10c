"""Synthetic inputs of any size. `python samples/generate.py` rewrites the sample files."""

from pathlib import Path

import duckdb

MACROS = """
create macro random_fraction(i, salt) as (hash(i * 1009 + salt * 7919 + {seed}::bigint * 104729) % 1000003) / 1000003;
create macro random_int(i, salt, n) as floor(random_fraction(i, salt) * n)::int;
create macro skewed_int(i, salt, n) as floor(pow(random_fraction(i, salt), 2) * n)::int;
create macro pick_item(i, salt, items) as items[1 + skewed_int(i, salt, len(items))];
create macro cycle_item(i, items) as items[1 + i % len(items)];
"""
NAME_PREFIXES = ["North", "South", "East", "West", "High", "Low", "Old", "New"]
BUSINESS_TYPES = ["Bakery", "Garage", "Florist", "Studio", "Grocer"]
PRODUCT_COLOURS = ["Red", "Blue", "Green", "White"]
PRODUCT_TYPES = ["mug", "lamp", "basket", "apron", "clock", "notebook"]


def write_query_result(query: str, path: Path, seed: int) -> Path:
    """Write the rows of `query` to `path`, in the format that its suffix names."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with duckdb.connect() as connection:
        connection.execute(MACROS.format(seed=seed))
        connection.execute(f"copy ({query}) to ?", [str(path)])
    return path


def build_sales_query(
    row_count: int,
    first_day: int = 0,
    day_count: int = 365,
    customer_count: int = 40,
    product_count: int = 24,
) -> str:
    return f"""
        select
            concat_ws(' ', cycle_item(customer, {NAME_PREFIXES}), cycle_item(customer // 8, {BUSINESS_TYPES}),
                nullif(customer // 40, 0)) as customer_name,
            'P-' || (100 + product) as product_id,
            (1 + skewed_int(i, 3, 6 + day % 365 // 30)) * if(random_fraction(i, 4) < 0.02, -1, 1) as item_count,
            (2.5 + product * 37 % 41 + random_int(i, 5, 4) * 0.49)::decimal(9, 2) as item_cost,
            date '2026-01-01' + day::int as sold_at
        from (
            select i, skewed_int(i, 1, {customer_count}) as customer, skewed_int(i, 2, {product_count}) as product,
                {first_day} + i * {day_count} // {row_count} as day
            from range({row_count}) as lines (i)
        )"""


def add_orders_and_names(sales_query: str) -> str:
    """Give each product a name, and make one order of a customer's lines on one day."""
    return f"""
        select
            *,
            'O-' || strftime(sold_at, '%m%d') || '-' || md5(customer_name)[:4] as order_id,
            cycle_item(product_id[3:]::int, {PRODUCT_COLOURS}) || ' '
                || cycle_item(product_id[3:]::int // 4, {PRODUCT_TYPES}) as product_name
        from ({sales_query})"""


def build_covid_locations_query(location_count: int, country_count: int) -> str:
    return f"""
        select
            i as location_index,
            'X' || chr((65 + country % 26)::int) || repeat((country // 26)::text, (country > 25)::int)
                || if(i < {country_count}, '', '_' || i) as location_key,
            concat_ws(' ', cycle_item(country, {NAME_PREFIXES}), 'Sampleland', nullif(country // 8, 0)) as country_name,
            (i >= {country_count})::int as aggregation_level,
            if(i < {country_count}, null, 'Province ' || i) as subregion1_name,
            (2000000 + random_int(i, 1, 30000000)) // if(i < {country_count}, 1, 20) as population
        from (select i, i % {country_count} as country from range({location_count}) as locations (i))"""


def build_covid_reports_query(location_count: int, country_count: int, day_count: int) -> str:
    """Select two waves for each location, with a weekly cycle and 1% of days unreported."""
    wave = (
        "exp(-pow((day - {day_count} * ({peak} + random_fraction(location_index, {salt}) * 0.2))"
        " / ({day_count} * 0.08), 2))"
    )
    first_wave, second_wave = (
        wave.format(day_count=day_count, peak=peak, salt=salt)
        for peak, salt in ((0.2, 2), (0.6, 3))
    )
    return f"""
        select
            date '2021-01-01' + day::int as date, location_key,
            new_confirmed, new_deceased,
            sum(new_confirmed) over running_total as cumulative_confirmed,
            sum(new_deceased) over running_total as cumulative_deceased
        from (
            select *, (new_confirmed * (0.004 + random_fraction(location_index, 5) * 0.016))::int as new_deceased
            from (
                select location_index, day, location_key,
                    if(day > 0 and random_fraction(location_index * {day_count} + day, 6) < 0.01, null,
                    (population * (0.0002 + random_fraction(location_index, 4) * 0.0006)
                    * (0.02 + {first_wave} + 1.7 * {second_wave})
                    * if(day % 7 < 2, 0.7, 1.1))::int) as new_confirmed
                from ({build_covid_locations_query(location_count, country_count)}), range({day_count}) as days (day)
            )
        )
        window running_total as (partition by location_index order by day)
        order by location_index, day"""


def build_movies_query(row_count: int) -> str:
    adjectives = ["Quiet", "Last", "Paper", "Winter", "Hidden", "Copper", "Long", "Second", "Glass"]
    nouns = ["Mill", "Harbour", "Signal", "Orchard", "Ledger", "Crossing", "Lantern", "Weir"]
    genres = ["Drama", "Comedy", "Thriller", "Action", "Romance", "Sci-Fi", "Horror", "Western"]
    return f"""
        select
            i + 1 as movie_id,
            concat_ws(' ', cycle_item(i, {adjectives}), cycle_item(i // 9, {nouns}), nullif(i // 72 + 1, 1))
                || if(random_fraction(i, 1) < 0.3, ', The', '')
                || if(i % 150 = 149, '',
                    ' (' || (2025 - skewed_int(i, 2, 25) - random_int(i, 6, 30)) || ')') as title,
            concat_ws('|', pick_item(i, 3, {genres}),
                nullif(pick_item(i, 4, {genres}), pick_item(i, 3, {genres}))) as genres
        from range({row_count}) as films (i)"""


def build_clicks_query(
    row_count: int, first_day: int = 0, day_count: int = 21, user_count: int = 150
) -> str:
    """Select page views, grouped into visits of up to eight."""
    pages = [
        "/",
        "/products/",
        "/product/1",
        "/product/2",
        "/product/3",
        "/cart",
        "/checkout",
        "/help#returns",
    ]
    return f"""
        select
            'u' || random_int(visit, 1, {user_count}) as user_id,
            if(random_fraction(i, 2) < 0.5, 'https://shop.example', '')
                || if(random_fraction(i, 3) < 0.1, '/?utm_source=newsletter&utm_medium=email',
                    pick_item(i, 4, {pages})) as page_url,
            (1772323200 + 86400 * ({first_day} + {day_count} * pow(random_fraction(visit, 5), 0.8)))::bigint
                + i % 8 * 95 as timestamp,
            pick_item(visit, 6, ['mobile', 'Desktop', 'iPhone', 'tablet']) as device
        from (
            select i, i // 8 * 8 + if(random_fraction(i, 7) < 0.25, i % 8, 0) as visit
            from range({row_count}) as views (i)
        )"""


def build_employees_query(row_count: int) -> str:
    departments = ["sales", "technical", "support", "marketing", "accounting", "management"]
    return f"""
        select
            *, (random_fraction(emp_no, 3) < 0.07 * (3 - band) + 0.012 * len(department))::int as "left",
            cycle_item(band, ['low', 'medium', 'high']) as salary
        from (
            select i + 1 as emp_no, pick_item(i, 1, {departments}) as department, skewed_int(i, 2, 3) as band
            from range({row_count}) as staff (i)
        )"""


LOCATIONS_QUERY = build_covid_locations_query(10, 8)
SAMPLE_QUERIES = {
    "covid/epidemiology/sample.csv": build_covid_reports_query(10, 8, 180),
    "covid/demographics/sample.csv": f"select location_key, population from ({LOCATIONS_QUERY})",
    "covid/locations/sample.csv": f"select * exclude (location_index, population) from ({LOCATIONS_QUERY})",
    "sales/orders/sample_1.csv": add_orders_and_names(build_sales_query(700, day_count=60)),
    "sales/orders/sample_2.csv": add_orders_and_names(
        build_sales_query(900, first_day=60, day_count=60)
    ),
    "movies/movies/sample.csv": build_movies_query(500),
    "clicks/events/sample.jsonl": build_clicks_query(1200),
    "hr/employees/sample.csv": f'select emp_no, department, "left" from ({build_employees_query(600)})',
    "hr/salaries/sample.csv": f"select emp_no as emp_id, salary from ({build_employees_query(600)})",
}

if __name__ == "__main__":
    for index, (name, query) in enumerate(SAMPLE_QUERIES.items()):
        # A pipeline's tables share a seed so that they join; the sales files must not overlap.
        write_query_result(
            query, Path(__file__).parent / name, index if name.startswith("sales") else 0
        )
