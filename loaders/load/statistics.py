"""Collects the statistics by which a load is later compared: its columns and its date range."""

from datetime import date

import polars as pl

from loaders.config.sources import TEMPORAL_TYPES, Source
from loaders.state.load import Load

# From the coarsest, with the length of each in microseconds.
TIME_UNITS = {"day": 86_400_000_000, "minute": 60_000_000, "second": 1_000_000, "microsecond": 1}


class LoadStatistics:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._row_count = 0
        self._value_counts = {column.name: 0 for column in source.columns}
        self._date_bounds: dict[str, list[date]] = {}
        # The units of which all of a timestamp column's values so far are multiples.
        self._units = {c.name: list(TIME_UNITS) for c in source.columns if c.type == "timestamp"}

    def add_rows(self, rows: pl.DataFrame) -> None:
        self._row_count += rows.height
        for column in self._source.columns:
            values = rows[column.name]
            self._value_counts[column.name] += (value_count := values.count())
            if value_count and column.type in TEMPORAL_TYPES:
                bounds = pl.Series([values.min(), values.max()]).cast(pl.Date).to_list()
                bounds += self._date_bounds.get(column.name, [])
                self._date_bounds[column.name] = [min(bounds), max(bounds)]
                units = self._units.get(column.name, [])
                while units[1:] and (values.to_physical() % TIME_UNITS[units[0]]).max():
                    units.pop(0)

    def apply_to(self, load: Load) -> None:
        names = [name for name, count in self._value_counts.items() if count]
        entries = (f"{n}:{self._units[n][0]}" if n in self._units else n for n in names)
        load.value_columns = " ".join(entries) or None
        if name := next((name for name in names if name in self._date_bounds), None):
            load.date_column = name
            load.first_date, load.last_date = self._date_bounds[name]
            load.undated_row_count = self._row_count - self._value_counts[name]
