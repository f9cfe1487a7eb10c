"""Narrows the loads that a new one is compared with to those that have one of its row hashes.

Equal rows have equal hashes, so no repeat is missed, and the exact comparison still decides.
"""

import polars as pl
from msgspec.structs import replace

from loaders.config.sources import Source
from loaders.load.comparison import Precisions, RowComparer, get_common_columns
from loaders.load.history import LoadHistory
from loaders.state.load import Load
from loaders.warehouses.base import Warehouse

# Reading every hash into memory costs about as much as this many scans.
SCANS_BEFORE_INDEXING = 8
# An indexed row takes 16 bytes. A larger table is scanned for each input.
MAX_INDEXED_ROWS = 12_000_000


class RowIndex:
    """Lasts for one command. Only DuckDB has row hashes, and it admits no other writer."""

    def __init__(self, warehouse: Warehouse, source: Source) -> None:
        self._warehouse, self._source = warehouse, source
        self._table = warehouse.qualify_raw_table(source.raw_table)
        self._lookup_count = self._last_seen_id = self._last_indexed_id = 0
        # One load for each set of columns that has been seen.
        self._layout_loads: dict[tuple[object, ...], Load] = {}
        self._columns: Precisions = {}
        # Each is sorted by row_hash, and has over twice the rows of the next.
        self._segments: list[pl.DataFrame] = []

    def find_load_ids(self, new: Load, history: LoadHistory) -> set[int] | None:
        """Return the ids of the loads that may share a row with `new`, or None if any may."""
        comparer = RowComparer(self._warehouse, self._source, new)
        if not (row_hash := comparer.render_row_hash(self._update_columns(new, history))):
            return None
        query = f"select _load_id, {row_hash} as row_hash from {self._table} where"
        self._lookup_count += 1
        if self._lookup_count > SCANS_BEFORE_INDEXING and self._has_capacity():
            query += f" _load_id > {self._last_indexed_id}"
            return self._search_segments(new, self._warehouse.fetch_staged_frame(query))
        matches = self._warehouse.fetch_staged_frame(
            f"select distinct _load_id from {self._table} where {comparer.render_date_filter()} "
            f"and {row_hash} in (select row_hash from ({query} _load_id = {new.load_id}))"
        )
        return set(matches.to_series()) - {new.load_id}

    def _has_capacity(self) -> bool:
        if row_count := sum(segment.height for segment in self._segments):
            return row_count <= MAX_INDEXED_ROWS
        (row,) = self._warehouse.fetch_rows(f"select count(*) as row_count from {self._table}")
        return row["row_count"] <= MAX_INDEXED_ROWS

    def _update_columns(self, new: Load, history: LoadHistory) -> Precisions:
        """Return the columns that every comparison uses. If they change, so do all the hashes."""
        for load in [*history.fetch_layout_loads(self._last_seen_id), new]:
            # A copy, since deduplication lowers the row count, which can change the precisions.
            self._layout_loads.setdefault(tuple(get_common_columns([load]).items()), replace(load))
        self._last_seen_id = new.load_id - 1
        columns = get_common_columns(list(self._layout_loads.values()))
        if columns != self._columns:
            self._columns, self._segments, self._last_indexed_id = columns, [], 0
        return columns

    def _search_segments(self, new: Load, rows: pl.DataFrame) -> set[int]:
        """`rows` are not indexed yet. Those of `new` wait, since it may still be refused."""
        is_new = rows["_load_id"] == new.load_id
        segment, self._last_indexed_id = rows.filter(~is_new), new.load_id - 1
        while self._segments and self._segments[-1].height <= 2 * segment.height:
            segment = pl.concat([self._segments.pop(), segment])
        if segment.height:
            self._segments.append(segment.sort("row_hash").rechunk())
        hashes, load_ids = rows["row_hash"].filter(is_new).unique(), set()
        for segment in self._segments:
            starts = segment["row_hash"].search_sorted(hashes, "left")
            ends = segment["row_hash"].search_sorted(hashes, "right")
            if (is_found := starts < ends).any():
                indices = pl.int_ranges(starts.filter(is_found), ends.filter(is_found), eager=True)
                load_ids.update(segment["_load_id"].gather(indices.explode()).unique())
        return load_ids
