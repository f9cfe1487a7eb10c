"""Prints the result of `headrace diff`."""

import json
import re
from decimal import Decimal
from typing import Any

import msgspec

from headrace.build.diff import MartDiff, ProjectDiff
from headrace.build.failures import format_row, format_value
from headrace.build.table_diff import Change, TableDiff
from headrace.cli.console import print_line
from headrace.summary import shorten_path
from loaders.formatting import format_count, format_decimal, format_list
from loaders.warehouses.records import Row

MAX_LISTED_ITEMS = 5


def print_diff_json(result: ProjectDiff) -> None:
    """Decimals are numbers with all their digits, which the json module cannot write."""
    encoded = msgspec.json.Encoder(enc_hook=str, decimal_format="number").encode(result)
    text = msgspec.json.format(encoded.decode())
    print(re.sub(r"[^\0-~]", lambda match: json.dumps(match[0])[1:-1], text))


def print_diff(result: ProjectDiff) -> None:
    for mart in result.marts:
        _print_mart(mart)
        print_line()
    for failure in result.failures:
        print_line(f"failed {', '.join(failure.pipelines)}: {failure.message}")
        for row in failure.rows:
            print_line(f"  {format_row(row)}")
    if result.unread_inputs:
        print_line(
            f"Not compared: {format_list(result.unread_inputs, MAX_LISTED_ITEMS)}. "
            "`headrace run --only load` reads them and publishes nothing."
        )
    count = sum(mart.would_publish for mart in result.marts)
    print_line(f"The next run would change {format_count(count, 'mart') if count else 'no mart'}.")


def _print_mart(mart: MartDiff) -> None:
    changes = mart.changes
    counts = (
        f"{format_count(changes.rows_added, 'row')} added, {changes.rows_removed:,} removed, "
        f"{changes.rows_changed:,} changed"
    )
    key = (
        f"by {', '.join(changes.key)}" if changes.key else "by whole rows, as it has no tested key"
    )
    print_line(f"{mart.name}{' (new)' * changes.is_new}: {counts}, {key}")
    lines = [("cause", cause) for cause in _describe_causes(mart)]
    lines.append(("rows", _format_change(changes.row_count)))
    lines += [("sum", f"{name}: {_format_change(sums)}") for name, sums in changes.sums.items()]
    lines += [("column", text) for text in _describe_columns(changes)]
    lines += [_describe_example(example, changes.key) for example in changes.examples]
    if not mart.would_publish:
        lines.append(("blocked", "a failing test would keep this from being published"))
    for label, text in lines:
        print_line(f"  {label:<8} {text}")


def _describe_causes(mart: MartDiff) -> list[str]:
    loads = [f"load {x.load_id} ({shorten_path(x.origin)}, {x.status})" for x in mart.loads]
    causes = [format_list(loads, MAX_LISTED_ITEMS)] if loads else []
    if mart.edited_models:
        causes.append(f"the code of {format_list(mart.edited_models, MAX_LISTED_ITEMS)}")
    if mart.is_always_rebuilt:
        causes.append("it is rebuilt on every run")
    return causes or ["a change of settings, or a build by plain dbt"]


def _describe_columns(changes: TableDiff) -> list[str]:
    return [
        *(f"{name} is added" for name in changes.columns_added),
        *(f"{name} is removed" for name in changes.columns_removed),
        *(f"{name}: {t.before} -> {t.after}" for name, t in changes.columns_retyped.items()),
        *(
            f"{name} differs in {format_count(n, 'row')}"
            for name, n in changes.columns_changed.items()
        ),
    ]


def _format_number(number: Any) -> str:
    if number is None:
        return "NULL"
    if isinstance(number, Decimal):
        return format_decimal(number)
    return f"{number:,.12g}" if isinstance(number, float) else f"{number:,}"


def _format_change(change: Change[Any]) -> str:
    before, after = _format_number(change.before), _format_number(change.after)
    return f"{before}, unchanged" if before == after else f"{before} -> {after}"


def _describe_example(example: Change[Row | None], key: list[str]) -> tuple[str, str]:
    before, after = example.before, example.after
    if before is None or after is None:
        return "added" if before is None else "removed", format_row(before or after or {})
    differences = (
        f"{name}: {format_value(before[name])} -> {format_value(value)}"
        for name, value in after.items()
        if value != before[name]
    )
    return "changed", f"{format_row({name: after[name] for name in key})} {', '.join(differences)}"
