"""Runs the real command against a temporary data directory."""

import csv
import gc
import io
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from unittest import mock

import duckdb
import pytest

from headrace import cli

ROOT = Path(__file__).parents[3]
BIN = Path(sys.executable).parent
SALES_HEADER = "customer_name,product_id,item_count,item_cost\n"
# Variables with these prefixes are not inherited from the developer's environment.
SETTING_PREFIXES = (
    "HEADRACE_",
    "DBT_",
    "BIGQUERY_",
    "HR_",
    "CLICKS_",
    "COVID_",
    "AWS_",
    "AZURE_",
    "GOOGLE_",
)
PIPELINE_VARIABLES = [
    name
    for path in ROOT.glob("models/**/*.yml")
    for name in re.findall(r"(?:origin|destination)_env: (\w+)", path.read_text())
]
# No client may query a metadata server or send telemetry.
OFFLINE_ENV = {"NO_GCE_CHECK": "true", "AWS_EC2_METADATA_DISABLED": "true", "DO_NOT_TRACK": "1"}


def skip_unless(condition, requirement):
    """Skip the test if `condition` is false. With CI set, fail it instead."""
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"requires {requirement}")


def wait_until(predicate, description, timeout_seconds=90):
    """Poll `predicate` and return its first true result."""
    deadline = time.monotonic() + timeout_seconds
    while not (result := predicate()):
        assert time.monotonic() < deadline, (
            f"timed out after {timeout_seconds} s waiting for {description}"
        )
        time.sleep(0.03)
    return result


def make_sales_lines(customer_prefix, row_count=12):
    """Return CSV lines whose item counts are 1 to `row_count`; the default 12 sum to 78."""
    return "".join(f"{customer_prefix}{n},P{n % 3},{n + 1},2.5\n" for n in range(row_count))


def read_csv_rows(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def copy_if_absent(source, destination):
    if source and source.exists() and not destination.exists():
        destination.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, destination)


@dataclass
class Headrace:
    directory: Path
    project_root: Path = ROOT
    env: dict = field(default_factory=dict)
    # A partial-parse file from an earlier test, which saves dbt a full parse.
    saved_parse_path: Path | None = None

    @property
    def data_directory(self):
        return self.directory / "data"

    @property
    def outbox(self):
        return self.data_directory / "outbox"

    @property
    def warehouse_path(self):
        return self.data_directory / "warehouse.duckdb"

    @property
    def partial_parse_path(self):
        return self.data_directory / ".cache/duckdb/partial_parse.msgpack"

    @property
    def _dbt_settings(self):
        return {
            "DBT_TARGET_PATH": str(self.directory / "target"),
            "DBT_LOG_PATH": str(self.directory / "logs"),
            "DBT_LOG_LEVEL_FILE": self.env.get("DBT_LOG_LEVEL_FILE", "info"),
        }

    def _restore_partial_parse(self, arguments):
        if arguments[0] in {"run", "watch", "diff", "copy"}:
            copy_if_absent(self.saved_parse_path, self.partial_parse_path)

    def build_environment(self):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(SETTING_PREFIXES)}
        # An empty variable takes precedence over a value in the developer's .env.
        documented = re.findall(r"(?m)^# (\w+)=", (ROOT / ".env.example").read_text())
        documented += PIPELINE_VARIABLES
        defaults = {
            "HEADRACE_DATA": str(self.data_directory),
            "DBT_TARGET": "duckdb",
            "PATH": f"{BIN}{os.pathsep}{inherited['PATH']}",
        }
        return inherited | dict.fromkeys(documented, "") | OFFLINE_ENV | defaults | self.env

    @contextmanager
    def _capture_in_process(self, extra_env):
        """Apply the environment and working directory, and yield a buffer of stdout and stderr."""
        output = io.StringIO()
        with (
            mock.patch.dict(os.environ, self.build_environment() | extra_env, clear=True),
            chdir(self.project_root),
            redirect_stdout(output),
            redirect_stderr(output),
        ):
            yield output

    def __call__(self, *arguments, exit_code=0):
        """Run `headrace` in this process, to import dbt only once. Return stdout and stderr."""
        self._restore_partial_parse(arguments)
        actual_exit_code = 0
        with (
            self._capture_in_process({}) as output,
            mock.patch.object(sys, "argv", ["headrace", *map(str, arguments)]),
            mock.patch.object(gc, "freeze"),
        ):
            try:
                cli.main()
            except SystemExit as system_exit:
                actual_exit_code = system_exit.code or 0
        accepted = exit_code if isinstance(exit_code, set) else {exit_code}
        assert actual_exit_code in accepted, output.getvalue()
        return output.getvalue()

    def run_dbt(self, *arguments, exit_code=0):
        """Run plain dbt in this process. Return its console output.

        dbt reports a deprecation once in a process, so check for those with `run_command`.
        """
        from dbt.adapters.duckdb.connections import DuckDBConnectionManager
        from dbt.cli.main import dbtRunner

        self.data_directory.mkdir(parents=True, exist_ok=True)
        copy_if_absent(self.partial_parse_path, self.directory / "target/partial_parse.msgpack")
        with self._capture_in_process(self._dbt_settings) as output:
            try:
                result = dbtRunner().invoke(list(arguments))
            finally:
                DuckDBConnectionManager.close_all_connections()  # Releases the file lock.
        actual_exit_code = 2 if result.exception else 0 if result.success else 1
        accepted = exit_code if isinstance(exit_code, set) else {exit_code}
        assert actual_exit_code in accepted, f"{output.getvalue()[-6000:]}{result.exception!r}"
        return output.getvalue()

    def spawn(self, *arguments, **options):
        self._restore_partial_parse(arguments)
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True} | options
        command = [BIN / "headrace", *map(str, arguments)]
        return subprocess.Popen(
            command, cwd=self.project_root, env=self.build_environment(), **options
        )

    def kill_after(self, seconds, *arguments):
        """Run `headrace`, and return whether it was still running after `seconds` and was killed."""
        with self.spawn(*arguments, stdout=subprocess.DEVNULL) as process:
            try:
                process.wait(seconds)
            except subprocess.TimeoutExpired:
                process.kill()
        return process.returncode == -signal.SIGKILL

    def run_command(self, *command, exit_code=0, cwd=None):
        """Run any program in a subprocess with the same settings. Return stdout and stderr."""
        self.data_directory.mkdir(parents=True, exist_ok=True)
        process = subprocess.run(
            list(map(str, command)),
            cwd=cwd or self.project_root,
            env=self.build_environment() | self._dbt_settings,
            capture_output=True,
            text=True,
        )
        output = process.stdout + process.stderr
        assert process.returncode == exit_code, output[-6000:]
        return output

    def read_dbt_artifact(self, name):
        """Return a JSON artifact, such as "manifest", written by plain dbt."""
        return json.loads((self.directory / "target" / f"{name}.json").read_text())

    @contextmanager
    def run_watcher(self, *arguments):
        """Yield a `headrace watch` process, and terminate it on exit."""
        log_path = self.directory / "watch.log"
        with log_path.open("a") as log, self.spawn("watch", *arguments, stdout=log) as process:
            try:
                yield process
            finally:
                process.terminate()
                print(self.read_watcher_log()[-4000:])
        assert process.returncode in {0, -signal.SIGKILL}

    def read_watcher_log(self):
        return (self.directory / "watch.log").read_text()

    def wait_for_log(self, text):
        wait_until(lambda: text in self.read_watcher_log(), f"{text!r} in the watcher's log")

    def fetch_all(self, sql):
        with duckdb.connect(self.warehouse_path, read_only=True) as connection:
            return connection.execute(sql).fetchall()

    def fetch_one(self, sql):
        """Return the only row, or its value if it has one column."""
        (row,) = self.fetch_all(sql)
        return row if len(row) > 1 else row[0]

    def fetch_active_rows(self, table, columns="* exclude (_load_id, _row_number)"):
        """Return the rows of the active loads in a raw table, in load order."""
        return self.fetch_all(
            f"select {columns} from raw.{table} where _load_id in "
            "(select load_id from raw.loads where status = 'loaded') order by _load_id, _row_number"
        )

    def query_rows(self, sql, *arguments):
        """Return the rows of `headrace query`, which works on either target."""
        rows = json.loads(self("query", sql, "--format=json", *arguments), parse_float=Decimal)
        return [tuple(row.values()) for row in rows]

    def get_status(self, *arguments):
        return json.loads(self("status", "--json", *arguments))

    def write_file(self, name, content):
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def add_to_inbox(self, name, content):
        """Move a complete file into the inbox atomically."""
        path = self.data_directory / "inbox" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        temp_path = self.write_file("inbox_file.tmp", content)
        # The watcher takes a file without settling only if its ctime is later than its mtime.
        os.utime(temp_path, (time.time() - 1,) * 2)
        return temp_path.replace(path)

    def load_file(self, source, name, content, *arguments, exit_code=0):
        return self("load", source, self.write_file(name, content), *arguments, exit_code=exit_code)

    def load_sales(self, name, lines, *arguments, exit_code=0):
        return self.load_file(
            "sales.orders", name, SALES_HEADER + lines, *arguments, exit_code=exit_code
        )

    def edit_project_file(self, name, old, new):
        path = self.project_root / name
        assert self.project_root != ROOT and old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def sum_delivered_items(self):
        """Sum total_items in the latest sales delivery. Return None if there is no delivery."""
        files = sorted(self.outbox.glob("sales_data_aggregate_*.csv"))
        return sum(int(row["total_items"]) for row in read_csv_rows(files[-1])) if files else None
