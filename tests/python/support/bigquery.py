"""Reads BigQuery tables with a client that is independent of the one under test."""

from collections import Counter

import polars as pl
import polars.selectors as cs
from google.cloud.bigquery import Client
from google.oauth2.credentials import Credentials

from support.harness import ROOT

MARTS = sorted(path.stem for path in ROOT.glob("models/marts/*/*.sql"))


def create_client(settings):
    options = {
        "project": settings["BIGQUERY_PROJECT"],
        "client_options": {"api_endpoint": settings.get("BIGQUERY_API_ENDPOINT") or None},
    }
    if token := settings.get("DBT_ENV_SECRET_BIGQUERY_TOKEN"):
        return Client(credentials=Credentials(token), **options)
    if keyfile := settings.get("BIGQUERY_KEYFILE"):
        return Client.from_service_account_json(keyfile, **options)
    return Client(**options)


def fetch_table(runner, table):
    """Return `table`, such as "raw.loads", as a frame with naive UTC timestamps."""
    name = f"{runner.env['BIGQUERY_PROJECT']}.{runner.env['BIGQUERY_DATASET']}_{table}"
    rows = create_client(runner.env).list_rows(name).to_arrow(create_bqstorage_client=False)
    return pl.DataFrame(rows).with_columns(
        cs.datetime(time_zone="*").dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    )


def sum_loaded_items(runner):
    """Sum item_count in raw.sales_orders, asserting that every row belongs to an active load."""
    active_ids = fetch_table(runner, "raw.loads").filter(status="loaded")["load_id"].implode()
    rows = fetch_table(runner, "raw.sales_orders")
    assert rows.filter(~pl.col("_load_id").is_in(active_ids)).is_empty()
    return rows["item_count"].sum()


def assert_same_marts(bigquery_runner, duckdb_runner):
    for mart in MARTS:
        actual = fetch_table(bigquery_runner, f"marts.{mart}").rows()
        assert Counter(actual) == Counter(duckdb_runner.fetch_all(f"from marts.{mart}")), mart
