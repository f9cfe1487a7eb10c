"""Typed configuration of the report's elements: the cards, charts and tables in a model's `meta`."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from msgspec import Meta

from loaders.config.options import Positive
from loaders.config.validation import Config, parse_config

MAX_SERIES = 8

Grain = Literal["day", "week", "month", "year"]
Format = Literal["money", "percent", "plain"]
Decimals = Annotated[int, Meta(ge=0, le=9)]


class BaseElementConfig(Config, frozen=True, kw_only=True, tag_field="kind"):
    title: str | int = "Untitled"
    note: str | None = None
    position: Positive | None = None
    where: str | None = None
    as_of: str | None = None


class MeasureConfig(BaseElementConfig, frozen=True, kw_only=True):
    aggregate: Literal["sum", "avg", "min", "max", "count"] = "sum"
    per: str | None = None
    format: Format | None = None
    decimals: Decimals | None = None
    unit: str | None = None
    empty_reason: str | None = None
    since: str | None = None

    @property
    def is_additive(self) -> bool:
        return self.aggregate in {"sum", "count"} and not self.per


class CardConfig(MeasureConfig, frozen=True, kw_only=True, tag="card"):
    value: str | None = None
    date: str | None = None
    period: Grain = "month"
    better: Literal["higher", "lower"] | None = None

    def __post_init__(self) -> None:
        if not self.value and self.aggregate != "count":
            raise ValueError("the key value is required, unless aggregate is count")


class ChartConfig(MeasureConfig, frozen=True, kw_only=True, tag="chart"):
    x: str
    y: str | tuple[str, ...] | dict[str, str] | None = None
    type: Literal["bar", "column", "line"] = "bar"
    top: Positive = 20
    picker: str | None = None
    selected: tuple[str, ...] = ()
    grain: Grain | None = None
    days: str | None = None
    missing: Literal["zero", "unknown"] | None = None
    stacked: bool = False

    def __post_init__(self) -> None:
        if not self.y and self.aggregate != "count":
            raise ValueError("the key y is required, unless aggregate is count")
        if len(self.measures) > MAX_SERIES:
            raise ValueError(f"y has {len(self.measures)} series, and the limit is {MAX_SERIES}")
        if self.picker and len(self.measures) > 1:
            raise ValueError("picker needs a single y")
        if self.stacked and self.type != "column":
            raise ValueError("stacked needs type: column")

    @property
    def measures(self) -> dict[str, str]:
        """Each series' name and SQL expression."""
        if isinstance(y := self.y or "1", str):
            return {str(self.title): y}
        return y if isinstance(y, dict) else {format_heading(column): column for column in y}


class ColumnConfig(Config, frozen=True):
    value: str
    title: str | int | None = None
    format: Format | None = None
    decimals: Decimals | None = None


class TableConfig(BaseElementConfig, frozen=True, kw_only=True, tag="table"):
    columns: tuple[ColumnConfig, ...] = ()
    order_by: tuple[str, ...] = ()
    limit: Annotated[int, Meta(ge=1, le=50_000)] = 5000
    partition_by: str | None = None


ElementConfig = CardConfig | ChartConfig | TableConfig


def format_heading(column: str) -> str:
    text = column.replace("_", " ").strip()
    return text[:1].upper() + text[1:]


def parse_elements[T: BaseElementConfig](
    entries: Sequence[Any], config_type: type[T], path: str
) -> tuple[T, ...]:
    elements = []
    for index, entry in enumerate(entries):
        entry_path = f"{path}[{index}]"
        if isinstance(entry, dict) and isinstance(columns := entry.get("columns"), list):
            entry = entry | {"columns": _parse_columns(columns, f"{entry_path}.columns")}
        elements.append(parse_config(entry, config_type, entry_path))
    return tuple(elements)


def _parse_columns(columns: list[Any], path: str) -> list[ColumnConfig]:
    mappings = ({"value": column} if isinstance(column, str) else column for column in columns)
    return [
        parse_config(mapping, ColumnConfig, f"{path}[{index}]")
        for index, mapping in enumerate(mappings)
    ]
