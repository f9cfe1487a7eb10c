import argparse
import sys
import tempfile
import time
from pathlib import Path

from bench import api, commands, files, formats, pipelines, services, sync
from bench.measure import Benchmark, InvalidTimingError
from bench.results import format_row, format_tables

CASES = {
    "one_file": files.measure_one_file,
    "many_files": files.measure_many_files,
    "sales": pipelines.measure_sales,
    "covid": pipelines.measure_covid,
    "database": services.measure_database,
    "postgres_sync": sync.measure_postgres_sync,
    "mariadb_sync": sync.measure_mariadb_sync,
    "messages": services.measure_messages,
    "api": api.measure_api,
    "idle": commands.measure_idle_commands,
    "long_watch": pipelines.measure_long_watch,
    "clicks": pipelines.measure_click_increments,
    "formats": formats.measure_text_formats,
    "workbooks": formats.measure_workbooks,
    "wide_files": formats.measure_wide_files,
    "inbox": files.measure_inbox,
    "ledger": commands.measure_long_ledger,
    "commands": commands.measure_commands,
    "upgrade": commands.measure_upgrade,
    "add_database": services.measure_add_database,
    "copy": services.measure_copy,
}

parser = argparse.ArgumentParser("make bench ARGS=", description="Prints two Markdown tables.")
parser.add_argument("cases", nargs="*", choices=CASES, help="default: all")
parser.add_argument("--repeats", type=int, default=3, help="trials of each comparison")
parser.add_argument("--scale", type=float, default=1, help="multiplies the input sizes")
arguments = parser.parse_args()

results, failed_cases = [], []
for name in arguments.cases or CASES:
    started = time.perf_counter()
    with tempfile.TemporaryDirectory() as directory:
        bench = Benchmark(Path(directory), arguments.repeats, arguments.scale)
        try:
            for result in CASES[name](bench):
                results.append(result)
                print(format_row(result), file=sys.stderr)
        except InvalidTimingError as error:
            failed_cases.append(name)
            print(error, file=sys.stderr)
    print(f"{name} took {time.perf_counter() - started:.0f} s", file=sys.stderr)
print(f"\n{format_tables(results)}")
sys.exit(f"Failed cases: {', '.join(failed_cases)}" if failed_cases else 0)
