"""The warehouse as BigQuery datasets.

A commit uploads each table's staged rows to a temporary table in one Parquet load job. One
transaction then moves them to `raw` and writes the ledger, so raw tables hold no uncommitted row.
"""

import json
import re
import tempfile
import uuid
from collections import defaultdict
from collections.abc import Collection, Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, override

from google.api_core import exceptions
from google.cloud import bigquery

from loaders.arrow import convert_to_utc
from loaders.config.targets import Target
from loaders.digest import compute_checksum
from loaders.errors import (
    CommitConflictError,
    HeadraceError,
    UsageError,
    format_error,
    translate_errors,
)
from loaders.retry import call_with_retry
from loaders.warehouses.base import (
    READ_ONLY_MESSAGE,
    Warehouse,
    encode_record,
    format_id_list,
    group_records,
)
from loaders.warehouses.bigquery_client import create_client
from loaders.warehouses.bigquery_frames import stream_result
from loaders.warehouses.records import Record, RelationPath, Row

if TYPE_CHECKING:
    import polars as pl

CONFLICT_MESSAGE = "Another runner changed the ledger"
MAX_JOB_ATTEMPTS = 100
CONTENTION_TIMEOUT_SECONDS = 120
MAX_CONTENTION_DELAY_SECONDS = 10
# A request holds 10 MB. A commit has a few parameters, and escaping can double each.
MAX_PARAMETER_BYTES = 1_000_000
UNORDERED_TYPES = {"json", "record", "geography"}
# What decides whether one table can replace another.
LAYOUT_KEYS = ("type", "timePartitioning", "rangePartitioning", "clustering")
LAYERS = ("raw", "staging", "intermediate", "marts", "snapshots", "unpublished", "dbt_test__audit")
# A layer's name before a table's. The first alternatives skip literals and comments.
LAYER_REFERENCE = re.compile(
    r"""(?is)(['"`])(?:\\.|(?!\1).)*\1|(?:--|\#)[^\n]*|/\*.*?\*/"""
    rf"|(?P<keyword>\b(?:from|join)\s+)(?P<layer>{'|'.join(LAYERS)})\.(?P<table>\w+)"
)


class ConcurrentUpdateError(HeadraceError):
    """BigQuery cancelled a statement or transaction, so it had no effect."""


@contextmanager
def _translate_errors() -> Generator[None]:
    with translate_errors("BigQuery"):
        try:
            yield
        except exceptions.GoogleAPICallError as error:
            # BigQuery has no error code for ERROR() or for a cancelled transaction.
            if "concurrent update" in error.message:
                raise ConcurrentUpdateError(f"BigQuery: {format_error(error.message)}") from None
            if CONFLICT_MESSAGE in error.message:
                raise CommitConflictError(f"{CONFLICT_MESSAGE}. Run the command again.") from None
            cause = error.errors[0]["message"] if error.errors else error
            raise HeadraceError(f"BigQuery: {format_error(cause)}") from None


class BigQueryWarehouse(Warehouse):
    def __init__(self, target: Target, temp_directory: Path) -> None:
        super().__init__(target, temp_directory)
        self.database = target.settings["project"]
        self.raw_schema = f"{target.settings['dataset']}_raw"
        self.unpublished_schema = f"{target.settings['dataset']}_unpublished"
        self._client = create_client(target.settings)
        # Table name to load id to the Parquet files of its staged rows.
        self._staged_files: dict[str, dict[int, list[Path]]] = defaultdict(dict)
        self._uploads: dict[tuple[Path, ...], bigquery.Table] = {}

    def _run_query(self, sql: str, **parameters: str) -> bigquery.table.RowIterator:
        config = bigquery.QueryJobConfig(
            query_parameters=[
                bigquery.ScalarQueryParameter(name, "STRING", value)
                for name, value in parameters.items()
            ]
        )
        return call_with_retry(
            _translate_errors()(lambda: self._client.query_and_wait(sql, job_config=config)),
            ConcurrentUpdateError,
            CONTENTION_TIMEOUT_SECONDS,
            MAX_CONTENTION_DELAY_SECONDS,
        )

    @_translate_errors()
    def _find_table(self, path: RelationPath) -> bigquery.Table | None:
        try:
            return self._client.get_table(".".join(path))
        except exceptions.NotFound:
            return None

    @override
    @_translate_errors()
    def list_tables(self, schema: str) -> list[RelationPath]:
        try:
            tables = list(self._client.list_tables(f"{self.database}.{schema}"))
        except exceptions.NotFound:
            return []
        names = (table.table_id for table in tables if table.table_type == "TABLE")
        return [RelationPath(self.database, schema, name) for name in names]

    @override
    def list_schemas(self) -> list[str]:
        return [f"{self.target.settings['dataset']}_{layer}" for layer in LAYERS]

    @override
    def fetch_raw_table_sizes(self, tables: Sequence[str]) -> list[int]:
        found = (self._find_table(self.get_raw_path(table)) for table in tables)
        return [table.num_bytes or 0 if table else 0 for table in found]

    @override
    @_translate_errors()
    def prepare_query(self, sql: str) -> str:
        def qualify_layer(match: re.Match[str]) -> str:
            if not match["layer"]:
                return match[0]
            dataset = f"{self.target.settings['dataset']}_{match['layer'].lower()}"
            path = RelationPath(self.database, dataset, match["table"])
            return match["keyword"] + self.qualify_path(path)

        sql = LAYER_REFERENCE.sub(qualify_layer, sql)
        job = self._client.query(sql, job_config=bigquery.QueryJobConfig(dry_run=True))
        if job.statement_type != "SELECT":
            raise UsageError(READ_ONLY_MESSAGE)
        return sql

    @override
    @_translate_errors()
    def delete_table(self, path: RelationPath) -> None:
        self._client.delete_table(".".join(path), not_found_ok=True)

    @override
    def copy_tables(self, pairs: Collection[tuple[RelationPath, RelationPath]]) -> None:
        """A copy scans nothing. A clone would not do: BigQuery allows a chain of only three."""
        statements = []
        for origin, destination in pairs:
            if (table := self._find_table(origin)) and table.table_type == "TABLE":
                existing = self._find_table(destination)
                if not existing:
                    self.create_schema(destination.schema, destination.database)
                elif _get_layout(existing) != _get_layout(table):
                    self.delete_table(destination)
                names = self.qualify_path(destination), self.qualify_path(origin)
                statements.append("create or replace table {} copy {};\n".format(*names))
        if statements:
            self.execute_script("".join(statements))

    @override
    def fetch_column_types(self, path: RelationPath) -> dict[str, str]:
        table = self._find_table(path)
        return {
            field.name: field.field_type.lower() + ("[]" if field.mode == "REPEATED" else "")
            for field in (table.schema if table else [])
        }

    @override
    @_translate_errors()
    def replace_table(self, path: RelationPath, frames: Iterator[pl.DataFrame]) -> None:
        upload = self._upload_files(path.name, list(map(self._write_parquet, frames)))
        upload_path = self.get_raw_path(upload.table_id)
        self.create_schema(path.schema, path.database)
        # A copy would inherit the upload's expiry.
        self._run_query(
            f"create or replace table {self.qualify_path(path)} as "
            f"select * from {self.qualify_path(upload_path)}"
        )
        self.delete_table(upload_path)

    @override
    @_translate_errors()
    def execute_script(self, sql: str) -> None:
        self._run_query(sql)

    @override
    @_translate_errors()
    def fetch_rows(self, sql: str) -> list[Row]:
        return list(map(_convert_row, self._run_query(sql)))

    @override
    @_translate_errors()
    def fetch_matching_rows(
        self, sql: str, column: str, values: Collection[str], clauses: str = ""
    ) -> list[Row]:
        with self._send_texts("requested", list(values)) as (items, parameters):
            query = f"select * from ({sql}) where {column} in (select item from {items}) {clauses}"
            return list(map(_convert_row, self._run_query(query, **parameters)))

    @contextmanager
    def _send_texts(self, name: str, texts: list[str]) -> Generator[tuple[str, dict[str, str]]]:
        """Yield a FROM item with the column `item`, and its parameters. Many texts are uploaded."""
        if len(text := json.dumps(texts)) <= MAX_PARAMETER_BYTES:
            yield f"unnest(json_value_array(@{name})) as item", {name: text}
            return
        import polars as pl

        path = self._write_parquet(pl.DataFrame({"item": texts}))
        upload = self._upload_file(f"{name}_{uuid.uuid4().hex}", path)
        try:
            yield self.qualify_raw_table(upload.table_id), {}
        finally:
            path.unlink()
            self._delete_upload(upload)

    def _delete_upload(self, upload: bigquery.Table) -> None:
        with suppress(exceptions.GoogleAPICallError):  # The table also expires by itself.
            self._client.delete_table(upload, not_found_ok=True)

    @override
    @_translate_errors()
    def fetch_table(self, table: str) -> list[Row]:
        """Listing rows takes no job."""
        rows = self._client.list_rows(f"{self.database}.{self.raw_schema}.{table}")
        return list(map(_convert_row, rows))

    @override
    def fetch_row_lists(self, queries: Sequence[str]) -> list[list[Row]]:
        arrays = (f"(select array_agg(item) from ({query}) as item)" for query in queries)
        (row,) = self.fetch_rows(f"select {', '.join(arrays)}")
        return [list(map(_convert_row, rows or [])) for rows in row.values()]

    @override
    def stream_frames(self, sql: str) -> Generator[pl.DataFrame]:
        with _translate_errors():
            yield from map(convert_to_utc, stream_result(self._client, self._run_query(sql)))

    @override
    def stage_rows(self, table: str, load_id: int, frame: pl.DataFrame) -> None:
        self._staged_files[table].setdefault(load_id, []).append(self._write_parquet(frame))

    def _write_parquet(self, frame: pl.DataFrame) -> Path:
        import polars.selectors as cs

        with tempfile.NamedTemporaryFile(dir=self.temp_directory, delete=False) as file:
            frame.with_columns(cs.datetime().dt.replace_time_zone("UTC")).write_parquet(file.name)
        return Path(file.name)

    @override
    def unstage_load(self, table: str, load_id: int) -> None:
        for path in self._staged_files[table].pop(load_id, []):
            path.unlink()

    @override
    def unstage_rows(self, table: str, load_id: int, row_numbers: pl.Series) -> None:
        import polars as pl

        is_removed = pl.col("_row_number").is_in(row_numbers.implode())
        for path in self._staged_files[table].pop(load_id):
            self.stage_rows(table, load_id, pl.read_parquet(path, glob=False).filter(~is_removed))
            path.unlink()

    @override
    @_translate_errors()
    def select_load_rows(self, table: str, load_ids: Collection[int], columns: str) -> str:
        staged = self._staged_files[table]
        relations = [
            self.qualify_raw_table(self._upload_files(table, staged[load_id]).table_id)
            for load_id in load_ids
            if load_id in staged
        ]
        if committed_ids := set(load_ids) - staged.keys():
            relations.append(
                f"{self.qualify_raw_table(table)} where _load_id in {format_id_list(committed_ids)}"
            )
        return " union all ".join(f"select {columns} from {relation}" for relation in relations)

    @override
    def fetch_staged_frame(self, sql: str) -> pl.DataFrame:
        import polars as pl

        return pl.concat(self.stream_frames(sql))

    @override
    def rollback(self) -> None:
        self._staged_statements.clear()
        for table, loads in self._staged_files.items():
            for load_id in list(loads):
                self.unstage_load(table, load_id)

    @override
    @_translate_errors()
    def commit(self, records: Sequence[Record], revision: int | None = None) -> None:
        statements = [] if revision is None else [self._render_revision_update(revision)]
        for table, loads in self._staged_files.items():
            if loads:
                upload = self._upload_files(table, [p for paths in loads.values() for p in paths])
                names = ", ".join(self.quote_identifier(field.name) for field in upload.schema)
                statements.append(
                    f"insert into {self.qualify_raw_table(table)} ({names}) "
                    f"select {names} from {self.qualify_raw_table(upload.table_id)}"
                )
        parameters, uploads, self._uploads = {}, self._uploads, {}
        with ExitStack() as stack:
            stack.callback(self.rollback)
            for record_type, group in group_records(records).items():
                texts = list(map(encode_record, group))
                items, own = stack.enter_context(
                    self._send_texts(f"new_{record_type.table}", texts)
                )
                statements += self._render_upsert(record_type, items)
                parameters |= own
            statements += self._staged_statements
            script = ";\n".join(["begin transaction", *statements, "commit transaction"])
            self._run_query(script, **parameters)
        for upload in uploads.values():
            self._delete_upload(upload)

    def _render_revision_update(self, revision: int) -> str:
        """BigQuery cancels all but one of the transactions that update a table concurrently."""
        value = f"if(revision = {revision}, revision + 1, error('{CONFLICT_MESSAGE}'))"
        return f"update {self.qualify_raw_table('ledger')} set revision = {value} where true"

    def _render_upsert(self, record_type: type[Record], items: str) -> list[str]:
        table, types = self.qualify_raw_table(record_type.table), record_type.get_column_types()
        names = list(map(self.quote_identifier, types))
        values = [f"cast(json_value(item, '$.{name}') as {type_})" for name, type_ in types.items()]
        return [
            f"delete from {table} where {names[0]} in (select {values[0]} from {items})",
            f"insert into {table} ({', '.join(names)}) select {', '.join(values)} from {items}",
        ]

    def _upload_files(self, table: str, paths: list[Path]) -> bigquery.Table:
        import polars as pl

        if tuple(paths) not in self._uploads:
            with tempfile.TemporaryDirectory(dir=self.temp_directory) as directory:
                combined = Path(directory, "rows.parquet")
                pl.scan_parquet(paths, glob=False).sink_parquet(combined)
                self._uploads[tuple(paths)] = self._upload_file(table, combined)
        return self._uploads[tuple(paths)]

    def _upload_file(self, table: str, path: Path) -> bigquery.Table:
        checksum = compute_checksum(path)[:32]
        # A job id cannot be reused, even if its job failed or its table has since been deleted.
        for attempt in range(MAX_JOB_ATTEMPTS):
            with suppress(exceptions.NotFound):
                if upload := self._run_load_job(path, f"_upload_{table}_{checksum}_{attempt}"):
                    # Sent with no ETag, so that a runner with the same rows does not fail this one.
                    change = bigquery.Table(upload.reference)
                    change.expires = datetime.now(UTC) + timedelta(days=1)
                    self._client.update_table(change, ["expires"])
                    return upload
        raise HeadraceError(
            f"BigQuery has already run {MAX_JOB_ATTEMPTS} load jobs for these rows."
        )

    def _run_load_job(self, path: Path, name: str) -> bigquery.Table | None:
        """The same rows give the same job id, so a retry finds its job instead of repeating it."""
        table, job_id = f"{self.database}.{self.raw_schema}.{name}", f"{self.raw_schema}{name}"
        config = bigquery.LoadJobConfig(source_format="PARQUET", write_disposition="WRITE_TRUNCATE")
        try:
            with path.open("rb") as file:
                job = self._client.load_table_from_file(
                    file, table, job_id=job_id, job_config=config
                )
        except exceptions.Conflict:
            try:
                self._client.get_job(job_id).result()
            except exceptions.GoogleAPICallError:
                return None
        else:
            job.result()
        return self._client.get_table(table)

    @override
    @_translate_errors()
    def create_schema(self, schema: str, database: str | None = None) -> None:
        dataset = f"{database or self.database}.{schema}"
        try:
            self._client.get_dataset(dataset)
        except exceptions.NotFound:
            self._client.create_dataset(dataset, exists_ok=True)

    @override
    def close(self) -> None:
        self._client.close()

    @override
    def quote_text(self, text: str) -> str:
        escaped = re.sub(r"['\\\x00-\x1f]", lambda match: f"\\x{ord(match[0]):02x}", text)
        return f"'{escaped}'"

    @override
    def render_row_key(self, expressions: Sequence[str]) -> str:
        fields = ", ".join(f"{value} as c{index}" for index, value in enumerate(expressions))
        return f"to_json_string(struct({fields}))"

    @override
    def render_integer_division(self, dividend: str, divisor: int) -> str:
        return f"div({dividend}, {divisor})"

    @override
    def render_sort_key(self, expression: str, column_type: str) -> str:
        is_unordered = column_type in UNORDERED_TYPES or column_type.endswith("[]")
        return f"to_json_string({expression})" if is_unordered else expression

    @override
    def render_truncated_timestamp(self, timestamp: str, unit: str) -> str:
        return f"timestamp_trunc({timestamp}, {unit})"


def _get_layout(table: bigquery.Table) -> list[object]:
    return list(map(table.to_api_repr().get, LAYOUT_KEYS))


def _convert_row(row: Any) -> Row:
    return {
        name: value.replace(tzinfo=None) if isinstance(value, datetime) else value
        for name, value in row.items()
    }
