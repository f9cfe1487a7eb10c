"""The warehouse as one DuckDB file."""

import json
import re
import shutil
from collections import defaultdict
from collections.abc import Collection, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, override

import duckdb

from loaders.arrow import convert_to_frame, register_view
from loaders.config.macros import quote_identifier
from loaders.config.targets import Target
from loaders.errors import HeadraceError, UsageError
from loaders.warehouses.base import (
    READ_ONLY_MESSAGE,
    Warehouse,
    encode_records,
    format_id_list,
    group_records,
)
from loaders.warehouses.duckdb_file import open_database, quote_text, translate_duckdb_errors
from loaders.warehouses.records import Record, RelationPath, Row

if TYPE_CHECKING:
    import polars as pl

# An insert this large writes whole row groups directly to the file, bypassing the log.
INSERT_BYTES = 32 << 20
UNSUPPORTED_TYPE = re.compile(r"\b(INTERVAL|MAP|UNION|VARIANT|BIGNUM|BIT|TIME WITH)\b")

type FrameBuffer = dict[str, list[tuple[int, pl.DataFrame]]]


def _convert_for_polars(relation: duckdb.DuckDBPyRelation) -> duckdb.DuckDBPyRelation:
    """Make text of the types that Polars lacks. A projection also numbers repeated names."""
    if len(set(relation.columns)) < len(relation.columns):
        relation = relation.project("*")
    casts = [
        f"cast({name} as varchar) as {name}"
        for column, data_type in zip(relation.columns, relation.types, strict=True)
        if UNSUPPORTED_TYPE.search(str(data_type)) and (name := quote_identifier(column, "duckdb"))
    ]
    return relation.project(f"* replace ({', '.join(casts)})") if casts else relation


class DuckDBWarehouse(Warehouse):
    raw_schema = "raw"
    unpublished_schema = "unpublished"

    @translate_duckdb_errors()
    def __init__(self, target: Target, temp_directory: Path, read_only: bool) -> None:
        super().__init__(target, temp_directory)
        path = target.duckdb_file
        path.parent.mkdir(parents=True, exist_ok=True)
        self.database = path.stem
        # With the profile's own options, dbt in this process shares the open database.
        self._reader = open_database(path, read_only, target.settings.get("config_options", {}))
        if not read_only:  # No other process has the file open, so a killed query spilled these.
            shutil.rmtree(f"{path}.tmp", ignore_errors=True)
        self._writer = self._reader.cursor()
        self._insert_executor = ThreadPoolExecutor(1)
        self._running_insert: Future[None] | None = None
        self._buffer: FrameBuffer = defaultdict(list)
        self._buffered_bytes = 0
        # The (table, load id) pairs in the writer's transaction, which is open if there are any.
        self._inserted: set[tuple[str, int]] = set()
        self._is_transaction_shared = False

    @translate_duckdb_errors()
    def begin_transaction(self) -> duckdb.DuckDBPyConnection:
        """Return its connection. Until `commit` or `rollback`, scripts and `fetch_rows` use it too."""
        self._writer.begin()
        self._is_transaction_shared = True
        return self._writer

    @override
    @translate_duckdb_errors()
    def execute_script(self, sql: str) -> None:
        if self._is_transaction_shared:
            self._writer.execute(sql)
            return
        with self._reader.cursor() as cursor:  # Closing it rolls back a failed script.
            cursor.execute(f"begin; {sql} commit")

    @override
    def fetch_rows(self, sql: str) -> list[Row]:
        return self._fetch_rows(sql)

    @translate_duckdb_errors()
    def _fetch_rows(self, sql: str, *parameters: str) -> list[Row]:
        connection = self._writer if self._is_transaction_shared else self._reader
        result = connection.execute(sql, parameters)
        names = [column[0] for column in result.description]
        return [dict(zip(names, row, strict=True)) for row in result.fetchall()]

    @override
    def fetch_matching_rows(
        self, sql: str, column: str, values: Collection[str], clauses: str = ""
    ) -> list[Row]:
        requested = "select unnest(from_json(?, '[\"varchar\"]'))"
        query = f"from ({sql}) where {column} in ({requested}) {clauses}"
        return self._fetch_rows(query, json.dumps(list(values)))

    @override
    def fetch_column_types(self, path: RelationPath) -> dict[str, str]:
        rows = self._fetch_rows(
            "select column_name, lower(data_type) as data_type from duckdb_columns() "
            "where database_name = ? and schema_name = ? and table_name = ? order by column_index",
            *path,
        )
        return {row["column_name"]: row["data_type"] for row in rows}

    @override
    def list_tables(self, schema: str) -> list[RelationPath]:
        query = "select table_name from duckdb_tables() where database_name = ? and schema_name = ?"
        rows = self._fetch_rows(query, self.database, schema)
        return [RelationPath(self.database, schema, row["table_name"]) for row in rows]

    @override
    def list_schemas(self) -> list[str]:
        query = "select schema_name from duckdb_schemas() where database_name = ?"
        return [row["schema_name"] for row in self._fetch_rows(query, self.database)]

    @override
    def fetch_raw_table_sizes(self, tables: Sequence[str]) -> list[int]:
        """Small tables share blocks, so a segment is taken to end where the next one starts."""
        segments = " union all ".join(
            f"select {quote_text(path.name)} as name, block_id, block_offset, additional_block_ids "
            f"from pragma_storage_info({quote_text(self.qualify_path(path))})"
            for path in self.list_tables(self.raw_schema)
        )
        rows = self._fetch_rows(
            f"""select name, sum(size_bytes) as size_bytes from (
                select
                    name,
                    lead(block_offset, 1, block_size) over (partition by block_id order by block_offset)
                    - block_offset + len(additional_block_ids) * block_size as size_bytes
                from ({segments}), pragma_database_size()
                where database_name = ? and block_id >= 0
            ) group by name""",
            self.database,
        )
        sizes = {row["name"]: row["size_bytes"] for row in rows}
        return [sizes.get(table, 0) for table in tables]

    @override
    @translate_duckdb_errors()
    def prepare_query(self, sql: str) -> str:
        """A read-only connection protects the tables, but not files from COPY or ATTACH."""
        kinds = [statement.type.name for statement in self._reader.extract_statements(sql)]
        if kinds not in (["SELECT"], ["MULTI"]):  # The latter is a PIVOT.
            raise UsageError(READ_ONLY_MESSAGE)
        return sql

    @override
    def delete_table(self, path: RelationPath) -> None:
        self.execute_script(f"drop table if exists {self.qualify_path(path)};")

    @override
    def copy_tables(self, pairs: Collection[tuple[RelationPath, RelationPath]]) -> None:
        for origin, destination in (pair for pair in pairs if self.fetch_column_types(pair[0])):
            self.create_schema(destination.schema, destination.database)
            names = self.qualify_path(destination), self.qualify_path(origin)
            self.execute_script("create or replace table {} as from {};".format(*names))

    @override
    @translate_duckdb_errors()
    def replace_table(self, path: RelationPath, frames: Iterator[pl.DataFrame]) -> None:
        self.create_schema(path.schema, path.database)
        with self._reader.cursor() as cursor:
            cursor.begin()
            statement = f"create or replace table {self.qualify_path(path)} as from staged"
            for frame in frames:
                with register_view(cursor, "staged", [frame]):
                    cursor.execute(statement)
                statement = f"insert into {self.qualify_path(path)} from staged"
            cursor.commit()

    @override
    def stream_frames(self, sql: str) -> Generator[pl.DataFrame]:
        with translate_duckdb_errors(), self._reader.cursor() as cursor:
            # Without this, DuckDB may return the chunks of a sorted result out of order.
            cursor.execute("set session preserve_insertion_order = true")
            batches = _convert_for_polars(cursor.sql(sql)).to_arrow_reader(500_000)
            yield convert_to_frame(next(batches, None) or batches.schema.empty_table())
            yield from map(convert_to_frame, batches)

    @override
    def stage_rows(self, table: str, load_id: int, frame: pl.DataFrame) -> None:
        self._buffer[table].append((load_id, frame))
        self._buffered_bytes += frame.estimated_size()
        if self._buffered_bytes >= INSERT_BYTES:
            self._start_insert()

    def _start_insert(self) -> None:
        """Insert the buffer in the background, while the caller parses the next batch."""
        self._wait_for_insert()
        buffer, self._buffer, self._buffered_bytes = self._buffer, defaultdict(list), 0
        if any(buffer.values()):
            if not self._inserted:
                self._writer.begin()
            self._inserted |= {(table, load_id) for table in buffer for load_id, _ in buffer[table]}
            self._running_insert = self._insert_executor.submit(self._insert_frames, buffer)

    @translate_duckdb_errors()
    def _wait_for_insert(self) -> None:
        insert, self._running_insert = self._running_insert, None
        if insert:
            insert.result()

    def _flush_buffer(self) -> None:
        self._start_insert()
        self._wait_for_insert()

    def _insert_frames(self, buffer: FrameBuffer) -> None:
        for table, entries in buffer.items():
            if entries:
                with register_view(self._writer, "staged", [frame for _, frame in entries]):
                    self._writer.execute(
                        f"insert into {self.qualify_raw_table(table)} by name from staged"
                    )

    @override
    @translate_duckdb_errors()
    def unstage_load(self, table: str, load_id: int) -> None:
        self._buffer[table] = [entry for entry in self._buffer[table] if entry[0] != load_id]
        if (table, load_id) in self._inserted:
            self._wait_for_insert()
            if self._inserted == {(table, load_id)}:
                self._writer.rollback()
                self._inserted.clear()
            else:
                self._writer.execute(
                    f"delete from {self.qualify_raw_table(table)} where _load_id = {load_id}"
                )

    @override
    @translate_duckdb_errors()
    def unstage_rows(self, table: str, load_id: int, row_numbers: pl.Series) -> None:
        self._flush_buffer()
        with register_view(self._writer, "unstaged", [row_numbers.to_frame("row_number")]):
            self._writer.execute(
                f"delete from {self.qualify_raw_table(table)} "
                f"where _load_id = {load_id} and _row_number in (from unstaged)"
            )

    @override
    def select_load_rows(self, table: str, load_ids: Collection[int], columns: str) -> str:
        # The range lets DuckDB skip row groups, which it does not for a long list.
        return (
            f"select {columns} from {self.qualify_raw_table(table)} where _load_id between "
            f"{min(load_ids)} and {max(load_ids)} and _load_id in {format_id_list(load_ids)}"
        )

    @override
    @translate_duckdb_errors()
    def fetch_staged_frame(self, sql: str) -> pl.DataFrame:
        self._flush_buffer()
        return convert_to_frame(self._writer.sql(sql))

    @override
    @translate_duckdb_errors()
    def commit(self, records: Sequence[Record], revision: int | None = None) -> None:
        self._flush_buffer()
        if not (self._inserted or self._is_transaction_shared):
            self._writer.begin()
        # DuckDB admits one writing process, so the revision cannot have changed.
        if revision is not None:
            ledger = self.qualify_raw_table("ledger")
            self._writer.execute(f"update {ledger} set revision = {revision + 1}")
        for group in group_records(records).values():
            self._upsert_records(group)
        while self._staged_statements:
            self._writer.execute(self._staged_statements.pop(0))
        self._writer.commit()
        self._inserted.clear()
        self._is_transaction_shared = False

    def _upsert_records(self, records: list[Record]) -> None:
        column_types = records[0].get_column_types()
        schema = [{name: self.target.macros.stored_type(t) for name, t in column_types.items()}]
        rows = f"select unnest(from_json_strict(?, '{json.dumps(schema)}'), recursive := true)"
        self._writer.execute(
            f"merge into {self.qualify_raw_table(records[0].table)} using ({rows}) "
            f"using ({next(iter(column_types))}) "
            "when matched then update by name when not matched then insert by name",
            [encode_records(records)],
        )

    @override
    def rollback(self) -> None:
        with suppress(HeadraceError):
            self._wait_for_insert()
        with suppress(duckdb.Error):  # There may be no transaction, or a full disk has ended it.
            self._writer.rollback()
        self._buffer.clear()
        self._staged_statements.clear()
        self._inserted.clear()
        self._is_transaction_shared = False

    @override
    def create_schema(self, schema: str, database: str | None = None) -> None:
        name = ".".join(map(self.quote_identifier, (database or self.database, schema)))
        self.execute_script(f"create schema if not exists {name};")

    @override
    def close(self) -> None:
        self._insert_executor.shutdown()
        self._writer.close()
        self._reader.close()

    @override
    def quote_text(self, text: str) -> str:
        return quote_text(text)

    @override
    def render_row_key(self, expressions: Sequence[str]) -> str:
        return f"create_sort_key({', '.join(f"{e}, 'asc nulls last'" for e in expressions)})"

    @override
    def render_row_hash(self, expressions: Sequence[str]) -> str:
        return f"hash({', '.join(expressions)})"

    @override
    def render_digest(self, row_key: str) -> str:
        return f"md5_number({row_key})"

    @override
    def render_integer_division(self, dividend: str, divisor: int) -> str:
        return f"({dividend} // {divisor})"

    @override
    def render_truncated_timestamp(self, timestamp: str, unit: str) -> str:
        return f"date_trunc('{unit}', {timestamp})"
