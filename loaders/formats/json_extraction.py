"""Extracts a source's columns from JSON objects, for files and for messages."""

import re
import uuid
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any

import msgspec
import polars as pl

from loaders.arrow import convert_to_frame, register_view
from loaders.config.sources import Column, Source
from loaders.formats.base import mark_decimal_point, replace_empty_with_null
from loaders.formats.column_matching import MAX_COLUMNS, describe_duplicate_column
from loaders.formats.nesting import KeyPath, find_nested_columns
from loaders.parsing.batch import BadRow, Batch, SourceLine

MAX_DEPTH = 200
# An object with more keys than this is a map, whose keys are data and not columns.
MAX_NESTED_KEYS = 200
STRING = r'"(?:[^"\\]|\\.)*"'
FRACTION = r"-?[0-9]+(?:\.[0-9]+(?:[eE][-+]?[0-9]+)?|[eE][-+]?[0-9]+)"
# Starts a number that was quoted. It is random, so that no input has it.
NUMBER_TAG = f"n{uuid.uuid4().hex[:12]}"
# Noncharacters, which Unicode reserves for such internal use.
KEY_SEPARATOR, STRUCTURE_SEPARATOR = "\ufdd0", "\ufdd1"
# A record's keys and, if it has nested objects, their structure without its types.
LAYOUT = f"""
    array_to_string(try(json_keys(json)), chr({ord(KEY_SEPARATOR)})) || case when is_nested
        then chr({ord(STRUCTURE_SEPARATOR)}) || try(json_structure(json)) else '' end as layout"""


class JsonExtractor:
    """Each object may spell its keys its own way."""

    def __init__(self, source: Source) -> None:
        import duckdb  # Profiling a file of another format does not need it.

        self.source = source
        # Each path that was seen, with the first layout that has it.
        self.paths: dict[KeyPath, list[KeyPath]] = {}
        self.used_paths: set[KeyPath] = set()
        self.found_names: set[str] = set()
        self._connection = duckdb.connect()

    def build_batch(self, records: pl.DataFrame, unit: str) -> Batch:
        """`records` has `line` and `text`. Its columns named with a leading _ are passed through."""
        records = self._add_layouts(records)
        indices_by_column: dict[str, dict[str, int]] = {c.name: {} for c in self.source.columns}
        requested: dict[KeyPath, int] = {}
        duplicate_errors = {}
        for layout in records["layout"].drop_nulls().unique(maintain_order=True):
            paths = self._parse_layout(layout)
            matches = find_nested_columns(paths, self.source)
            duplicate_errors[layout] = describe_duplicate_column([*map(".".join, paths)], matches)
            for name, indices in matches.items():
                indices_by_column[name][layout] = requested.setdefault(
                    paths[indices[0]], len(requested)
                )
            self.found_names.update(matches)
        self.used_paths.update(requested)

        records = records.hstack(self._extract_values(records, list(requested)))
        indices = {name: _map_layouts(index, pl.Int32) for name, index in indices_by_column.items()}
        records = records.with_columns(
            *(pl.col("values").list.get(i).alias(f"value {name}") for name, i in indices.items()),
            *(pl.col("kinds").list.get(i).alias(f"kind {name}") for name, i in indices.items()),
        ).drop("values", "kinds")
        records = self._restore_numbers(records, list(requested), indices)
        errors = [pl.col("error"), _map_layouts(duplicate_errors, pl.String)]
        errors += [_describe_nesting(column) for column in self.source.columns if not column.json]
        is_split = pl.coalesce(errors[:2]).is_null()
        records = records.with_columns(error=pl.coalesce(errors), is_split=is_split)

        valid = records.filter(pl.col("error").is_null())
        self.last_kinds = valid.select(pl.col("^kind .*$"))
        source_lines = valid.select("line", "text")
        invalid = records.drop_nulls("error").iter_rows(named=True)
        cells = valid.select(*map(_render_cell, self.source.columns), pl.col("^_.*$"))
        return Batch(
            replace_empty_with_null(cells),
            lambda indices: [SourceLine(*row) for row in source_lines[list(indices)].rows()],
            [BadRow(r["line"], r["text"], r["error"], self._get_scalar_cells(r)) for r in invalid],
            unit,
        )

    def _get_scalar_cells(self, record: dict[str, Any]) -> dict[str, str | None]:
        return {
            column.name: record[f"value {column.name}"]
            for column in self.source.columns
            if record["is_split"] and record[f"kind {column.name}"] not in {"OBJECT", "ARRAY"}
        }

    def _add_layouts(self, records: pl.DataFrame) -> pl.DataFrame:
        text = pl.col("text")
        may_be_deep = text.str.len_bytes() > MAX_DEPTH
        candidates = records.filter(may_be_deep).filter(
            text.str.count_matches(r"[\[{]") > MAX_DEPTH
        )
        deep_lines = [
            line
            for line, text in candidates.select("line", "text").rows()
            if _exceeds_max_depth(text)
        ]
        is_deep = pl.col("line").is_in(deep_lines)
        records = records.with_columns(
            json=pl.when(~is_deep & text.str.contains(r"^\s*\{")).then(text)
        )
        texts = records.select("json", is_nested=text.str.contains(r":\s*\{"))
        layouts = self._run_query(texts, LAYOUT)["layout"]
        if texts["is_nested"].any():
            layouts = layouts.str.replace_all(r'":"[A-Z]+"', '":0')
        return records.with_columns(layouts).with_columns(
            error=pl.when(is_deep)
            .then(pl.lit(f"nested deeper than the limit of {MAX_DEPTH} levels"))
            .when(pl.col("layout").is_null())
            .then(pl.lit("not a whole JSON object")),
            json=pl.when(pl.col("layout").is_not_null()).then("json"),
        )

    def _parse_layout(self, layout: str) -> list[KeyPath]:
        keys, _, structure = layout.partition(STRUCTURE_SEPARATOR)
        paths: list[KeyPath] = [(key,) for key in keys.split(KEY_SEPARATOR) if keys]
        if structure:
            nested = _list_nested_paths(msgspec.json.decode(structure), ())
            paths += [path for path in nested if path[1:]][: max(MAX_COLUMNS - len(paths), 0)]
        for path in paths:
            if len(path) == 1 or len(self.paths) < MAX_COLUMNS:
                self.paths.setdefault(path, paths)
        return paths

    def _extract_values(self, records: pl.DataFrame, paths: Sequence[KeyPath]) -> pl.DataFrame:
        columns = "json_extract_string(json, $1) as values, json_type(json, $1) as kinds"
        return self._run_query(records.select("json"), columns, _build_pointers(paths))

    def _restore_numbers(
        self, records: pl.DataFrame, paths: Sequence[KeyPath], indices: dict[str, pl.Expr]
    ) -> pl.DataFrame:
        """DuckDB parses a fraction as a float. Where that shows, extract it again, as written."""
        masks = {
            column.name: pl.col(f"kind {column.name}").is_in(["DOUBLE", "OBJECT", "ARRAY"])
            for column in self.source.columns
        }
        if not masks:
            return records
        texts = [masks[column.name] for column in self.source.columns if column.type == "string"]
        is_long = pl.any_horizontal(masks.values()) & pl.col("text").str.contains("[0-9.]{16}")
        rows = records.select(pl.any_horizontal(is_long, *texts)).to_series().arg_true()
        if rows.is_empty():
            return records
        inexact = records[rows].with_columns(json=_quote_fractions(pl.col("json")))
        values = self._run_query(
            inexact.select("json"),
            "json_extract_string(json, $1) as values",
            _build_pointers(paths),
        )
        exact = inexact.hstack(values).select(
            pl.col("values").list.get(index).alias(f"value {name}")
            for name, index in indices.items()
        )
        exact = exact.select(
            pl.all().str.strip_prefix(NUMBER_TAG).str.replace_all(f'"{NUMBER_TAG}([^"]*)"', "$1")
        )
        return records.with_columns(records[c.name].clone().scatter(rows, c) for c in exact)

    def _run_query(self, texts: pl.DataFrame, columns: str, *parameters: object) -> pl.DataFrame:
        # DuckDB gives each chunk to one thread, and keeps their order.
        with register_view(self._connection, "records", list(texts.iter_slices(20_000)) or [texts]):
            return convert_to_frame(
                self._connection.sql(f"select {columns} from records", params=parameters)
            )


def _list_nested_paths(structure: dict[str, Any], parent: KeyPath) -> Iterator[KeyPath]:
    for key, value in structure.items():
        yield (*parent, key)
        if isinstance(value, dict) and len(value) <= MAX_NESTED_KEYS:
            yield from _list_nested_paths(value, (*parent, key))


def _build_pointers(paths: Sequence[KeyPath]) -> list[str]:
    escaped = ([key.replace("~", "~0").replace("/", "~1") for key in path] for path in paths)
    return ["/" + "/".join(keys) for keys in escaped] or ["/"]


def _map_layouts(
    mapping: dict[str, str | None] | dict[str, int], dtype: type[pl.DataType]
) -> pl.Expr:
    keys, values = (
        pl.Series(list(mapping), dtype=pl.String),
        pl.Series(list(mapping.values()), dtype=dtype),
    )
    return pl.col("layout").replace_strict(keys, values, default=None, return_dtype=dtype)


def _render_cell(column: Column) -> pl.Expr:
    value, kind = pl.col(f"value {column.name}"), pl.col(f"kind {column.name}")
    if column.type != "string":
        value = pl.when(kind == "DOUBLE").then(mark_decimal_point(value)).otherwise(value)
    return value.alias(column.name)


def _describe_nesting(column: Column) -> pl.Expr:
    name, kind = column.name, pl.col(f"kind {column.name}")
    advice = "give the column `json: true`"
    return (
        pl.when(kind == "OBJECT")
        .then(
            pl.lit(
                f"{name} is a JSON object (name a key in it, as in --set {name}=A.B, or {advice})"
            )
        )
        .when(kind == "ARRAY")
        .then(pl.lit(f"{name} is a JSON array (to keep it as text, {advice})"))
    )


def _exceeds_max_depth(text: str) -> bool:
    brackets = re.finditer(r"[\[{}\]]", re.sub(STRING.replace(')*"', ')*+"?'), "", text))
    return any(d > MAX_DEPTH for d in accumulate(1 if b[0] in "[{" else -1 for b in brackets))


def _quote_fractions(text: pl.Expr) -> pl.Expr:
    """Each match is followed by a pair of marks, which is empty unless it is a number."""
    return (
        text.str.replace_all(rf"({STRING})|({FRACTION})", "$1\0$2\x01")
        .str.replace_all("\0\x01", "", literal=True)
        .str.replace_many({"\0": f'"{NUMBER_TAG}', "\x01": '"'})
    )
