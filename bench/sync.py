"""Syncing a changing 5M-row table, against dlt's two ways to keep a copy of it."""

from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path

from bench.measure import Benchmark, Timing, fetch_all, require_equal
from bench.results import Comparison, Result
from tests.python.fakes import processes

CREATE_POSTGRES_SQL = """
create table orders as select n::bigint as id, (random() * 1e5)::int as customer_id,
    (array['new', 'paid', 'shipped'])[1 + n % 3] as status, (random() * 1000)::numeric(12, 2) as amount,
    'note ' || md5(n::text) as note, timestamp '2024-01-01' + n * interval '5 s' as updated_at
from generate_series(1, {row_count}) as n;
alter table orders add primary key (id); create index on orders (updated_at); vacuum analyze orders;
"""
CREATE_MARIADB_SQL = """
create database shop; use shop;
create table orders (id bigint primary key, customer_id int, status varchar(10), amount decimal(12, 2),
    note varchar(50), updated_at datetime(6), key (updated_at));
insert into orders select seq, rand() * 1e5, elt(1 + seq % 3, 'new', 'paid', 'shipped'), rand() * 1000,
    concat('note ', md5(seq)), timestamp '2024-01-01 00:00:00' + interval seq * 5 second
from seq_1_to_{row_count};
"""
TOTALS_QUERY = "select count(*), sum(id), sum(amount), sum(epoch_us(updated_at)) from {}"


def _render_changes(row_count: int, step: int, has_deletes: bool) -> str:
    """Change the latest 10,000 rows and 1,000 scattered ones, and delete 1,000 others."""
    spacing, latest_id = (row_count - 10_000) // 1000, row_count - 10_000
    update = f"update orders set amount = amount + 1, updated_at = '2025-{step:02}-01' where"
    scattered = f"id <= {spacing * 1000} and id % {spacing} ="
    script = f"{update} id > {latest_id}; {update} {scattered} {step};"
    return script + f"delete from orders where {scattered} {spacing // 2 + step};" * has_deletes


def _measure_server(
    bench: Benchmark, name: str, url: str, execute_sql: Callable[[str], str]
) -> Iterator[Result]:
    data_directory, peer_directory = bench.create_project(), bench.reset_directory("peer")
    steps = count(1)
    row_count, raw_count_query = (
        bench.scale_count(5_000_000),
        "select count(*) from raw.shop_orders",
    )

    def run_trial(disposition: str) -> Iterator[Timing]:
        has_deletes = disposition == "replace"  # Neither cursor would see one.
        execute_sql(_render_changes(row_count, next(steps), has_deletes))
        ((raw_count,),) = fetch_all(data_directory, raw_count_query)
        yield bench.time_headrace(data_directory, "run", "shop", "--only=load")
        yield bench.time_peer(peer_directory, "copy_orders_with_dlt", url, disposition)
        changed_count = 11_000 + 1000 * has_deletes
        require_equal(fetch_all(data_directory, raw_count_query), [(raw_count + changed_count,)])
        require_equal(
            fetch_all(data_directory, TOTALS_QUERY.format("staging.stg_shop__orders")),
            fetch_all(peer_directory, TOTALS_QUERY.format("raw.orders")),
        )

    bench.time_headrace(data_directory, "add", "shop", url)
    bench.time_headrace(data_directory, "run", "shop")
    bench.time_peer(peer_directory, "copy_orders_with_dlt", url, "replace")
    yield Comparison(
        f"Syncing 12,000 changes in 5M rows of {name}",
        *bench.measure_medians(lambda: run_trial("replace")),
        2,
        "dlt's reload",
        1,
    )

    sources = data_directory.parent / "models/staging/shop/_sources.yml"
    sources.write_text(
        sources.read_text().replace("key: [id]", f"key: [id]\n{' ' * 12}cursor: updated_at")
    )
    bench.time_headrace(data_directory, "run", "shop", "--only=load")
    peer_directory = bench.reset_directory("peer")
    bench.time_peer(peer_directory, "copy_orders_with_dlt", url, "merge")
    yield Comparison(
        "Its 11,000 updates, by a cursor",
        *bench.measure_medians(lambda: run_trial("merge")),
        2,
        "dlt's incremental merge",
        1,
    )


def measure_postgres_sync(bench: Benchmark) -> Iterator[Result]:
    program = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    with processes.run_postgres(program.parent) as (url, execute_sql):
        execute_sql(CREATE_POSTGRES_SQL.format(row_count=bench.scale_count(5_000_000)))
        yield from _measure_server(bench, "PostgreSQL", url, execute_sql)


def measure_mariadb_sync(bench: Benchmark) -> Iterator[Result]:
    with processes.run_mariadb() as (url, execute_sql):
        execute_sql(CREATE_MARIADB_SQL.format(row_count=bench.scale_count(5_000_000)))
        yield from _measure_server(
            bench, "MariaDB", f"{url}/shop", lambda sql: execute_sql(f"use shop; {sql}")
        )
