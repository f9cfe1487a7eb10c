"""Each model gives the same values in Google's reference evaluator as in DuckDB.

The emulator cannot show this, as it runs on DuckDB. Here it only lets dbt compile for BigQuery.
"""

import re
from collections import Counter

import duckdb
import pytest
from support import googlesql
from support.harness import ROOT

pytestmark = pytest.mark.services

REPORTS_HEADER = "date,key,country,new_cases,new_deaths,total_confirmed,total_deceased\n"
ORDERS_HEADER = "customer,sku,qty,price,sales,date\n"
CLICKS_HEADER = "user_id,page_url,timestamp,device\n"
FIRST_INPUTS = {
    "covid.epidemiology": REPORTS_HEADER + "2021-01-01,NA,Namibia,7,,7,\n2021-01-07,NA,,-2,1,5,1\n2021-01-08,NA,,,,,\n2021-01-15,NA,,3,0,8,\n"
    "2021-01-01,BIG,,99999999,1,99999999,1\n2021-01-01,ZERO,,1,1,1,1\n2021-01-01,NONE,,1,1,1,1\n2021-01-01,A_B_C_D_E,,1,1,1,1\n",
    "covid.demographics": "key,population\nNA,3\nBIG,1400000007\nZERO,0\nNONE,\n",
    "covid.locations": "key,country,aggregation_level,subregion1_name,locality_name\nA_B_C_D_E,A,2,B,\nBIG,,,,\n",
    "sales.orders": ORDERS_HEADER + '17850.0,1.0,3,0.000000001,,2024-01-01 23:59:59.999999\n"\t Jose\u0301\xa0",007,-2,12345678901.99,,\n'
    ", ,1,5,0,2024-01-02\nJosé,007,2,,1.5,2024-01-02\n\u2003wide\u2003,1.50,1,1,,2024-01-02\n",
    "movies.movies": 'id,title,genres\n1,"Letter, The (Lettera, La) (1999) ",A| B|A|\n2,Series (2006–2007),\n3,(1995),|\n'
    '4,"Été, L\' (2007-)",B\n5,"Goblins, Inc.",B\n6, ,B\n',
    "clicks.events": CLICKS_HEADER + "1.0,HTTPS://me@Shop.Example:1/A//?UTM_source=a+b%20c&utm_term=#x,2024-01-01 23:45:00,iPhone\n"
    "1,shop.example/cart,2024-01-02 00:15:00,\n1,?utm_medium=é,2024-01-02 00:45:00.000001,fridge\n2,/b,2024-01-05,pc\n2,/B,2024-01-05,tv\n",
    "hr.employees": "emp_no,department,left\n1,IT,1\n2,IT,0\n3,IT,0\n4,,yes\n5,,no\n",
    "hr.salaries": "emp_id,salary\n1,LOW\n2,low\n3,low\n9,high\n",
}  # fmt: skip
SECOND_INPUTS = {
    "covid.epidemiology": REPORTS_HEADER + "2021-01-06,NA,Renamed,1,1,9,1\n2021-01-09,NA,,1,1,,2\n",
    "covid.demographics": "key,population\nNA,7\n",
    "sales.orders": ORDERS_HEADER + "17850,1,-3,0.000000001,,2024-01-01\nNew,P,1,2.5,,2024-01-03\n",
    "clicks.events": CLICKS_HEADER + "1,/late,2024-01-02 00:30:00,pc\n3,/,2023-06-01,pc\n",
}
PUBLISHER_INPUTS = [
    ("covid.epidemiology", "dateRep,cases,deaths,countriesAndTerritories,geoId,popData2019\n"
    "01/02/2020,5,0,United_Kingdom,UK,7\n03/02/2020,-1,,United_Kingdom,UK,7\n01/02/2020,,1,Greece,EL,\n"),
    ("covid.epidemiology", "iso_code,location,date,new_cases,total_cases,new_deaths,total_deaths,population\n"
    "GRC,Greece,2020-02-09,3,3,,,9\nGRC,Greece,2020-02-10,0,3,0,,9\nOWID_KOS,Kosovo,2020-02-16,1,1,,,\nOWID_WRL,World,2020-02-16,4,4,,,\n"),
    ("sales.orders", "customer,sku,qty,price,date,order_id,product_name\n"
    "a,P,1,0.25,2024-01-31,1.0,mug\n,P,2,1,2024-01-31,1,Mug\na,P,1,3,2024-02-01,1,\na,P,-1,3,2024-03-01,C1,\n"),
    ("clicks.events", CLICKS_HEADER + "4,/,2024-01-06,Mozilla/5.0 (iPad) Mobile/15E148\n4,/,2024-01-07,Googlebot/2.1\n"),
]  # fmt: skip
# Dispatched macros that shape tables and names, not values. The analyzer checks those.
STRUCTURAL_MACROS = {
    "layer_schema",
    "column_catalog",
    "layout_by_load",
    "partition_on",
    "region_materialization",
    "get_assert_columns_equivalent",
    "retype_column",
    "convert_value",
}


def compile_models(headrace, target, *flags):
    headrace.run_dbt(
        "compile",
        f"--target={target}",
        "--select=resource_type:model",
        "--indirect-selection=empty",
        *flags,
    )
    return headrace.read_dbt_artifact("manifest")


def compare_models(headrace, *flags):
    """Assert equal results on both engines. Return each model's row count, and the manifest."""
    duckdb_manifest, bigquery_manifest = (
        compile_models(headrace, "duckdb", *flags),
        compile_models(headrace, "bigquery", *flags),
    )
    prefix, row_counts = headrace.env["BIGQUERY_DATASET"] + "_", {}
    with duckdb.connect(headrace.warehouse_path, read_only=True) as connection:

        def inline_table(name):
            return googlesql.inline_rows(
                connection.table(f"{name[2].removeprefix(prefix)}.{name[3]}")
            )

        for id_, model in duckdb_manifest["nodes"].items():
            if model["resource_type"] == "model" and (
                flags or model["config"]["materialized"] == "incremental"
            ):
                expected = connection.sql(model["compiled_code"])
                rows = googlesql.evaluate(
                    googlesql.TABLE_NAME.sub(
                        inline_table, bigquery_manifest["nodes"][id_]["compiled_code"]
                    )
                )
                assert Counter(
                    googlesql.convert_row(row, expected.types) for row in rows
                ) == Counter(expected.fetchall()), id_
                row_counts[model["name"]] = len(rows)
    return row_counts, bigquery_manifest


def find_macros_used_by_models(manifest):
    reached = {
        m
        for node in manifest["nodes"].values()
        if node["resource_type"] == "model"
        for m in node["depends_on"]["macros"]
    }
    while (
        unvisited := {m for id_ in reached for m in manifest["macros"][id_]["depends_on"]["macros"]}
        - reached
    ):
        reached |= unvisited
    return {id_.rpartition("bigquery__")[2] for id_ in reached}


def test_models_and_dispatched_macros_give_equal_results_in_both_dialects(headrace, bigquery):
    headrace.env |= bigquery

    def run_on_both_targets(*arguments):
        for target in ("bigquery", "duckdb"):
            headrace(*arguments, f"--target={target}")

    def load_inputs(files):
        for source, text in files.items():
            run_on_both_targets("load", source, headrace.write_file(f"{len(text)}.csv", text))

    load_inputs(FIRST_INPUTS)
    load_inputs({"sales.orders": ORDERS_HEADER + "Gone,P,1,1,,2024-01-09\n"})
    run_on_both_targets("run")
    run_on_both_targets("undo", len(FIRST_INPUTS) + 1)
    load_inputs(SECOND_INPUTS)
    weekly_reports = "2021-01-10,NA,,5,1,14,2\n2021-01-17,NA,,6,1,20,3\n"
    load_inputs({"covid.epidemiology": REPORTS_HEADER + weekly_reports})
    for source, text in PUBLISHER_INPUTS:
        load_inputs({source: text})
    changes, _ = compare_models(headrace)
    # An incremental model has rows to select only once the one that it follows is built.
    load_days = [f"int_{pipeline}__load_days" for pipeline in ("sales", "clicks", "covid")]
    for models in (load_days, ["int_sales__load_orders"]):
        for target in ("bigquery", "duckdb"):
            headrace.run_dbt("run", f"--target={target}", "-s", *models)
        increments, _ = compare_models(headrace)
        changes = {name: count + increments[name] for name, count in changes.items()}
    assert all(changes.values()), changes

    headrace("run")
    row_counts, manifest = compare_models(headrace, "--full-refresh")
    assert all(row_counts.values())
    macros = "".join(path.read_text() for path in ROOT.glob("macros/**/*.sql"))
    assert set(
        re.findall(r"macro bigquery__(\w+)", macros)
    ) - STRUCTURAL_MACROS <= find_macros_used_by_models(manifest)
