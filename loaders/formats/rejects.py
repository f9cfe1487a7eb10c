"""Recovers the cells of stored rejects, by which `erase` tells whose they are."""

import json

import polars as pl

from loaders.config.sources import Column, Source
from loaders.formats.json_extraction import JsonExtractor
from loaders.parsing.row_parser import create_parser
from loaders.state.erasures import Cells


def read_reject_cells(source: Source, name: str, rejects: pl.DataFrame) -> list[Cells]:
    """Return each reject's cell of the column `name`, or no cell if that is not known."""
    column = source.get_column(name)
    records = rejects.select("_message_id", "original_bytes", text="original_text")
    records = records.with_row_index("line")
    has_cells = pl.col("_message_id").is_null() & pl.col("original_bytes").is_not_null()
    cells = _extract_cells(source, column, records.filter(~has_cells).select("line", "text"))
    for line, data in records.filter(has_cells).select("line", "original_bytes").iter_rows():
        stored = json.loads(data)
        key = name if name in stored else column.renamed_from
        cells[line] = {name: stored[key]} if key in stored else {}
    return [cells[line] for line in range(rejects.height)]


def _extract_cells(source: Source, column: Column, records: pl.DataFrame) -> dict[int, Cells]:
    """For a message, or a row that an earlier release rejected. Only JSON names its own cells."""
    if not records.height:
        return {}
    batch, parser = (
        JsonExtractor(source).build_batch(records, "record"),
        create_parser(column, source),
    )
    if parser.inference:
        parser.inference.is_per_value = True
    texts = batch.cells[column.name]
    values = parser.parse_values(texts).cast(pl.String).fill_null(texts)
    lines = batch.locate_rows(range(len(values)))
    return {row.line: row.cells or {} for row in batch.malformed_rows} | {
        line: {column.name: value} for (line, _), value in zip(lines, values, strict=True)
    }
