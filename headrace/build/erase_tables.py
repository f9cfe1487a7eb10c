"""Finds an erased subject in the tables that no build makes again, such as dbt snapshots."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from headrace.build.erase_details import DetailSearch
from headrace.dbt.graph import Graph, ModelNode
from loaders.state.erase import SourceEraser
from loaders.state.subject import Occurrence, Subject, render_match
from loaders.warehouses.base import Warehouse
from loaders.warehouses.records import RelationPath


@dataclass
class ColumnRule:
    """Decides in which columns of a derived table or file the value stands for the subject."""

    subject: Subject
    # By source, where the value is still found once the subject's rows are gone.
    remaining: dict[str, list[Occurrence]]
    details: DetailSearch

    def is_shared(self, model: ModelNode | None) -> bool:
        return bool(self._get_shared_columns(model))

    def _get_shared_columns(self, model: ModelNode | None) -> set[str]:
        names = model.source_names if model else self.remaining
        return {each.column for name in names for each in self.remaining[name] if each.is_equal}

    def identifies_subject(self, column: str, model: ModelNode | None) -> bool:
        """Text that no other raw row has can only be the subject's. A number may be a total."""
        shared = self._get_shared_columns(model)
        if column in self.subject.column_names:
            return column not in shared
        return not (shared or self.subject.is_number)

    def is_reported(self, column: str, model: ModelNode | None) -> bool:
        """Return whether a value that stays in the column may be the subject's."""
        names = {*self.subject.column_names, *(model.key if model else ())}
        return not self.subject.is_number or column in names


class TableErasure(NamedTuple):
    path: RelationPath
    condition: str
    row_count: int
    remaining: list[Occurrence]
    # By column, the rows that stay with one of the subject's other details.
    remaining_details: dict[str, int]


def list_unverifiable_models(warehouse: Warehouse, graph: Graph, subject: Subject) -> list[str]:
    """Name the models whose history or earlier files may describe the subject by computed values."""
    delivered_ids = {delivery.model_id for delivery in graph.deliveries.values()}
    downstream = graph.select_downstream_models([source.name for source in subject.sources])
    return [
        model.name
        for id_, model in downstream.items()
        if (id_ in delivered_ids or model.history_key is not None)
        and (columns := warehouse.fetch_column_types(model.path))
        and subject.column_names.isdisjoint(columns)
    ]


def plan_table_erasures(
    warehouse: Warehouse, graph: Graph, rule: ColumnRule, erasers: list[SourceEraser]
) -> Iterator[TableErasure]:
    """Cover tables of history, and those that no model or source declares any longer."""
    models = {model.path: model for model in graph.models.values()}
    downstream = graph.select_downstream_models([eraser.source.name for eraser in erasers])
    declared = {warehouse.get_raw_path(table.name) for table in warehouse.target.raw_tables}
    schemas = {*warehouse.list_schemas(), *(path.schema for path in models)}
    for schema in sorted(schemas - {warehouse.unpublished_schema}):
        for path in sorted(set(warehouse.list_tables(schema)) - declared):
            model = models.get(path)
            if model and model.history_key is None and model.materialization != "seed":
                continue
            # The ledger counts a raw table's rows, and a seed is an input.
            is_editable = model in downstream.values() if model else schema != warehouse.raw_schema
            occurrences = rule.subject.search_table(warehouse, path)
            conditions = [
                render_match(warehouse, [each])
                for each in occurrences
                if is_editable and each.is_equal and rule.identifies_subject(each.column, model)
            ]
            conditions += _render_key_conditions(warehouse, model, erasers) if model else []
            conditions += rule.details.render_conditions(model) if model and is_editable else []
            condition, row_count = " or ".join(conditions) or "false", 0
            if conditions:
                query = (
                    f"select count(*) as n from {warehouse.qualify_path(path)} where {condition}"
                )
                row_count = warehouse.fetch_rows(query)[0]["n"]
                occurrences = rule.subject.search_table(warehouse, path, f"not ({condition})")
            remaining = [each for each in occurrences if rule.is_reported(each.column, model)]
            details = rule.details.count_rows(path, f"not ({condition})") if is_editable else {}
            yield TableErasure(path, condition, row_count, remaining, details)


def _render_key_conditions(
    warehouse: Warehouse, model: ModelNode, erasers: list[SourceEraser]
) -> list[str]:
    """A snapshot of one keyed source also has the subject's versions with another value."""
    return [
        eraser.render_has_erased_key()
        for eraser in erasers
        if model.source_names == [eraser.source.name]
        and eraser.source.key
        and set(eraser.source.key) <= warehouse.fetch_column_types(model.path).keys()
    ]
