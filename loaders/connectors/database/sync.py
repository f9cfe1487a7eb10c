"""Writes what has changed in a table since its copy was made: rows, and tombstones."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from itertools import batched
from typing import Any

import polars as pl

from loaders.connectors.database.catalog import TypeFamily
from loaders.connectors.database.comparison import (
    MAX_LISTED_VALUES,
    HashSet,
    TableComparer,
    collect_frames,
    format_values,
)
from loaders.connectors.database.reader import DatabaseReader
from loaders.digest import compute_digest
from loaders.errors import InvalidInputError
from loaders.formatting import format_count, quote_value
from loaders.load.current_rows import CurrentRows
from loaders.load.protocol import DateOrders, ParseResult, RowSink
from loaders.parsing.batch import DTYPES, Batch
from loaders.parsing.row_parser import RowParser
from loaders.state.erasures import ErasureFilter
from loaders.warehouses.records import get_utc_now

FULL_COMPARISON_INTERVAL = timedelta(days=1)
# For more new rows than this, one pass over the table is quicker than a lookup of each.
MAX_LOOKED_UP_ROWS = 8 * MAX_LISTED_VALUES

type CursorValue = int | date | datetime


@dataclass
class _ChangeSink:
    """Passes rows on, and notes which of the keys that seemed to be deleted they have.

    An erased subject's rows are read by every comparison, and are treated as absent from the table.
    """

    sink: RowSink
    missing_keys: pl.DataFrame
    # True for a row that the cursor does not find.
    is_before_cursor: pl.Expr
    erasure_filter: ErasureFilter

    def __post_init__(self) -> None:
        self._start_pass()

    def _start_pass(self) -> None:
        self.found_keys = [self.missing_keys.clear()]
        self.missed_row_count = 0
        self.erased_key_hashes = pl.Series(dtype=pl.Int64)

    def write_rows(self, rows: pl.DataFrame) -> None:
        if self.erasure_filter:
            is_erased = self.erasure_filter.match_rows(rows)
            self.erased_key_hashes.append(rows["_key_hash"].filter(is_erased))
            rows = rows.filter(~is_erased)
        if self.missing_keys.height:
            self.found_keys.append(rows.select(self.missing_keys.columns))
        self.missed_row_count += rows.filter(self.is_before_cursor).height
        self.sink.write_rows(_add_tombstone_flag(rows, False))

    def write_rejects(self, rejects: pl.DataFrame) -> None:
        self.sink.write_rejects(rejects)

    def reset(self) -> None:
        self.sink.reset()
        self._start_pass()


def _add_tombstone_flag(rows: pl.DataFrame, is_deleted: bool) -> pl.DataFrame:
    return rows.with_columns(_is_deleted=pl.lit(is_deleted))


class TableSync:
    def __init__(self, reader: DatabaseReader, current_rows: CurrentRows) -> None:
        self._reader, self._session, self._source = reader, reader.session, reader.source
        self._current_rows = current_rows
        source = reader.source
        # A row is loaded again if the same values would now be loaded differently.
        types = [(name, source.get_column(name).type) for name in sorted(reader.columns)]
        self._digest = compute_digest(types, source.key, source.options.timezone)
        self._hashes = {
            "_key_hash": self._session.render_hash([reader.columns[n] for n in source.key], 0),
            "_row_hash": self._session.render_hash(
                [reader.columns[name] for name, _ in types], int(self._digest[:15], 16)
            ),
        }
        self._key_types = {name: DTYPES[source.get_column(name).type] for name in source.key}
        # The plan: the condition of each query, and which of their rows to keep, by hash.
        self._conditions = [""]
        self._is_new: Callable[[pl.Series], pl.Series] = pl.Series.is_not_null
        self._is_complete = True

    def write_changes(
        self, sink: RowSink, date_orders: DateOrders, state: dict[str, Any], compare_all_rows: bool
    ) -> ParseResult:
        """`state` is that of the latest sync, and is updated."""
        source, now = self._source, get_utc_now()
        self._check_key_types()
        settings = compute_digest(
            self._digest, source.where, source.cursor, self._current_rows.undo_revision
        )
        has_same_settings = state.get("settings") == settings
        bound = self._fetch_cursor_bound() if source.cursor and has_same_settings else None
        missing_keys = pl.DataFrame(schema=self._key_types)
        is_before_cursor = pl.lit(False)
        if (
            bound is None
            or compare_all_rows
            or abs(now - datetime.fromisoformat(state["compared_at"])) >= FULL_COMPARISON_INTERVAL
        ):
            missing_keys = pl.concat([missing_keys, *self._plan_full_comparison()]).unique()
            if source.cursor:
                state.update(settings=settings, compared_at=now.isoformat())
            if bound is not None:
                is_before_cursor = (pl.col(str(source.cursor)) < bound).fill_null(True)
        else:
            self._plan_cursor_read(bound)
        if self._conditions:
            self._check_unique_key()

        change_sink = _ChangeSink(
            sink, missing_keys, is_before_cursor, self._current_rows.erasure_filter
        )
        # The key is known to be unique, and its outer spaces count.
        parser = RowParser(replace(source, key=()), date_orders)
        result = parser.parse_table(self._read_batches, change_sink)
        erased_hashes = change_sink.erased_key_hashes
        missing_keys = pl.concat([missing_keys, *self._fetch_current_keys(erased_hashes)]).unique()
        deleted_keys = missing_keys.join(pl.concat(change_sink.found_keys), source.key, "anti")
        sink.write_rows(self._build_tombstones(deleted_keys, result.read_row_count + 1))
        result.read_row_count += deleted_keys.height - erased_hashes.len()
        result.deleted_row_count, result.is_partial = deleted_keys.height, not self._is_complete
        if bound is not None and (change_sink.missed_row_count or deleted_keys.height):
            result.notes.append(
                f"The full comparison repaired {format_count(change_sink.missed_row_count, 'row')} "
                f"and {format_count(deleted_keys.height, 'delete')} that the cursor "
                f"{source.cursor} missed."
            )
        return result

    def _read_batches(self) -> Iterator[Batch]:
        frames = (
            frame.filter(self._is_new(frame["_row_hash"]))
            for condition in self._conditions
            for frame in self._reader.stream_rows(condition, self._hashes)
        )
        return self._reader.build_batches(frame for frame in frames if frame.height)

    def _plan_full_comparison(self) -> Iterator[pl.DataFrame]:
        """Choose the rows to read, and yield the keys that the table seems to lack."""
        comparer = TableComparer(self._reader, self._current_rows, self._hashes)
        if not (self._current_rows.may_exist and (difference := comparer.compare_rows())):
            return
        schema = {"_row_hash": pl.Int64(), "_locator": pl.Int64()}
        new_rows = collect_frames(difference.new_rows, schema)
        self._is_complete = not difference.has_unchanged_rows
        if not self._is_complete:
            self._is_new = HashSet(new_rows["_row_hash"]).contains
            if new_rows.height <= MAX_LOOKED_UP_ROWS:
                locators = new_rows["_locator"].unique().sort()
                self._conditions = [
                    f"{difference.locator} in {format_values(chunk)}"
                    for chunk in batched(locators, MAX_LISTED_VALUES, strict=False)
                ]
        key_hashes = pl.concat([pl.Series(dtype=pl.Int64), *difference.missing_key_hashes])
        yield from self._fetch_current_keys(key_hashes.unique())

    def _fetch_current_keys(self, key_hashes: pl.Series) -> Iterator[pl.DataFrame]:
        if key_hashes.is_empty():
            return
        names = ", ".join(map(self._current_rows.warehouse.quote_identifier, self._source.key))
        is_short, missing = key_hashes.len() <= MAX_LISTED_VALUES, HashSet(key_hashes)
        clause = f"where _key_hash in {format_values(key_hashes)}" if is_short else ""
        for frame in self._current_rows.stream_frames(f"{names}, _key_hash", clause):
            keys = frame.filter(missing.contains(frame["_key_hash"]))
            yield keys.select(pl.col(name).cast(dtype) for name, dtype in self._key_types.items())

    def _fetch_cursor_bound(self) -> CursorValue | None:
        source = self._source
        cursor = self._current_rows.warehouse.quote_identifier(str(source.cursor))
        data_type = source.get_column(str(source.cursor)).type
        lookback = source.options.lookback_seconds
        # One row with a date in the future must not hide all later changes.
        now = get_utc_now() if data_type == "timestamp" else get_utc_now().date()
        clause = "" if data_type == "int64" else f"where {cursor} <= {data_type} '{now}'"
        # An integer has no such limit, so a wrong one must stop counting once it is corrected.
        latest = self._current_rows.fetch_aggregates(
            f"max({cursor}) as latest", clause, is_exact=data_type == "int64"
        )["latest"]
        if latest is None or source.cursor not in self._reader.columns:
            return None
        if isinstance(latest, int):
            return max(latest - lookback, -(2**63) + 1)
        start = latest if isinstance(latest, datetime) else datetime.combine(latest, time())
        start -= min(timedelta(seconds=lookback), start - datetime.min)
        return start if isinstance(latest, datetime) else start.date()

    def _plan_cursor_read(self, bound: CursorValue) -> None:
        name, margin = str(self._source.cursor), timedelta(days=bool(self._source.options.timezone))
        data_type = self._source.get_column(name).type
        if isinstance(bound, int):
            server_bound = local_literal = bound
        else:
            # With `timezone`, the table's times are local, and the copy's are UTC.
            server_bound, local_literal = str(bound - margin), f"{data_type} '{bound - 2 * margin}'"
        self._conditions = [
            self._session.render_lower_bound(self._reader.columns[name], server_bound)
        ]
        cursor = self._current_rows.warehouse.quote_identifier(name)
        frames = self._current_rows.stream_frames("_row_hash", f"where {cursor} >= {local_literal}")
        known = HashSet(collect_frames(frames, {"_row_hash": pl.Int64()})["_row_hash"])
        self._is_new, self._is_complete = lambda hashes: ~known.contains(hashes), False

    def _check_key_types(self) -> None:
        """Two keys, such as 7 and 007, must not load as one."""
        for name in self._source.key:
            column, data_type = self._reader.columns[name], self._source.get_column(name).type
            is_integral = column.family is TypeFamily.DECIMAL and data_type == "int64"
            if column.type_name and not (column.fits_type(data_type) or is_integral):
                raise InvalidInputError(
                    f"the key {name} is {column.type_name}, so two of its values could load as one "
                    f"{data_type}. Set its `data_type: string` in {self._source.path}."
                )

    def _check_unique_key(self) -> None:
        table, columns = self._reader.table, [self._reader.columns[n] for n in self._source.key]
        names = {column.name for column in columns}
        if table.primary_key and table.is_key_unique and names.issuperset(table.primary_key):
            return
        values = [self._session.render_value(column)[0] for column in columns]
        query = self._reader.render_query(
            ", ".join(values),
            # The hash keeps apart what a collation takes for equal.
            clauses=f"group by {', '.join(values)}, {self._hashes['_key_hash']} having count(*) > 1 limit 1",
        )
        for row in self._session.fetch_rows(query):
            key = ", ".join(
                f"{n} {quote_value(v)}" for n, v in zip(self._source.key, row, strict=True)
            )
            raise InvalidInputError(
                f"several rows have {key}. Give `key` columns that are unique, in {self._source.path}."
            )

    def _build_tombstones(self, keys: pl.DataFrame, first_row_number: int) -> pl.DataFrame:
        nulls = {c.name: DTYPES[c.type] for c in self._source.columns} | dict.fromkeys(
            self._hashes, pl.Int64()
        )
        rows = pl.concat([pl.DataFrame(schema=nulls), keys], how="diagonal")
        row_numbers = pl.int_range(first_row_number, first_row_number + keys.height, dtype=pl.Int64)
        return _add_tombstone_flag(rows.with_columns(_row_number=row_numbers), True)
