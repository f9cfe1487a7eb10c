"""One read-only transaction on a database, and the SQL in which the databases differ."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import polars as pl

from loaders.connectors.database.catalog import CatalogColumn, CatalogTable
from loaders.errors import HeadraceError, SourceUnavailableError, format_error
from loaders.formatting import quote_value, quote_values

CONNECT_TIMEOUT_SECONDS = 10
BATCH_ROWS = 50_000

# A result column's name, to its type. None is a type that only the values show.
type Schema = Mapping[str, pl.DataType | None]


@contextmanager
def translate_database_errors(url: str) -> Generator[None]:
    try:
        yield
    except HeadraceError:
        raise
    except Exception as error:
        cause = format_error(error, url).rstrip(".")
        raise SourceUnavailableError(f"the database failed: {cause}.") from None


class Session(ABC):
    """Every query sees the database as it was at the first."""

    identifier_quote = '"'
    integer_division = "/"
    # Whether a `bit_xor` checksum of each bucket is cheaper than listing each row's hash.
    has_checksums = True

    def __init__(self, url: str) -> None:
        self._url = url

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _stream_frames(self, sql: str, schema: Schema) -> Iterator[pl.DataFrame]: ...

    @abstractmethod
    def _fetch_rows(self, sql: str) -> list[Any]: ...

    @abstractmethod
    def _fetch_tables(self) -> list[CatalogTable]:
        """Return the tables and views, without their columns and keys."""

    @abstractmethod
    def _fetch_definition(self, table: CatalogTable) -> None:
        """Fill in the table's columns and keys."""

    @abstractmethod
    def render_value(self, column: CatalogColumn) -> tuple[str, pl.DataType | None]:
        """Return an expression that loses nothing of the column's values, and its type."""

    @abstractmethod
    def render_hash(self, columns: Sequence[CatalogColumn], seed: int) -> str:
        """Return a signed 64-bit hash of the columns' values. `seed` has up to 60 bits."""

    @abstractmethod
    def list_type_candidates(self, column: CatalogColumn) -> dict[str, str | None]:
        """Map each `data_type` that may suit, best first, to the condition for a value that does not.

        The condition is None where the catalog rules such values out.
        """

    def render_lower_bound(self, column: CatalogColumn, bound: int | str) -> str:
        literal = bound if isinstance(bound, int) else f"'{bound}'"
        return f"{self.quote_identifier(column.name)} >= {literal}"

    def verify_snapshot(self) -> None:  # noqa: B027 (optional)
        """Raise if a table that was read is not as it was at the transaction's start."""

    def stream_frames(self, sql: str, schema: Schema) -> Iterator[pl.DataFrame]:
        """Yield no frame for an empty result."""
        with translate_database_errors(self._url):
            yield from self._stream_frames(sql, schema)

    def fetch_rows(self, sql: str) -> list[Any]:
        with translate_database_errors(self._url):
            return self._fetch_rows(sql)

    def quote_identifier(self, name: str) -> str:
        mark = self.identifier_quote
        return mark + name.replace(mark, mark * 2) + mark

    def qualify_table(self, table: CatalogTable) -> str:
        return ".".join(map(self.quote_identifier, table.name))

    @cached_property
    def tables(self) -> list[CatalogTable]:
        return self._fetch_tables()

    def describe_table(self, label: str, advice: str) -> CatalogTable:
        """Find TABLE or SCHEMA.TABLE, in any letter case unless two differ only in that."""
        for normalize in (str, str.lower):
            for table in self.tables:
                if normalize(label) in {normalize(table.label), normalize(".".join(table.name))}:
                    if not table.columns:
                        self._fetch_definition(table)
                    return table
        labels = [table.label for table in self.tables if table.is_listed]
        raise SourceUnavailableError(
            f"the database has no table {quote_value(label)} that this user can read. "
            f"It has {quote_values(labels) or 'none'}. {advice}"
        )


def build_frame(rows: Sequence[Sequence[Any]], schema: Schema) -> pl.DataFrame:
    return pl.DataFrame(
        [
            pl.Series(name, [row[index] for row in rows], dtype)
            for index, (name, dtype) in enumerate(schema.items())
        ]
    )
