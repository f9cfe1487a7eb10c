"""The SQL that the elements share. Each alias starts with `chart_`, so that it hides no column."""

from collections.abc import Iterable, Mapping
from datetime import date
from typing import NamedTuple

from headrace.dbt.graph import ModelNode
from headrace.dbt.report_meta import MeasureConfig
from loaders.config.targets import Dialect
from loaders.warehouses.base import Warehouse


class Scope(NamedTuple):
    """The rows that one element reads."""

    warehouse: Warehouse
    model: ModelNode
    # By name, the tested models that are published with it.
    related_models: Mapping[str, ModelNode]
    where: str | None
    # The day of the latest load, whose rows may still be arriving.
    loaded_on: date | None
    # The last change to the ledger that the published rows include.
    built_revision: int

    def render_from(self, *conditions: str) -> str:
        required = " and ".join(f"({each})" for each in (self.where, *conditions) if each)
        return f"from {self.warehouse.qualify_path(self.model.path)} where {required or 'true'}"

    def render_date_bound(self, function: str, expression: str | None) -> str:
        """Return `min` or `max` of a date in these rows, or of another model's, as MODEL.COLUMN."""
        if not expression:
            return "cast(null as date)"
        name, _, column = expression.partition(".")
        if column and (model := self.related_models.get(name)):
            relation = self.warehouse.qualify_path(model.path)
            return f"(select {function}(cast({column} as date)) from {relation})"
        return f"{function}(cast({expression} as date))"

    def render_period_start(self, day: str, grain: str) -> str:
        """Weeks start on Monday."""
        if self.warehouse.target.dialect is Dialect.BIGQUERY:
            return f"date_trunc({day}, {'isoweek' if grain == 'week' else grain})"
        return f"cast(date_trunc('{grain}', {day}) as date)"


def render_fraction(
    config: MeasureConfig, value: str, condition: str | None = None
) -> tuple[str, str | None]:
    """Return a numerator and any denominator. Kept apart, they can be summed over periods."""

    def render_aggregate(function: str, operand: str) -> str:
        return (
            f"{function}({f'case when {condition} then {operand} end' if condition else operand})"
        )

    if config.aggregate == "avg":
        return render_aggregate("sum", value), render_aggregate("count", value)
    denominator = render_aggregate("sum", config.per) if config.per else None
    return render_aggregate(config.aggregate, value), denominator


def render_measure_columns(fractions: Iterable[tuple[str, str | None]]) -> str:
    """`read_measure` reads these columns."""
    return ", ".join(
        f"{expression} as chart_{part}_{index}"
        for index, fraction in enumerate(fractions)
        for part, expression in zip(("numerator", "denominator"), fraction, strict=True)
        if expression
    )


def render_empty_reason(config: MeasureConfig) -> str:
    reason = config.empty_reason
    return f"max(cast({reason} as string))" if reason else "cast(null as string)"
