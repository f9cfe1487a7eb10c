"""Writes to the terminal. Users' text stays text, with its control characters escaped."""

import sys
from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from typing import Any

import typer

from loaders.formatting import encode_json, escape_control_characters


def print_line(text: str = "") -> None:
    print(escape_control_characters(text), flush=True)


def print_error(text: str) -> None:
    print(escape_control_characters(text), file=sys.stderr, flush=True)


def confirm(question: str) -> bool:
    """With no terminal to ask on, the answer is no."""
    is_interactive = sys.stdin.isatty() and sys.stdout.isatty()
    return is_interactive and typer.confirm(escape_control_characters(question), default=True)


def print_json(document: dict[str, Any]) -> None:
    print(encode_json(document, indent=2))


def print_table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Numbers align to the right. Text in the last column is not padded, so it may be long."""
    texts = [list(map(_format_cell, row)) for row in [headings, *rows]]
    indices = range(len(headings))
    widths = [max(len(row[index]) for row in texts) for index in indices]
    is_number = [
        any(type(row[index]) in {int, float, Decimal} for row in rows) for index in indices
    ]
    for row in texts:
        cells = zip(row, widths, is_number, strict=True)
        print_line("  ".join(c.rjust(w) if right else c.ljust(w) for c, w, right in cells).rstrip())


def _format_cell(value: object) -> str:
    if type(value) is int:
        return f"{value:,}"
    if type(value) is float:
        return f"{value:.1f}"
    if type(value) is Decimal and abs(value.adjusted()) < 40:
        return f"{value:f}"
    return escape_control_characters("" if value is None else value)


@contextmanager
def track_progress() -> Generator[Callable[[str, int, int], None]]:
    """Yield a function of (description, done, total) that updates a bar, if on a terminal."""
    if not (sys.stderr.isatty() and sys.stdout.isatty()):
        yield lambda description, done, total: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = BarColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=None)
        yield lambda description, done, total: bar.update(
            task,
            description=escape_control_characters(description),
            completed=done,
            total=total if total > 1 else None,
        )
