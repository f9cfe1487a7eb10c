"""Validates that one input gives each key one row."""

import polars as pl

from loaders.errors import InvalidInputError
from loaders.formatting import quote_value


class KeyValidator:
    """The first pass keeps only a hash of each key. If some repeat, a second pass defers those
    rows and compares them in full."""

    def __init__(self, key: tuple[str, ...]) -> None:
        self._key = key
        self._hashes: list[pl.Series] = []
        self._repeated_hashes: pl.Series | None = None
        self._deferred_rows: list[pl.DataFrame] = []
        self.duplicate_row_count = 0

    def start_pass(self) -> None:
        self._hashes, self._deferred_rows = [], []

    def _select_key(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Outer spaces do not distinguish keys, here or in `standing_rows`."""
        return rows.select(self._key).with_columns(pl.col(pl.String).str.strip_chars(" "))

    def defer_repeated_keys(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Return the rows that are not deferred."""
        hashes = self._select_key(rows).hash_rows()
        if self._repeated_hashes is None:
            self._hashes.append(hashes)
            return rows
        is_repeated = hashes.is_in(self._repeated_hashes.implode())
        self._deferred_rows.append(rows.filter(is_repeated))
        return rows.filter(~is_repeated)

    def needs_second_pass(self) -> bool:
        if self._repeated_hashes is not None or not self._hashes:
            return False
        hashes = pl.concat(self._hashes).sort()
        self._hashes = []
        repeated = hashes.slice(1).filter(hashes.slice(1) == hashes.head(-1))
        self._repeated_hashes = repeated.unique() if repeated.len() else None
        return self._repeated_hashes is not None

    def resolve_deferred_rows(self) -> pl.DataFrame | None:
        """Return the deferred rows without exact duplicates, or refuse two rows for one key."""
        if not self._deferred_rows:
            return None
        deferred = pl.concat(self._deferred_rows)
        columns = deferred.drop("_row_number").columns
        rows = deferred.unique(columns, keep="first", maintain_order=True)
        keys = self._select_key(rows).with_columns(rows["_row_number"])
        conflicts = keys.filter(pl.len().over(self._key) > 1).sort(self._key, maintain_order=True)
        if conflicts.height:
            key = ", ".join(f"{name} {quote_value(conflicts[name][0])}" for name in self._key)
            first, second = conflicts["_row_number"].head(2)
            raise InvalidInputError(
                f"data rows {first} and {second} differ, but both have {key}. Keep one."
            )
        self.duplicate_row_count = deferred.height - rows.height
        return rows
