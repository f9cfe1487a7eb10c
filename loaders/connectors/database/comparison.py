"""Finds the rows in which a table and its copy differ, by comparing hashes.

Both sides XOR the hashes of each bucket of keys. Only the buckets whose checksums differ have their
hashes listed, and only the rows with an unknown hash are then read.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import batched, groupby

import polars as pl

from loaders.connectors.database.catalog import TypeFamily
from loaders.connectors.database.reader import DatabaseReader
from loaders.load.current_rows import CurrentRows

BUCKET_ROWS = 128
MAX_BUCKETS = 1 << 20
# Key ranges give way to key hashes if one range holds this many times its share of the rows.
MAX_SKEW = 64
# These keep a statement below BigQuery's 1 MB, and a server from testing each row against a long list.
MAX_LISTED_VALUES = 32_768
MAX_LISTED_RANGES = 64
HASH_SCHEMA = {"_key_hash": pl.Int64(), "_row_hash": pl.Int64()}
CHECKSUM_SCHEMA = {"bucket": pl.Int64(), "row_count": pl.Int64(), "checksum": pl.Int64()}


def format_values(values: Iterable[object]) -> str:
    return f"({', '.join(map(str, values))})"


def collect_frames(frames: Iterable[pl.DataFrame], schema: dict[str, pl.Int64]) -> pl.DataFrame:
    return pl.concat([pl.DataFrame(schema=schema), *(f.cast(pl.Int64) for f in frames)])


class HashSet:
    """Polars' `is_in` would index all the hashes again for each batch that is tested."""

    def __init__(self, hashes: pl.Series) -> None:
        self._sorted = hashes.rechunk().sort()

    def contains(self, hashes: pl.Series) -> pl.Series:
        if self._sorted.is_empty():
            return hashes.is_null()
        indices = self._sorted.search_sorted(hashes).clip(upper_bound=self._sorted.len() - 1)
        return self._sorted.gather(indices) == hashes


@dataclass
class Difference:
    # The expression whose value is a row's `_locator`.
    locator: str
    # Whether the table still has any row of the copy.
    has_unchanged_rows: bool = False
    # The table's rows that the copy lacks: their hashes, and their `_locator`.
    new_rows: list[pl.DataFrame] = field(default_factory=list)
    # The `_key_hash` of each row of the copy whose key the table lacks.
    missing_key_hashes: list[pl.Series] = field(default_factory=list)


class TableComparer:
    def __init__(
        self, reader: DatabaseReader, current_rows: CurrentRows, hashes: dict[str, str]
    ) -> None:
        self._reader, self._session = reader, reader.session
        self._current_rows, self._hashes = current_rows, hashes
        # The first column of the primary key, if it is an integer. The server has an index on it.
        self._range_column = next(
            (
                name
                for name, column in reader.columns.items()
                if (column.name,) == reader.table.primary_key[:1]
                and name in reader.source.key
                and column.family is TypeFamily.INTEGER
                and reader.session.render_value(column)[1] is not None
                and reader.source.get_column(name).type == "int64"
            ),
            None,
        )
        self._range_width = 0

    @property
    def _server_key(self) -> str:
        return self._session.quote_identifier(self._reader.columns[str(self._range_column)].name)

    def compare_rows(self) -> Difference | None:
        """Return None if the copy has never had rows."""
        quote = self._current_rows.warehouse.quote_identifier
        key = f"coalesce({quote(self._range_column)}, 0)" if self._range_column else "0"
        statistics = self._current_rows.fetch_aggregates(
            f"approx_count_distinct(_key_hash) as row_count, min({key}) as low, max({key}) as high",
            is_exact=False,
        )
        if not (row_count := statistics["row_count"]):
            return None
        difference = Difference(
            self._server_key if self._range_column else self._hashes["_key_hash"]
        )
        if not self._session.has_checksums:
            self._compare_hashes(difference, [""], "true")
            return difference

        bucket_count = min(row_count // BUCKET_ROWS + 1, MAX_BUCKETS)
        if self._range_column:
            span = statistics["high"] - statistics["low"]
            self._range_width = min(span // bucket_count + 1, 2**62)
            local_bucket = self._current_rows.warehouse.render_integer_division(
                key, self._range_width
            )
            server_bucket = (
                f"{self._server_key} {self._session.integer_division} {self._range_width}"
            )
            local = self._fetch_local_checksums(local_bucket)
        if not self._range_column or (
            local["row_count"].gt(MAX_SKEW * row_count // bucket_count).any()
        ):
            self._range_width, mask = 0, (1 << bucket_count.bit_length()) - 1
            local_bucket = f"(_key_hash & {mask})"
            server_bucket = f"({self._hashes['_key_hash']} & {mask})"
            local = self._fetch_local_checksums(local_bucket)

        aggregates = f"{server_bucket}, count(*), bit_xor({self._hashes['_row_hash']})"
        query = self._reader.render_query(aggregates, clauses="group by 1")
        server = collect_frames(
            self._session.stream_frames(query, CHECKSUM_SCHEMA), CHECKSUM_SCHEMA
        )
        changed = pl.concat([local, server]).unique(keep="none")["bucket"].unique().sort()
        difference.has_unchanged_rows = not server["bucket"].is_in(changed.implode()).all()
        for buckets in batched(changed, MAX_LISTED_VALUES, strict=False):
            conditions = (
                self._render_range_conditions(buckets)
                if self._range_width
                else [f"{server_bucket} in {format_values(buckets)}"]
            )
            self._compare_hashes(
                difference, conditions, f"{local_bucket} in {format_values(buckets)}"
            )
        return difference

    def _fetch_local_checksums(self, bucket: str) -> pl.DataFrame:
        frames = self._current_rows.stream_frames(
            f"{bucket} as bucket, count(*) as row_count, bit_xor(_row_hash) as checksum",
            "group by bucket",
        )
        return collect_frames(frames, CHECKSUM_SCHEMA)

    def _render_range_conditions(self, buckets: Sequence[int]) -> Iterator[str]:
        """Division rounds toward zero, so bucket 0 has keys of both signs."""
        ranges, width = [], self._range_width
        for _, run in groupby(enumerate(buckets), lambda item: item[1] - item[0]):
            adjacent = [bucket for _, bucket in run]
            low = adjacent[0] * width - (width - 1) * (adjacent[0] <= 0)
            high = adjacent[-1] * width + (width - 1) * (adjacent[-1] >= 0)
            ranges.append(f"{self._server_key} between {low} and {high}")
        return map(" or ".join, batched(ranges, MAX_LISTED_RANGES, strict=False))

    def _compare_hashes(
        self, difference: Difference, server_conditions: Iterable[str], local_condition: str
    ) -> None:
        schema = HASH_SCHEMA | ({"_locator": pl.Int64()} if self._range_column else {})
        columns = [*self._hashes.values(), difference.locator][: len(schema)]
        queries = (self._reader.render_query(", ".join(columns), c) for c in server_conditions)
        server = collect_frames(
            (frame for query in queries for frame in self._session.stream_frames(query, schema)),
            schema,
        )
        local = collect_frames(
            self._current_rows.stream_frames("_key_hash, _row_hash", f"where {local_condition}"),
            HASH_SCHEMA,
        )
        new_rows = server.filter(~server["_row_hash"].is_in(local["_row_hash"].implode()))
        difference.new_rows.append(
            new_rows.select("_row_hash", _locator=pl.nth(-1 if self._range_column else 0))
        )
        difference.has_unchanged_rows |= new_rows.height < server.height
        key_hashes = local["_key_hash"]
        is_missing = ~key_hashes.is_in(server["_key_hash"].implode())
        difference.missing_key_hashes.append(key_hashes.filter(is_missing))
