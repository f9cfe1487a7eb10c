"""After any sequence of inputs, a source's current rows equal an independent model's."""

import os
import random

import pytest
from support.bigquery import create_client
from support.write_mode_model import WriteModeScenario, make_table, save_rows

FIRST_SEED = int(os.environ.get("HEADRACE_TEST_SEED", 1))
CASES = {
    "append": ("shop.shop", "append", True, False),
    "append-undated": ("shop.shop", "append", False, False),
    "merge": ("shop.shop", "merge", True, False),
    "replace": ("shop.shop", "replace", True, False),
    "sales": ("sales.orders", "append", True, True),
}


def create_scenario(runner, case, fetch_rows):
    source, mode, has_dates, has_repeats = CASES[case]
    rng = random.Random(f"{FIRST_SEED}{case}")
    table = make_table(rng, has_dates, has_repeats)
    model, amount = "stg_sales__orders", "amount"
    if source == "shop.shop":
        model, amount = "stg_shop__shop", "item_count * item_cost"
        runner("add", "shop", runner.write_file("first.csv", save_rows(rng, table)))
        runner("undo", 1)
        meta = "mode: merge, key: [customer_name]" if mode == "merge" else f"mode: {mode}"
        runner.edit_project_file("models/staging/shop/_sources.yml", "mode: append", meta)
    else:  # A pipeline that has never had a load is not built.
        runner.load_sales("first.csv", "first,P,1,1\n")
        runner("undo", 1)
    runner("run", source.partition(".")[0])
    columns = f"customer_name, product_id, item_count, {amount}"
    return WriteModeScenario(runner, source, mode, table, rng, lambda: fetch_rows(columns, model))


@pytest.mark.parametrize("case", CASES)
def test_current_rows_equal_the_model(editable_project, case):
    def fetch_rows(columns, model):
        return editable_project.fetch_all(f"select {columns} from staging.{model}")

    scenario = create_scenario(editable_project, case, fetch_rows)
    scenario.run_steps(30)
    assert scenario.outcomes["corrected"] + scenario.outcomes["undone"] > 0
    if scenario.mode == "append":
        assert scenario.outcomes["refused"] and scenario.outcomes["disjoint"]
    editable_project("run", scenario.source.partition(".")[0])


@pytest.mark.services
@pytest.mark.parametrize("case", CASES)
def test_current_rows_equal_the_model_on_bigquery(
    editable_project, bigquery_settings, recorded_statements, case
):
    editable_project.env |= bigquery_settings | {"DBT_TARGET": "bigquery"}
    client = create_client(bigquery_settings)

    def fetch_rows(columns, model):
        view = f"`{client.project}`.`{bigquery_settings['BIGQUERY_DATASET']}_staging`.`{model}`"
        return [row.values() for row in client.query_and_wait(f"select {columns} from {view}")]

    scenario = create_scenario(editable_project, case, fetch_rows)
    scenario.run_steps(14)
    editable_project("run", scenario.source.partition(".")[0])
