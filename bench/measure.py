"""Process timing and result checks, shared by the benchmark cases."""

import os
import random
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import duckdb

from samples import generate

ROOT = Path(__file__).parents[1]
BIN = Path(sys.executable).parent
OFFLINE_ENV = {"NO_GCE_CHECK": "true", "DO_NOT_TRACK": "1", "DBT_TARGET": "duckdb"}


class InvalidTimingError(Exception):
    """A command failed, or gave a wrong result."""


class Timing(NamedTuple):
    seconds: float
    peak_bytes: int = 0

    def add(self, other: Timing) -> Timing:
        """Return the timing of two commands run in sequence."""
        return Timing(self.seconds + other.seconds, max(self.peak_bytes, other.peak_bytes))


def get_median_timing(timings: Iterable[Timing]) -> Timing:
    seconds, peaks = zip(*timings, strict=True)
    return Timing(statistics.median(seconds), max(peaks))


def require_equal(first: object, second: object) -> None:
    if not first or first != second:
        raise InvalidTimingError(
            f"The timings are invalid: results are empty or differ: {first} != {second}"
        )


def fetch_all(directory: Path, sql: str) -> list[Any]:
    with duckdb.connect(directory / "warehouse.duckdb", read_only=True) as connection:
        return connection.execute(sql).fetchall()


def move_to_inbox(file: Path, data_directory: Path, source: str) -> None:
    """Move a copy of `file`, which unlike a file written in the inbox needs no settling time."""
    inbox = data_directory.joinpath("inbox", *source.split("."))
    inbox.mkdir(parents=True, exist_ok=True)
    copy = Path(shutil.copy(file, data_directory))
    os.sync()
    time.sleep(0.05)  # A moved file is detected by a ctime later than its mtime.
    copy.rename(inbox / file.name)


@dataclass
class Benchmark:
    directory: Path
    repeats: int
    scale: float
    env: dict[str, str] = field(default_factory=dict)

    def scale_count(self, count: int) -> int:
        return int(count * self.scale)

    def reset_directory(self, name: str) -> Path:
        shutil.rmtree(self.directory / name, ignore_errors=True)
        (self.directory / name).mkdir()
        return self.directory / name

    def generate_file(self, name: str, sql: str, seed: int | None = None) -> Path:
        return generate.write_query_result(
            sql, self.directory / name, seed or random.randrange(1, 10**6)
        )

    def build_environment(self, data_directory: Path) -> dict[str, str]:
        return (
            os.environ
            | OFFLINE_ENV
            | {"HEADRACE_DATA": str(data_directory), "DBT_LOG_PATH": str(data_directory / "logs")}
            | self.env
        )

    def time_command(self, data_directory: Path, *command: object, cwd: Path = ROOT) -> Timing:
        os.sync()  # Exclude earlier commands' pending writes from this timing.
        wrapped_command = [sys.executable, "-IS", ROOT / "bench/peak.py", *map(str, command)]
        started = time.perf_counter()
        process = subprocess.run(
            wrapped_command,
            cwd=cwd,
            env=self.build_environment(data_directory),
            capture_output=True,
            text=True,
        )
        seconds = time.perf_counter() - started
        if process.returncode:
            raise InvalidTimingError(
                f"{command} failed:\n{process.stdout[-3000:]}{process.stderr[-3000:]}"
            )
        return Timing(seconds, int(process.stderr.split()[-1]))

    def time_headrace(self, data_directory: Path, *arguments: object) -> Timing:
        """Run in the project that contains `data_directory`, or else in this checkout."""
        project = data_directory.parent
        cwd = project if (project / "dbt_project.yml").exists() else ROOT
        return self.time_command(data_directory, BIN / "headrace", *arguments, cwd=cwd)

    def create_project(self) -> Path:
        """Write a project with no pipeline, and return its data directory."""
        project = self.reset_directory("project")
        self.time_headrace(project / "data", "init", project, "--empty")
        return project / "data"

    def time_run(self, data_directory: Path, source: str, file: Path) -> Timing:
        """Time a cold `run` of the pipeline, after `file` arrives in the inbox of `source`."""
        move_to_inbox(file, data_directory, source)
        return self.time_headrace(data_directory, "run", source.partition(".")[0])

    def time_peer(self, data_directory: Path, script: str, *arguments: object) -> Timing:
        python = sys.executable if script == "pull_and_ack" else ROOT / ".tools/peer/bin/python"
        return self.time_command(
            data_directory,
            python,
            "-P",
            ROOT / "bench/peer_scripts.py",
            script,
            data_directory,
            *arguments,
            cwd=data_directory,
        )

    def measure_medians(self, run_trial: Callable[[], Iterable[Timing]]) -> list[Timing]:
        """Interleave the commands, one run of each per trial, so that drift affects them equally."""
        trials = [list(run_trial()) for _ in range(self.repeats)]
        return [get_median_timing(timings) for timings in zip(*trials, strict=True)]
