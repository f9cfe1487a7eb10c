"""Baseline implementations. Usage: peer_scripts.py FUNCTION DIRECTORY ARGUMENT..."""

import os
import sys
from pathlib import Path
from typing import Any

os.environ["RUNTIME__DLTHUB_TELEMETRY"] = "false"


def _create_dlt_pipeline(directory: str) -> Any:
    import dlt

    warehouse = dlt.destinations.duckdb(f"{directory}/warehouse.duckdb")
    return dlt.pipeline(
        "peer", destination=warehouse, dataset_name="raw", pipelines_dir=f"{directory}/dlt"
    )


def load_files_with_dlt(directory: str, *pairs: str) -> None:
    """Load each TABLE=GLOB of `pairs`. A TABLE that ends in ! is read as text."""
    from dlt.sources.filesystem import filesystem, read_csv_duckdb

    resources = []
    for table, _, pattern in (pair.partition("=") for pair in pairs):
        files = filesystem(str(Path(pattern).parent), file_glob=Path(pattern).name).with_name(
            f"{table.rstrip('!')}_files"
        )
        reader = read_csv_duckdb(
            chunk_size=1_000_000, use_pyarrow=True, all_varchar=table.endswith("!")
        )
        resources.append((files | reader).with_name(table.rstrip("!")))
    _create_dlt_pipeline(directory).run(resources, loader_file_format="parquet")


def load_tables_with_dlt(directory: str, url: str) -> None:
    from dlt.sources.sql_database import sql_table

    columns = {"employees": ["emp_no", "department", "left"], "salaries": ["emp_id", "salary"]}
    tables = [
        sql_table(
            url.replace("mysql:", "mysql+pymysql:"),
            table=table,
            included_columns=names,
            backend="connectorx",
            backend_kwargs={"conn": url, "return_type": "arrow_stream"},
        )
        for table, names in columns.items()
    ]
    _create_dlt_pipeline(directory).run(tables, loader_file_format="parquet")


def copy_orders_with_dlt(directory: str, url: str, disposition: str) -> None:
    """`replace` is its only way to see deletes. `merge` reads what follows its cursor."""
    import dlt
    from dlt.sources.sql_database import sql_table

    table = sql_table(
        url.replace("mysql:", "mysql+pymysql:").replace("postgresql:", "postgresql+psycopg2:"),
        table="orders",
        backend="connectorx",
        backend_kwargs={"conn": url, "return_type": "arrow_stream"},
        incremental=dlt.sources.incremental("updated_at") if disposition == "merge" else None,
        write_disposition=disposition,
    )
    _create_dlt_pipeline(directory).run(table, loader_file_format="parquet")


def load_api_with_dlt(directory: str, url: str) -> None:
    from dlt.sources.rest_api import rest_api_source

    base_url, _, path = url.rpartition("/")
    client = {
        "base_url": f"{base_url}/",
        "auth": {"type": "bearer", "token": os.environ["SHOP_SECRET"]},
        "paginator": {"type": "json_link", "next_url_path": "paging.next"},
    }
    resource = {"name": "sales_orders", "endpoint": {"path": path, "data_selector": "orders"}}
    source = rest_api_source({"client": client, "resources": [resource]})
    _create_dlt_pipeline(directory).run(source, loader_file_format="parquet")


def join_with_pandas(directory: str, url: str) -> None:
    import pandas

    url = url.replace("mysql:", "mysql+pymysql:")
    employees = pandas.read_sql("select emp_no, department, `left` from employees", url)
    salaries = pandas.read_sql("select emp_id, salary from salaries", url)
    staff = employees.merge(salaries, how="left", left_on="emp_no", right_on="emp_id")
    staff[["department", "salary", "left"]].to_parquet(f"{directory}/staff.parquet")


def create_table_with_duckdb(directory: str, file: str) -> None:
    import duckdb

    settings = {"storage_compatibility_version": "v1.4.0", "preserve_insertion_order": False}
    with duckdb.connect(f"{directory}/warehouse.duckdb", config=settings) as connection:
        connection.execute(f"create schema raw; create table raw.sales as from read_csv('{file}')")


def write_csv(directory: str, query: str) -> None:
    import duckdb

    duckdb.connect(f"{directory}/warehouse.duckdb").execute(
        f"copy ({query}) to '{directory}/delivered.csv'"
    )


def pull_and_ack(directory: str, name: str, message_count: str) -> None:
    from google.pubsub_v1 import SubscriberClient

    client, remaining_count, path = (
        SubscriberClient(),
        int(message_count),
        f"projects/local/subscriptions/{name}",
    )
    while remaining_count:
        response = client.pull(subscription=path, max_messages=1000)
        if ids := [message.ack_id for message in response.received_messages]:
            client.acknowledge(subscription=path, ack_ids=ids)
        remaining_count -= len(ids)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
