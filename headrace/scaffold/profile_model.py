"""Describes each column of a model, from the warehouse's counts of its values."""

import re

import polars as pl

from headrace.dbt.graph_cache import read_graph
from headrace.dbt.runner import DbtRunner
from headrace.project import Project
from headrace.scaffold.profile import ColumnProfile, Profile, describe_values
from loaders.errors import HeadraceError, InputNotFoundError
from loaders.parsing.batch import DTYPES

MODEL_NAME = re.compile(r"((staging|intermediate|marts)\.)?\w+")


def profile_model(project: Project, name: str) -> Profile:
    """`name` may start with the model's schema."""
    with project.open_ledger(read_only=True) as ledger:
        warehouse, models = ledger.warehouse, read_graph(project, DbtRunner()).models.values()
        model = next((m for m in models if m.name == name.rpartition(".")[2]), None)
        if not model:
            raise InputNotFoundError(f"There is no file or model {name}.")
        if not (column_types := warehouse.fetch_column_types(model.path)):
            raise HeadraceError(f"{model.name} is not built. Use `headrace run` first.")
        table, columns, row_count = warehouse.qualify_path(model.path), [], 0
        for column, data_type in column_types.items():
            value = warehouse.render_sort_key(warehouse.quote_identifier(column), data_type)
            query = f"select {value} as value, count(*) as row_count from {table} group by 1"
            counts = pl.concat(warehouse.stream_frames(query)).rename({"row_count": "rows"})
            row_count = int(counts["rows"].sum())
            type_name, values = _convert_values(counts["value"])
            counts = counts.with_columns(values).drop_nulls()
            columns.append(describe_values(ColumnProfile(column, type_name), counts, row_count))
    return Profile(
        model.name, model.materialization, None, None, None, None, row_count, [], 0, columns, []
    )


def _convert_values(values: pl.Series) -> tuple[str, pl.Series]:
    """Return the nearest type that a source can have. Any other value becomes text."""
    if values.dtype.is_integer():
        return "int64", values
    for name, dtype in DTYPES.items():
        if values.dtype.base_type() == dtype.base_type():
            return name, values
    texts = [None if value is None else str(value) for value in values.to_list()]
    return "string", pl.Series(values.name, texts, pl.String)
