"""Prints each command's result."""

import sys
import time
from collections.abc import Generator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from headrace.cli.console import print_error, print_line, print_table, track_progress
from headrace.summary import Summary, shorten_path
from loaders.formatting import format_bytes, format_count
from loaders.warehouses.records import get_utc_now

if TYPE_CHECKING:
    from headrace.scaffold.profile import Profile
    from headrace.scaffold.upgrade import FileChange

HISTOGRAM_BLOCKS = " ▁▂▃▄▅▆▇█"


@contextmanager
def collect_summary(is_preview: bool = False) -> Generator[Summary]:
    """Print what was done even if the command then raises, and exit 1 if any of it failed."""
    summary = Summary(track_progress)
    try:
        yield summary
    finally:
        _print_summary_lines(summary)
    if is_preview:
        print_line("Nothing was changed. To go ahead, add --yes.")
    else:
        _print_outcome(summary)
    if summary.failures:
        sys.exit(1)


def print_timestamped_summary(summary: Summary) -> None:
    print_line(f"{get_utc_now():%Y-%m-%d %H:%M:%S} UTC")
    _print_summary_lines(summary)
    _print_outcome(summary)


def _print_summary_lines(summary: Summary) -> None:
    for line in summary.lines:
        print_line(line)
    for failure in summary.failures:
        print_error(failure)
        if listing := summary.listings.get(failure):
            for line in ["", *listing, ""]:
                print_error(line)


def _print_outcome(summary: Summary) -> None:
    seconds = time.perf_counter() - summary.started_at
    if summary.failures:
        problems = format_count(len(summary.failures), "problem")
        print_line(f"Finished in {seconds:.1f} s with {problems}.")
    else:
        print_line(f"Done in {seconds:.1f} s." if summary.has_changes else "Nothing new.")


def print_status(status: dict[str, Any]) -> None:
    def format_time(row: dict[str, Any], column: str) -> str:
        return f"{row[column]:%Y-%m-%d %H:%M}" if row.get(column) else ""

    def format_label(load: dict[str, Any]) -> str:
        return "!".join(filter(None, [shorten_path(load["origin"]), load["member"]]))

    def print_section(title: str, headings: list[str], rows: list[list[Any]]) -> None:
        if rows:
            print_line()
            print_line(title)
            print_table(headings, rows)

    print_line(f"Target {status['target']}. Times are UTC.")
    print_section(
        "Pipelines",
        ["pipeline", "data", "loads", "rows", "build", "built at", "seconds", "tests", "note"],
        [
            [
                p["pipeline"], "sample" if p["is_sample"] else "real" if p["loads"] else "none",
                p["loads"], p["rows"], p["state"],
                format_time(build := p["last_build"] or {}, "started_at"),
                build.get("seconds"), build.get("tests"), build.get("message"),
            ]
            for p in status["pipelines"]
        ],
    )  # fmt: skip
    print_section(
        "Storage",
        ["source", "rows", "size", "inactive", "`prune` frees"],
        [
            [s["source"], s["rows"], *map(format_bytes, (s["bytes"], s["inactive_bytes"], s["prunable_bytes"]))]
            for s in status["storage"]
        ],
    )  # fmt: skip
    print_section(
        "Latest loads",
        ["id", "source", "status", "loaded", "rejected", "duplicates", "erased", "at", "seconds", "origin"],
        [
            [
                str(load["load_id"]), load["source"],
                load["status"] + ", pruned" * bool(load["pruned_at"]), load["rows_landed"],
                load["rows_rejected"], load["rows_duplicate"], load["rows_erased"],
                format_time(load, "loaded_at"), load["seconds"], format_label(load),
            ]
            for load in status["loads"]
        ],
    )  # fmt: skip
    print_section(
        "Refused",
        ["id", "reason"],
        [[str(x["load_id"]), f"{format_label(x)}: {x['message']}"] for x in status["refusals"]],
    )
    print_section(
        "Latest deliveries",
        ["delivery", "status", "rows", "at", "seconds", "location"],
        [
            [
                d["name"], d["status"], d["row_count"], format_time(d, "created_at"), d["seconds"],
                " ".join(filter(None, [shorten_path(d["location"] or ""), d["error"]])),
            ]
            for d in status["deliveries"]
        ],
    )  # fmt: skip


def print_profile(profile: Profile) -> None:
    def truncate_value(value: Any, width: int = 19) -> str:
        text = str(value)
        return text if len(text) <= width else text[: width - 1] + "…"

    counts = format_count(profile.rows, "row"), format_count(len(profile.columns), "column")
    print_line(f"{profile.origin}: {', '.join(counts)}")
    detected = {
        "format": profile.format,
        "separator": profile.separator and repr(profile.separator),
        "encoding": profile.encoding,
        "date order": profile.date_order,
        "decimal mark": profile.decimal and repr(profile.decimal),
    }
    print_line(", ".join(f"{name} {value}" for name, value in detected.items() if value))
    print_line()
    rows = []
    for column in profile.columns:
        max_count, share = max(column.histogram, default=1), f"{column.empty_share:.0%}"
        rows.append([
            truncate_value(column.name, 24),
            column.type,
            "<1%" if column.empty_share and share == "0%" else share,
            column.distinct,
            "".join(HISTOGRAM_BLOCKS[-(-count * 8 // max_count)] for count in column.histogram),
            f"{truncate_value(column.min)} to {truncate_value(column.max)}" if column.distinct else "",
            ", ".join(f"{truncate_value(x['value'], 14)} ({x['rows']:,})" for x in column.top[:2]),
        ])  # fmt: skip
    print_table(["column", "type", "empty", "distinct", "histogram", "range", "top values"], rows)
    for note in filter(None, [*profile.notes, *(column.note for column in profile.columns)]):
        print_line(note)
    if profile.bad_row_count:
        count = format_count(profile.bad_row_count, "bad row")
        print_line(f"Not counted: {count} ({'; '.join(profile.bad_rows)}).")


def print_upgrade(changes: list[FileChange]) -> None:
    for change in changes:
        print_line(f"{change.action:<9} {change.description}")
    if kept := [change for change in changes if change.diff_lines]:
        for line in (line for change in kept for line in ["", *change.diff_lines]):
            print_line(line.expandtabs())
        print_line()
        print_line(
            f"This release changes {format_count(len(kept), 'file')} that you edited. Above, lines "
            "with - are only in yours, and lines with + only in this release's. Apply what you need."
        )
