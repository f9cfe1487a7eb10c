"""Finds the subject's other details, such as a name, for tables and files that lack the value."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from headrace.dbt.graph import Graph, ModelNode
from loaders.state.erase import SourceEraser
from loaders.state.load import Load
from loaders.state.subject import TEXT_TYPE, Subject, list_derived_names, render_text
from loaders.warehouses.base import Warehouse
from loaders.warehouses.records import RelationPath

# Applied after the filter, since grouping every cell first would take most of an erasure's time.
ONCE_EACH = "qualify row_number() over (partition by column_index, folded) = 1"


@dataclass
class Details:
    """The folded values that the erased rows have in one column."""

    values: set[str] = field(default_factory=set)
    # Those that tell the subject from everyone else.
    identifying: set[str] = field(default_factory=set)


def render_folded(warehouse: Warehouse, column: str) -> str:
    return f"nullif(lower(replace({render_text(warehouse, column)}, ' ', '')), '')"


def fold_values(text: pl.Expr) -> pl.Expr:
    """As `render_folded`, for a file."""
    return text.str.replace_all(" ", "", literal=True).str.to_lowercase().replace("", None)


@dataclass
class DetailSearch:
    """Reads the erased rows, so it must be used before they are deleted.

    A derived row is the subject's if it has an identifying detail in a column named as in the
    source, and no such column has a value that the subject never had.
    """

    warehouse: Warehouse
    graph: Graph
    subject: Subject
    erasers: list[SourceEraser]

    @cached_property
    def identifying_values(self) -> set[str]:
        return {value for *_, details in self._columns for value in details.identifying}

    def select_columns(self, model: ModelNode | None, names: Collection[str]) -> dict[str, Details]:
        """Return those of `names` that decide whose a row is, or none if that is uncertain."""
        # Another person with the same name may have been in a pruned load, or an unknown source.
        if not (model and self.identifying_values) or self._pruned_sources & {*model.source_names}:
            return {}
        selected = defaultdict(Details)
        for eraser, column, details in self._columns:
            if eraser.source.name in model.source_names:
                for name in list_derived_names(eraser.source, column).intersection(names):
                    selected[name].values |= details.values
                    selected[name].identifying |= details.identifying
        return selected if any(each.identifying for each in selected.values()) else {}

    def render_conditions(self, model: ModelNode) -> list[str]:
        """Return a condition, never NULL, on the subject's rows in the model, if it may have any."""
        warehouse = self.warehouse
        columns = self.select_columns(model, warehouse.fetch_column_types(model.path))
        values = {value for details in columns.values() for value in details.values}
        found = self._find_values(model.path, list(columns), values)
        matches, guards = [], []
        for name, details in columns.items():
            folded = render_folded(warehouse, name)
            for conditions, own in ((matches, details.identifying), (guards, details.values)):
                texts = ", ".join(map(warehouse.quote_text, sorted(own.intersection(found[name]))))
                conditions.append(f"{folded} in ({texts})" if texts else "false")
            guards[-1] = f"({folded} is null or {guards[-1]})"
        if set(matches) <= {"false"}:
            return []
        return [f"coalesce(({' or '.join(matches)}) and {' and '.join(guards)}, false)"]

    def count_rows(self, path: RelationPath, condition: str) -> dict[str, int]:
        """Return, by text column, the rows that meet `condition` and have an identifying detail."""
        names = self._list_text_columns(path)
        found = self._find_values(path, names, self.identifying_values, condition, clauses="")
        return {name: len(cells) for name, cells in found.items()}

    @cached_property
    def _pruned_sources(self) -> set[str]:
        rows = self.warehouse.fetch_rows(
            f"select distinct source from {self.warehouse.qualify_raw_table(Load.table)} "
            "where pruned_at is not null and not is_sample"
        )
        return {row["source"] for row in rows}

    @cached_property
    def _columns(self) -> list[tuple[SourceEraser, str, Details]]:
        columns = [each for e in self.erasers if e.row_counts for each in self._fetch_details(e)]
        unshared = {value for *_, details in columns for value in details.identifying}
        for path, condition in self._list_inputs() if unshared else []:
            found = self._find_values(path, self._list_text_columns(path), unshared, condition)
            unshared = unshared.difference(*found.values())
        for eraser, name, details in columns:
            details.identifying &= unshared
            if details.identifying and not self._is_personal(eraser, name):
                details.identifying.clear()
        return columns

    def _fetch_details(self, eraser: SourceEraser) -> list[tuple[SourceEraser, str, Details]]:
        warehouse, subject = self.warehouse, self.subject
        text_names = self._list_text_columns(eraser.path)
        # A key that is not text cannot show that a row is the subject's, only that it is not.
        names = list(dict.fromkeys([*text_names, subject.column, *eraser.source.key]))
        values = defaultdict(set)
        query = self._render_cells(eraser.path, names, eraser.is_erased)
        for row in warehouse.fetch_rows(
            f"select distinct * from ({query}) where folded is not null"
        ):
            values[names[row["column_index"]]].add(row["folded"])
        # `ColumnRule` decides about the value itself.
        own = {each.text.replace(" ", "").lower() for each in eraser.spellings}
        return [
            (eraser, n, Details(values[n], values[n] - own if n in text_names else set()))
            for n in names
        ]

    def _list_inputs(self) -> Iterator[tuple[RelationPath, str]]:
        """Yield each raw table and seed, with a condition on the rows that stay."""
        warehouse = self.warehouse
        conditions = {eraser.path: f"not {eraser.is_erased}" for eraser in self.erasers}
        for path in warehouse.list_tables(warehouse.raw_schema):
            if "_row_number" in warehouse.fetch_column_types(path):
                yield path, conditions.get(path, "true")
        for model in self.graph.models.values():
            if model.materialization == "seed":
                yield model.path, "true"

    def _is_personal(self, eraser: SourceEraser, name: str) -> bool:
        """A value that only one person has in a column of categories is still a category."""
        warehouse = self.warehouse
        column, subject_column = map(warehouse.quote_identifier, (name, self.subject.column))
        (row,) = warehouse.fetch_rows(
            f"select 2 * count(distinct {column}) > count(distinct {subject_column}) as is_personal "
            f"from {warehouse.qualify_path(eraser.path)} where {column} is not null"
        )
        return row["is_personal"]

    def _list_text_columns(self, path: RelationPath) -> list[str]:
        types = self.warehouse.fetch_column_types(path)
        return [name for name in types if TEXT_TYPE.fullmatch(types[name]) and name[0] != "_"]

    def _render_cells(self, path: RelationPath, names: list[str], condition: str) -> str:
        return " union all ".join(
            f"select {index} as column_index, {render_folded(self.warehouse, name)} as folded "
            f"from {self.warehouse.qualify_path(path)} where {condition}"
            for index, name in enumerate(names)
        )

    def _find_values(
        self,
        path: RelationPath,
        names: list[str],
        values: set[str],
        condition: str = "true",
        clauses: str = ONCE_EACH,
    ) -> dict[str, list[str]]:
        """Return, by column, its cells that are among `values`."""
        found = defaultdict(list)
        if names and values:
            query = self._render_cells(path, names, condition)
            for row in self.warehouse.fetch_matching_rows(query, "folded", values, clauses):
                found[names[row["column_index"]]].append(row["folded"])
        return found
