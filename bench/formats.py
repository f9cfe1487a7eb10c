"""How loading grows with the input, for each file format and for wide files."""

import gzip
from collections.abc import Iterator
from pathlib import Path

import duckdb

from bench.files import HEADRACE_TOTALS_QUERY, build_sales_query
from bench.measure import Benchmark, Timing, fetch_all, require_equal
from bench.results import Result, Scaling, pair_timings

WIDE_COLUMN_VALUES = [
    "random_int(i, {0}, 100000)",
    "random_int(i, {0}, 100000) / 100",
    "'item ' || random_int(i, {0}, 500)",
    "date '2026-01-01' + random_int(i, {0}, 365)",
]


def _write_format_variants(bench: Benchmark, row_count: int) -> dict[str, Path]:
    """Every variant has the same counts and prices."""
    clean = bench.generate_file(
        "clean.csv",
        "select * replace ('Zoë ' || customer_name as customer_name), "
        f"if(item_count > 2, 'Bulk pack', null) as product_name from ({build_sales_query(row_count)})",
    )
    table = f"read_csv('{clean}', all_varchar = true)"
    european = "replace(item_cost, '.', ',') || ' €' as item_cost, strftime(sold_at::date, '%d.%m.%Y') as sold_at"
    multiline = "replace(product_name, ' ', ', \"12\"' || chr(10)) as product_name"
    queries = {
        "decimal-comma CSV": (f"select * replace ({european}) from {table}", "delimiter ';'"),
        "quoted CSV with line breaks": (
            f"select * replace ({multiline}) from {table}",
            "force_quote *",
        ),
        "JSON Lines": (f"from '{clean}'", "format json"),
    }
    text = clean.read_text()
    contents = {
        "ragged CSV": text.replace(",\n", "\n").encode(),
        "Windows-1252 CSV": text.replace("\n", "\r\n").encode("cp1252"),
        "CSV with stray quotes": text.replace("Zoë ", 'Zoë 12" ').encode(),
        "gzip CSV": gzip.compress(text.encode(), compresslevel=1),
    }
    files = {name: bench.directory / name for name in [*queries, *contents]}
    for name, (query, options) in queries.items():
        duckdb.execute(f"copy ({query}) to '{files[name]}' ({options})")
    for name, content in contents.items():
        files[name].write_bytes(content)
    return {"plain CSV": clean} | files


def measure_text_formats(bench: Benchmark) -> Iterator[Result]:
    def time_loads(row_count: int) -> dict[str, Timing]:
        timings, totals = {}, set()
        for name, file in _write_format_variants(bench, bench.scale_count(row_count)).items():
            options = ["--set=pad_short_rows=true"] if name == "ragged CSV" else []
            data_directory = bench.reset_directory("headrace")
            timings[f"`load`, {name}"] = bench.time_headrace(
                data_directory, "load", "sales.orders", file, *options
            )
            totals.update(fetch_all(data_directory, HEADRACE_TOTALS_QUERY))
        require_equal(len(totals), 1)
        return timings

    yield from pair_timings("200,000 rows", time_loads(200_000), time_loads(2_000_000))


def measure_workbooks(bench: Benchmark) -> Iterator[Result]:
    import openpyxl

    def time_load(row_count: int) -> Timing:
        table = duckdb.read_csv(bench.generate_file("rows.csv", build_sales_query(row_count)))
        workbook = openpyxl.Workbook(write_only=True)
        sheet = workbook.create_sheet()
        for row in [table.columns, *table.fetchall()]:
            sheet.append(row)
        workbook.save(file := bench.directory / "sales.xlsx")
        data_directory = bench.reset_directory("headrace")
        timing = bench.time_headrace(data_directory, "load", "sales.orders", file)
        require_equal(fetch_all(data_directory, HEADRACE_TOTALS_QUERY)[0][0], row_count)
        return timing

    timings = (time_load(bench.scale_count(count)) for count in (10_000, 100_000))
    yield Scaling("`load`, xlsx", "10,000 rows", *timings)


def measure_wide_files(bench: Benchmark) -> Iterator[Result]:
    row_count = bench.scale_count(10_000)

    def time_commands(column_count: int) -> dict[str, Timing]:
        columns = ", ".join(
            f"{WIDE_COLUMN_VALUES[index % len(WIDE_COLUMN_VALUES)].format(index)} as field_{index}"
            for index in range(column_count)
        )
        query = f"select {columns} from range({row_count}) as lines (i)"
        first, second = (bench.generate_file(f"{name}.csv", query) for name in ("first", "second"))
        data_directory = bench.create_project()
        timings = {
            "`add`, a wide CSV of 10,000 rows": bench.time_headrace(
                data_directory, "add", "survey", first, "--table=answers"
            ),
            "`load`, another with the same dates": bench.time_headrace(
                data_directory, "load", "survey.answers", second
            ),
        }
        require_equal(
            fetch_all(data_directory, "select count(*) from raw.survey_answers"), [(2 * row_count,)]
        )
        return timings

    yield from pair_timings("100 columns", time_commands(100), time_commands(1000))
