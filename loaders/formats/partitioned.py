"""Adds the columns of a file's key=value directories to those of the file."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import override

import polars as pl

from loaders.config.sources import Source, normalize_header
from loaders.formats.base import ColumnUsage, TableReader
from loaders.load.partitions import get_partition_values, match_partitions, parse_partitions
from loaders.parsing.batch import Batch


class PartitionedReader(TableReader):
    """A value in the file itself is preferred to its directory's."""

    def __init__(
        self, create_reader: Callable[[Source], TableReader], label: str, source: Source
    ) -> None:
        self.source, self._keys = source, list(parse_partitions(label))
        self._values = get_partition_values(label, source)
        self._used_keys = match_partitions(label, source).values()
        self._reader = reader = create_reader(
            replace(
                source,
                columns=tuple(
                    replace(c, optional=True) if c.name in self._values else c
                    for c in source.columns
                ),
                one_of=tuple(names for names in source.one_of if not self._values.keys() & names),
            )
        )
        self.format, self.separator, self.encoding = (
            reader.format,
            reader.separator,
            reader.encoding,
        )

    @cached_property
    def column_names(self) -> list[str]:
        names = self._reader.column_names
        spellings = set(map(normalize_header, names))
        return names + [key for key in self._keys if normalize_header(key) not in spellings]

    @override
    def read_batches(self) -> Iterator[Batch]:
        for batch in self._reader.read_batches():
            cells = batch.cells
            constants = {
                name: pl.lit(value, pl.String)
                for name, value in self._values.items()
                if name not in cells.columns or not cells[name].count()
            }
            yield replace(batch, cells=cells.with_columns(**constants))

    @override
    def get_notes(self) -> list[str]:
        return self._reader.get_notes()

    @override
    def get_column_usage(self) -> ColumnUsage:
        found_names, unused = self._reader.get_column_usage()
        unused_keys = [key for key in self._keys if key not in self._used_keys]
        return ColumnUsage({*found_names, *self._values}, unused + unused_keys)

    @override
    def get_stored_kind(self, header: str) -> str | None:
        return None if header in self._keys else self._reader.get_stored_kind(header)

    @override
    def is_optional(self, header: str) -> bool:
        return header in self._keys or self._reader.is_optional(header)
