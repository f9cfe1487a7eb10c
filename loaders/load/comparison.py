"""Compares a staged load's rows with those of earlier loads, exactly and in the warehouse."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import date
from functools import cache
from pathlib import Path

import jinja2
import polars as pl

from loaders.config.sources import Source
from loaders.load.overlap import EDGE_ROWS, MIN_SHARED_ROWS, RUN_ROWS, Overlap
from loaders.load.statistics import TIME_UNITS
from loaders.state.load import Load
from loaders.warehouses.base import Warehouse

# Column name to the time unit to which a timestamp is truncated, or "" for another type.
type Precisions = dict[str, str]


@cache
def _read_template(name: str) -> jinja2.Template:
    return jinja2.Template((Path(__file__).parent / "sql" / name).read_text(encoding="utf-8"))


def _get_precisions(load: Load) -> Precisions:
    """A few round times may be chance, and not a sign that precision was lost."""
    precisions = load.column_precisions
    if load.loaded_row_count >= MIN_SHARED_ROWS:
        return precisions
    return {name: unit and "microsecond" for name, unit in precisions.items()}


def get_common_columns(loads: Sequence[Load]) -> Precisions:
    """Return the columns that have values in every load, each at its coarsest precision."""
    first, *others = map(_get_precisions, loads)
    units = ["", *TIME_UNITS]
    return {
        name: min([unit, *(other[name] for other in others)], key=units.index)
        for name, unit in first.items()
        if all(name in other for other in others)
    }


class RowComparer:
    def __init__(self, warehouse: Warehouse, source: Source, new: Load) -> None:
        self._warehouse, self._source, self._new = warehouse, source, new
        self._types = {column.name: column.type for column in source.columns}

    def compare_loads(
        self, old_loads: Sequence[Load], column_names: Collection[str] | None = None
    ) -> list[Overlap]:
        """Return an overlap for each load that shares a row, on `column_names` or all columns."""
        groups = defaultdict(list)
        for old in old_loads:
            groups[tuple(_get_precisions(old).items())].append(old)
        overlaps = []
        for loads in groups.values():
            if not (columns := self._select_columns(loads, column_names)):
                continue
            periods = {"row_day": self._new.date_column in columns}
            periods["row_time"] = columns.get(str(self._new.date_column), "") not in {"", "day"}
            result = self._run_query(
                "compare_loads.sql",
                loads,
                columns,
                periods=[name for name, is_used in periods.items() if is_used],
                run_rows=RUN_ROWS,
                edge_rows=EDGE_ROWS,
                new_row_count=self._new.read_row_count,
            )
            rows_by_load = defaultdict(list)
            for row in result.iter_rows(named=True):
                rows_by_load[row["load_id"]].append(row)
            overlaps += [
                Overlap.from_rows(old, self._new, rows_by_load[old.load_id])
                for old in loads
                if old.load_id in rows_by_load
            ]
        return sorted(overlaps, key=lambda overlap: overlap.old.load_id)

    def find_shared_rows(self, old_loads: Sequence[Load]) -> pl.Series:
        """Return the numbers of the new rows that `old_loads` hold between them."""
        columns = self._select_columns(old_loads, None)
        return self._run_query("find_shared_rows.sql", old_loads, columns).to_series()

    def find_aligned_rows(
        self, old: Load, offset: int, column_names: Collection[str] | None = None
    ) -> pl.Series:
        """Return the numbers of the new rows that equal row number + `offset` of `old`."""
        columns = self._select_columns([old], column_names)
        return self._run_query("find_aligned_rows.sql", [old], columns, offset=offset).to_series()

    def _select_columns(self, loads: Sequence[Load], names: Collection[str] | None) -> Precisions:
        common = get_common_columns([self._new, *loads])
        return {name: unit for name, unit in common.items() if names is None or name in names}

    def _run_query(
        self, template: str, old_loads: Sequence[Load], columns: Precisions, **variables: object
    ) -> pl.DataFrame:
        condition = self._render_date_condition(old_loads, columns)
        sql = _read_template(template).render(
            new_rows=self._render_rows([self._new], columns, condition),
            old_rows=self._render_rows(old_loads, columns, condition),
            similar_old_rows=self._render_rows(
                old_loads, columns, f"{condition} and {self._render_prefilter(columns)}"
            ),
            **variables,
        )
        return self._warehouse.fetch_staged_frame(sql)

    def _render_raw_rows(self, loads: Sequence[Load], columns: Precisions) -> str:
        warehouse, load_ids = self._warehouse, [load.load_id for load in loads]
        names = ", ".join(["_load_id", "_row_number", *map(warehouse.quote_identifier, columns)])
        return (
            f"({warehouse.select_load_rows(self._source.raw_table, load_ids, names)}) as raw_rows"
        )

    def _render_rows(self, loads: Sequence[Load], columns: Precisions, condition: str) -> str:
        values = {name: self._render_value(name, unit) for name, unit in columns.items()}
        time = values.get(str(self._new.date_column), "cast(null as date)")
        return (
            "select _load_id as load_id, _row_number as row_position, "
            f"{self._warehouse.render_row_key(list(values.values()) or ['_load_id'])} as row_key, "
            # Rows with no date are one period, which a join on NULL would miss.
            f"coalesce(cast({time} as date), date '0001-01-01') as row_day, {time} as row_time "
            f"from {self._render_raw_rows(loads, columns)} where {condition}"
        )

    def render_row_hash(self, columns: Precisions) -> str | None:
        """Return a hash that equal rows share, and that costs a tenth of a row key."""
        values = [
            f"replace(replace(replace({self._warehouse.quote_identifier(name)}, '0', ''), ' ', ''), '.', '')"
            if self._types[name] == "string"
            else self._render_value(name, unit)
            for name, unit in columns.items()
        ]
        return self._warehouse.render_row_hash(values) if values else None

    def _render_prefilter(self, columns: Precisions) -> str:
        if not (row_hash := self.render_row_hash(columns)):
            return "true"
        return (
            f"{row_hash} in (select {row_hash} from {self._render_raw_rows([self._new], columns)})"
        )

    def _render_value(self, name: str, unit: str) -> str:
        """Drop what a spreadsheet drops on saving: spaces, leading zeros, `.0` and precision."""
        value = self._warehouse.quote_identifier(name)
        if self._types[name] == "string":
            text = f"trim({value}, ' ')"
            stem = f"substr({text}, 1, length({text}) - 2)"
            return f"ltrim(if(ends_with({text}, '.0'), {stem}, {text}), '0')"
        return self._warehouse.render_truncated_timestamp(value, unit) if unit else value

    def _render_date_condition(self, old_loads: Sequence[Load], columns: Precisions) -> str:
        """Limit both sides to the dates that they have in common."""
        new, name = self._new, self._new.date_column
        if name not in columns or not (new.first_date and new.last_date):
            return "true"
        first, last = new.first_date, new.last_date
        if all(old.date_column == name for old in old_loads):
            first = max(first, min(old.first_date or first for old in old_loads))
            last = min(last, max(old.last_date or last for old in old_loads))
        return self._render_date_range(name, first, last, bool(new.undated_row_count))

    def render_date_filter(self) -> str:
        """Return a condition that a shared row meets, also in a load with no dates."""
        new = self._new
        if not (new.date_column and new.first_date and new.last_date):
            return "true"
        return self._render_date_range(new.date_column, new.first_date, new.last_date, True)

    def _render_date_range(self, name: str, first: date, last: date, includes_null: bool) -> str:
        column = self._warehouse.quote_identifier(name)
        condition = f"{column} between date '{first}' and date '{last}'"
        if self._types[name] == "timestamp":
            condition = (
                f"{column} between timestamp '{first}' and timestamp '{last} 23:59:59.999999'"
            )
        return f"({condition} or {column} is null)" if includes_null else condition
