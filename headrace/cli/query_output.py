"""Prints a query's result."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path

import polars as pl

from headrace.cli.console import print_line, print_table
from headrace.delivery.files import write_csv
from headrace.delivery.query import open_query, write_json
from headrace.project import Project
from loaders.formatting import format_count

MAX_TABLE_ROWS = 100


def print_query(project: Project, sql: str, output_format: str) -> None:
    """The warehouse is released before printing, so that a pager does not block other commands."""
    if output_format == "table":
        with open_query(project, sql) as frames:
            rows = _take_rows(frames, MAX_TABLE_ROWS + 1)
            columns = [_convert_column(column) for column in rows.head(MAX_TABLE_ROWS)]
        print_table(rows.columns, list(zip(*columns, strict=True)))
        if rows.height > MAX_TABLE_ROWS:
            print_line(f"The first {MAX_TABLE_ROWS} rows. --format csv gives them all.")
        else:
            print_line(format_count(rows.height, "row"))
        return
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "result")
        with open_query(project, sql) as frames:
            (write_csv if output_format == "csv" else write_json)(frames, path)
        with path.open(encoding="utf-8", newline="") as file:
            shutil.copyfileobj(file, sys.stdout)


def _take_rows(frames: Iterator[pl.DataFrame], row_count: int) -> pl.DataFrame:
    rows = next(frames)
    while rows.height < row_count and (frame := next(frames, None)) is not None:
        rows = rows.vstack(frame)
    return rows.head(row_count)


def _convert_column(column: pl.Series) -> list[object]:
    """`print_table` shows a Decimal in full. A column's decimals share their fewest places."""
    values = column.to_list()
    if column.dtype.is_numeric():
        values = [value if value is None else Decimal(str(value)) for value in values]
    if column.dtype.is_decimal():
        fractions = (f"{value:f}".partition(".")[2].rstrip("0") for value in filter(None, values))
        places = max(map(len, fractions), default=0)
        values = [value if value is None else Decimal(f"{value:.{places}f}") for value in values]
    return ["NULL" if value is None else value for value in values]
