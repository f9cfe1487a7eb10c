"""Writes a model as CSV or Parquet, in a fixed row order, and publishes the file atomically."""

import os
import shutil
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from headrace.dbt.graph import ModelNode
from headrace.dbt.meta import FileFormat
from loaders.arrow import encode_json
from loaders.connectors.buckets import open_bucket
from loaders.errors import translate_errors
from loaders.permissions import copy_permissions
from loaders.urls import is_bucket
from loaders.warehouses.base import Warehouse

if TYPE_CHECKING:
    import polars as pl

FORMULA_START = r"([\t\r]|\s*[-=+@])"
ROW_GROUP_SIZE = 500_000


def write_model(
    warehouse: Warehouse,
    model: ModelNode,
    path: Path,
    file_format: FileFormat,
    columns: Sequence[str] = (),
    order_by: Sequence[str] = (),
) -> int:
    """Return the row count."""
    relation = warehouse.qualify_path(model.path)
    types = warehouse.fetch_column_types(model.path)
    # A key that is left out of the file must not show through its order.
    tie_breakers = columns or model.key or types
    order = ", ".join(
        f"{warehouse.render_sort_key(warehouse.quote_identifier(name), types.get(name, ''))} nulls last"
        for name in dict.fromkeys([*order_by, *tie_breakers])
    )
    selected = ", ".join(map(warehouse.quote_identifier, columns)) or "*"
    frames = warehouse.stream_frames(f"select {selected} from {relation} order by {order}")
    return (write_csv if file_format is FileFormat.CSV else _write_parquet)(frames, path)


def write_csv(frames: Iterator[pl.DataFrame], path: Path) -> int:
    row_count = 0
    with path.open("wb") as file:
        for index, frame in enumerate(frames):
            row_count += frame.height
            _format_for_spreadsheets(frame).write_csv(
                file, include_header=index == 0, datetime_format="%Y-%m-%d %H:%M:%S%.f"
            )
    return row_count


def format_decimals(decimals: pl.Expr) -> pl.Expr:
    """Return text with no trailing zeros. The scale must be above 0, or 100 would become 1."""
    return decimals.cast(str).str.strip_chars_end("0").str.strip_suffix(".")


def _format_for_spreadsheets(frame: pl.DataFrame) -> pl.DataFrame:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    import polars as pl
    import polars.selectors as cs

    text = cs.string()
    is_formula = text.str.contains(f"^{FORMULA_START}") & ~text.str.contains(
        r"^-[0-9]+(\.[0-9]+)?$"
    )
    fractional = [
        n for n, type_ in frame.schema.items() if isinstance(type_, pl.Decimal) and type_.scale
    ]
    return frame.with_columns(
        pl.when(is_formula).then("'" + text).otherwise(text).name.keep(),
        cs.binary().bin.encode("hex"),
        *(encode_json(pl.col(n)).alias(n) for n, t in frame.schema.items() if t.is_nested()),
        format_decimals(pl.col(fractional)),
    )


def _write_parquet(frames: Iterator[pl.DataFrame], path: Path) -> int:
    from pyarrow import parquet

    groups = _split_row_groups(frames)
    first = next(groups).to_arrow()
    row_count = first.num_rows
    with parquet.ParquetWriter(path, first.schema) as writer:
        writer.write_table(first)
        for group in groups:
            row_count += group.height
            writer.write_table(group.to_arrow())
    return row_count


def _split_row_groups(frames: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Yield contiguous frames of a fixed size, so that the bytes do not depend on the paging."""
    rest = next(frames)
    for frame in chain(frames, [rest.clear()]):
        rest = rest.vstack(frame)
        while rest.height > ROW_GROUP_SIZE:
            yield rest.head(ROW_GROUP_SIZE).rechunk()
            rest = rest.slice(ROW_GROUP_SIZE)
    yield rest.rechunk()


def publish_file(
    path: Path, destination: str, partial_name: str, predecessor: str | None = None
) -> None:
    """An upload is atomic by itself. On disk, the next attempt reuses `partial_name`.

    The file keeps its permissions, or if it is new, takes those of `predecessor`.
    """
    with translate_errors(destination):
        if is_bucket(destination):
            filesystem, name = open_bucket(destination)
            filesystem.put_file(str(path), name)
            return
        final_path = Path(destination).resolve()
        final_path.parent.mkdir(parents=True, exist_ok=True)
        partial_path = final_path.with_name(f".{partial_name}.partial")
        partial_path.unlink(missing_ok=True)
        permission_source = next(filter(Path.is_file, [final_path, Path(predecessor or "")]), None)
        try:
            # Private until its permissions are set, since a reader keeps what it has opened.
            mode = 0o600 if permission_source else 0o666
            with open(partial_path, "xb", opener=partial(os.open, mode=mode)) as file:
                if permission_source:
                    copy_permissions(permission_source, partial_path)
                with path.open("rb") as content:
                    shutil.copyfileobj(content, file)
                file.flush()
                os.fsync(file.fileno())
            partial_path.replace(final_path)
        finally:
            partial_path.unlink(missing_ok=True)
