"""The value to erase, and the search for it in a table."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from loaders.config.sources import Source
from loaders.errors import UsageError
from loaders.state.erasures import ESCAPE, TOKEN, Erasure, ErasureFilter, normalize_values
from loaders.warehouses.base import Warehouse
from loaders.warehouses.records import RelationPath

INTEGER = re.compile(r"0|-?[1-9][0-9]*")
# As `fetch_column_types` spells them, in either dialect.
TEXT_TYPE = re.compile(r"varchar|string|json")
EXACT_NUMBER_TYPE = re.compile(r"\w*int|integer|numeric|decimal\([0-9,]+\)")


class Occurrence(NamedTuple):
    column: str
    text: str
    row_count: int
    # Otherwise the text only mentions the value.
    is_equal: bool


@dataclass
class Subject:
    sources: list[Source]
    column: str
    # As it was typed.
    spelling: str
    matches_case: bool

    def __post_init__(self) -> None:
        self.value: str = pl.select(
            normalize_values(pl.lit(self.spelling), self.matches_case)
        ).item()
        if not TOKEN.search(self.value):
            raise UsageError("The VALUE of --where needs a letter or a digit.")
        for source in self.sources:
            self._check_column(source)
        self.is_number = bool(re.fullmatch(r"-?[0-9]+", self.value))
        # This filter is never stored, so it needs no secret key.
        self.filter = ErasureFilter(self.create_erasures(""), "")
        self._fragments = re.findall(r"[a-z0-9]+", self.value.lower())
        # Every mention matches it, so few other texts are hashed one by one.
        self._token_pattern = rf"(?i)\b{pl.escape_regex(TOKEN.findall(self.value)[0])}\b"
        if not self.is_number:  # For a number, the prefilter would pass most texts with an escape.
            self._token_pattern += f"|{ESCAPE.pattern}"
        self.column_names = {n for s in self.sources for n in list_derived_names(s, self.column)}

    def _check_column(self, source: Source) -> None:
        types = {column.name: column.type for column in source.columns}
        if self.column not in types:
            raise UsageError(
                f"{source.name} has no column {self.column}. There are: {', '.join(types)}."
            )
        data_type = types[self.column]
        is_integer = data_type in {"int64", "numeric"} and INTEGER.fullmatch(self.value)
        if data_type != "string" and not is_integer:
            raise UsageError(
                f"{source.name}.{self.column} is {data_type}. --where takes a string column, or an "
                "int64 or numeric one with a whole number in plain digits."
            )

    def create_erasures(self, key: str) -> list[Erasure]:
        return [
            Erasure.create(source.name, self.column, self.value, self.matches_case, key)
            for source in self.sources
        ]

    def match_values(self, values: pl.Expr) -> pl.Expr:
        return normalize_values(values, self.matches_case).eq_missing(self.value)

    def may_occur_in(self, text: str) -> bool:
        return all(map(text.lower().__contains__, self._fragments))

    def render_prefilter(self, text: str) -> str:
        """The SQL of `may_occur_in`: true for every spelling of the value, and for few others."""
        conditions = [f"strpos(lower({text}), '{fragment}') > 0" for fragment in self._fragments]
        return " and ".join(conditions) or f"{text} is not null"

    def search_table(
        self, warehouse: Warehouse, path: RelationPath, condition: str = "true"
    ) -> list[Occurrence]:
        """Search each column that could hold the value."""
        names = [
            name
            for name, data_type in warehouse.fetch_column_types(path).items()
            if TEXT_TYPE.fullmatch(data_type)
            or (self.is_number and EXACT_NUMBER_TYPE.fullmatch(data_type) and name[0] != "_")
        ]
        return self.search_columns(warehouse, path, names, condition)

    def search_columns(
        self, warehouse: Warehouse, path: RelationPath, names: list[str], condition: str = "true"
    ) -> list[Occurrence]:
        queries = (
            f"select {index} as column_index, {text} as cell_text, count(*) as row_count "
            f"from {warehouse.qualify_path(path)} "
            f"where ({condition}) and {self.render_prefilter(text)} group by 2"
            for index, text in enumerate(render_text(warehouse, name) for name in names)
        )
        occurrences = []
        for frame in warehouse.stream_frames(" union all ".join(queries)) if names else []:
            frame = frame.with_columns(is_equal=self.match_values(pl.col("cell_text")))
            has_token = (
                pl.col("cell_text")
                .cast(pl.String)
                .str.normalize("NFC")
                .str.contains(self._token_pattern)
            )
            frame = frame.filter(pl.col("is_equal") | has_token)
            occurrences += [
                Occurrence(names[index], text, row_count, is_equal)
                for index, text, row_count, is_equal in frame.iter_rows()
                if is_equal or self.filter.redact_text(text) != text
            ]
        return occurrences


def list_derived_names(source: Source, column: str) -> set[str]:
    """Return what a model may call the column: `id` or `customer_id`, for the table `customers`."""
    return {column, f"{source.table}_{column}", f"{source.table.removesuffix('s')}_{column}"}


def render_text(warehouse: Warehouse, column: str) -> str:
    return f"cast({warehouse.quote_identifier(column)} as string)"


def render_match(warehouse: Warehouse, occurrences: Iterable[Occurrence]) -> str:
    """Return a condition, never NULL, on the rows that have any of the occurrences."""
    conditions = (
        f"{render_text(warehouse, each.column)} = {warehouse.quote_text(each.text)}"
        for each in occurrences
    )
    return f"coalesce({' or '.join(conditions) or 'false'}, false)"
