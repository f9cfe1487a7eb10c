"""The interface that the loader, the ledger and the deliveries need from a warehouse."""

import json
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Collection, Generator, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from loaders.config.macros import quote_identifier
from loaders.config.targets import Target
from loaders.warehouses.records import Record, RelationPath, Row

if TYPE_CHECKING:
    import polars as pl

READ_ONLY_MESSAGE = "`query` is read-only, and takes one SELECT statement."


class Warehouse(ABC):
    """Rows are staged, and become visible together with their ledger rows in one `commit`.

    Timestamps go in and come out as naive UTC.
    """

    database: str
    raw_schema: str
    # Holds what is built but not published, and the rows that failed a test.
    unpublished_schema: str

    def __init__(self, target: Target, temp_directory: Path) -> None:
        self.target = target
        self.temp_directory = temp_directory
        # Why a raw table, by name, differs from its source's declaration.
        self.table_errors: dict[str, str] = {}
        self._staged_statements: list[str] = []

    @abstractmethod
    def execute_script(self, sql: str) -> None:
        """Run statements that each end in a semicolon. Only DuckDB runs them atomically."""

    @abstractmethod
    def fetch_rows(self, sql: str) -> list[Row]: ...

    @abstractmethod
    def fetch_matching_rows(
        self, sql: str, column: str, values: Collection[str], clauses: str = ""
    ) -> list[Row]:
        """Return the rows in which the text `column` has one of `values`, then apply `clauses`."""

    @abstractmethod
    def fetch_column_types(self, path: RelationPath) -> dict[str, str]:
        """Return each column's type in lower case, or nothing if the relation does not exist."""

    @abstractmethod
    def list_tables(self, schema: str) -> list[RelationPath]:
        """Views are left out. The schema need not exist."""

    @abstractmethod
    def list_schemas(self) -> list[str]:
        """Return those in which this target's dbt may have written. They need not exist."""

    @abstractmethod
    def fetch_raw_table_sizes(self, tables: Sequence[str]) -> list[int]:
        """Return the bytes that each takes, or 0 if it does not exist."""

    @abstractmethod
    def prepare_query(self, sql: str) -> str:
        """Return a user's query in this warehouse's schema names. Refuse any other statement."""

    @abstractmethod
    def delete_table(self, path: RelationPath) -> None:
        """It need not exist."""

    @abstractmethod
    def copy_tables(self, pairs: Collection[tuple[RelationPath, RelationPath]]) -> None:
        """Replace each pair's destination with its origin, if that is a table."""

    @abstractmethod
    def replace_table(self, path: RelationPath, frames: Iterator[pl.DataFrame]) -> None:
        """Write the table atomically, and create its schema if need be."""

    @abstractmethod
    def stream_frames(self, sql: str) -> Generator[pl.DataFrame]:
        """Stream a result. An empty result is one frame with no rows."""

    @abstractmethod
    def stage_rows(self, table: str, load_id: int, frame: pl.DataFrame) -> None: ...

    def stage_statement(self, sql: str) -> None:
        """Run DML in the next commit, after its records are written."""
        self._staged_statements.append(sql)

    @abstractmethod
    def unstage_load(self, table: str, load_id: int) -> None: ...

    @abstractmethod
    def unstage_rows(self, table: str, load_id: int, row_numbers: pl.Series) -> None: ...

    @abstractmethod
    def select_load_rows(self, table: str, load_ids: Collection[int], columns: str) -> str:
        """Return a query of the loads' rows, staged or committed, for `fetch_staged_frame`."""

    @abstractmethod
    def fetch_staged_frame(self, sql: str) -> pl.DataFrame: ...

    @abstractmethod
    def commit(self, records: Sequence[Record], revision: int | None = None) -> None:
        """Write the staged rows and upsert `records`.

        With `revision`, increment the ledger's from that value, or raise CommitConflictError.
        """

    @abstractmethod
    def rollback(self) -> None:
        """Discard all staged rows and statements."""

    @abstractmethod
    def create_schema(self, schema: str, database: str | None = None) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def quote_text(self, text: str) -> str: ...

    @abstractmethod
    def render_row_key(self, expressions: Sequence[str]) -> str:
        """Return an expression that is equal for two rows only if all values are, NULLs too."""

    @abstractmethod
    def render_truncated_timestamp(self, timestamp: str, unit: str) -> str: ...

    @abstractmethod
    def render_integer_division(self, dividend: str, divisor: int) -> str:
        """The quotient is rounded toward zero."""

    def render_sort_key(self, expression: str, column_type: str) -> str:
        """`column_type` is as `fetch_column_types` gives it."""
        return expression

    def render_row_hash(self, expressions: Sequence[str]) -> str | None:
        """Return a hash that is cheaper than a row key, if the dialect has one."""
        return None

    def render_digest(self, row_key: str) -> str:
        """Return a 128-bit digest of `row_key`, in the type that is quickest to sort and join."""
        return f"md5({row_key})"

    def quote_identifier(self, name: str) -> str:
        return quote_identifier(name, self.target.dialect)

    def qualify_path(self, path: RelationPath) -> str:
        return ".".join(map(self.quote_identifier, path))

    def get_raw_path(self, table: str) -> RelationPath:
        return RelationPath(self.database, self.raw_schema, table)

    def qualify_raw_table(self, table: str) -> str:
        return self.qualify_path(self.get_raw_path(table))

    def get_unpublished_path(self, name: str) -> RelationPath:
        return RelationPath(self.database, self.unpublished_schema, name)

    def fetch_table(self, table: str) -> list[Row]:
        """Return every row of a small table of the ledger."""
        return self.fetch_rows(f"select * from {self.qualify_raw_table(table)}")

    def fetch_row_lists(self, queries: Sequence[str]) -> list[list[Row]]:
        """Return the rows of each query, in any order. The results must be small."""
        return list(map(self.fetch_rows, queries))

    def fetch_records[T: Record](self, record_type: type[T], clauses: str) -> list[T]:
        """`clauses` follow the query's FROM clause."""
        rows = self.fetch_rows(
            f"select * from {self.qualify_raw_table(record_type.table)} {clauses}"
        )
        return list(map(record_type.from_row, rows))


def format_id_list(ids: Iterable[int]) -> str:
    """Return the operand of `in`. BigQuery prunes partitions for literals, not for subqueries."""
    return f"({', '.join(map(str, sorted(ids))) or '-1'})"


def group_records(records: Sequence[Record]) -> dict[type[Record], list[Record]]:
    groups = defaultdict(list)
    for record in records:
        groups[type(record)].append(record)
    return groups


def encode_record(record: Record) -> str:
    return json.dumps(record.to_row(), default=str)


def encode_records(records: Sequence[Record]) -> str:
    return f"[{', '.join(map(encode_record, records))}]"
