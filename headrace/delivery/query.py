"""Runs a user's read-only query, and writes its result."""

from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec
import polars as pl

from headrace.project import Project
from loaders.errors import translate_errors

JSON_ENCODER = msgspec.json.Encoder(decimal_format="number")


@contextmanager
def open_query(project: Project, sql: str) -> Generator[Iterator[pl.DataFrame]]:
    with project.acquire_lock():
        with project.connect_to(project.target, read_only=True):
            pass  # Only a connection that has no ledger to create or migrate is read-only.
        with project.connect_to(project.target, read_only=True) as ledger:
            frames = ledger.warehouse.stream_frames(ledger.warehouse.prepare_query(sql))
            with closing(frames), translate_errors("The query's result"):
                yield frames


def write_json(frames: Iterator[pl.DataFrame], path: Path) -> None:
    """Write an array with an object on each line. Decimals keep all of their digits."""
    separator = "\n"
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write("[")
        for frame in frames:
            if frame.height:
                file.write(separator + _encode_objects(frame).str.join(",\n").item())
                separator = ",\n"
        file.write("\n]\n")


def _encode_objects(frame: pl.DataFrame) -> pl.Series:
    parts = []
    for index, column in enumerate(frame):
        prefix = f"{',' if index else '{'}{JSON_ENCODER.encode(column.name).decode()}:"
        parts += [pl.lit(prefix), _encode_values(column.alias(str(index))).fill_null("null")]
    return pl.select(pl.concat_str(*parts, pl.lit("}"))).to_series()


def _encode_values(values: pl.Series) -> pl.Series:
    """Decimals and timestamps are slow to convert to Python objects, so Polars formats them."""
    if values.dtype.is_decimal() or values.dtype.is_integer():
        return values.cast(pl.String)
    if values.dtype == pl.Datetime:
        text = values.dt.to_string('"%Y-%m-%dT%H:%M:%S%.6fZ"')
        return text.str.replace(".000000Z", "Z", literal=True)
    lines = JSON_ENCODER.encode_lines(values.to_list()).decode().removesuffix("\n")
    return pl.Series([lines]).str.split("\n").explode()
