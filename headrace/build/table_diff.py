"""Compares two versions of a table, in the warehouse."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

import jinja2
from msgspec import Struct

from loaders.formatting import format_decimal
from loaders.warehouses.base import Warehouse
from loaders.warehouses.records import RelationPath, Row

EXAMPLE_COUNT = 3
BUCKET_COUNT = 1 << 20
EXACT_NUMBER_TYPE = re.compile(r"u?(tiny|small|big|huge)?int(eger|64)?")
OTHER_NUMBER_TYPE = re.compile(r"(big)?numeric|decimal\(.*\)|double|float(64)?")


class Change[T](Struct):
    before: T
    after: T


class TableDiff(Struct):
    is_new: bool
    # Empty if the table has no tested key. A changed row is then one removed and one added.
    key: list[str]
    row_count: Change[int]
    rows_added: int = 0
    rows_removed: int = 0
    rows_changed: int = 0
    sums: dict[str, Change[Any]] = {}
    columns_added: list[str] = []
    columns_removed: list[str] = []
    columns_retyped: dict[str, Change[str]] = {}
    # For each column, the number of changed rows in which it differs.
    columns_changed: dict[str, int] = {}
    examples: list[Change[Row | None]] = []

    @property
    def has_changes(self) -> bool:
        rows = self.rows_added, self.rows_removed, self.rows_changed
        return any(
            (self.is_new, *rows, self.columns_added, self.columns_removed, self.columns_retyped)
        )


@dataclass
class Version:
    warehouse: Warehouse
    relation: str
    column_types: dict[str, str]

    def fetch_totals(self, key: Sequence[str]) -> tuple[int, dict[str, Any]]:
        """Return the row count, and the sum of each number column that is not in the key."""
        decimal_type, sums = self.warehouse.target.macros.stored_type("numeric"), {}
        for name, type_ in self.column_types.items():
            column = self.warehouse.quote_identifier(name)
            if EXACT_NUMBER_TYPE.fullmatch(type_) and name not in key:
                sums[name] = f"sum(cast({column} as {decimal_type}))"  # It may pass 64 bits.
            elif OTHER_NUMBER_TYPE.fullmatch(type_) and name not in key:
                sums[name] = f"sum({column})"
        selected = [
            f"{sql} as total_{index}" for index, sql in enumerate(["count(*)", *sums.values()])
        ]
        (row,) = self.warehouse.fetch_rows(f"select {', '.join(selected)} from {self.relation}")
        row_count, *totals = row.values()
        return row_count, dict(zip(sums, map(_normalize_decimal, totals), strict=True))

    def select_rows(self, columns: list[str], key: list[str], retyped: Sequence[str]) -> str:
        """A retyped column is compared as text."""
        warehouse, values = self.warehouse, {}
        for name in columns:
            column = warehouse.quote_identifier(name)
            values[name] = f"cast({column} as string)" if name in retyped else column
        # Without the text, DuckDB's key of a short row is an integer, which md5 does not take.
        key_sql, row_sql = (
            warehouse.render_row_key([*map(values.__getitem__, names), "''"])
            for names in (key or columns, columns)
        )
        selected = [
            f"{warehouse.render_digest(key_sql)} as key_digest",
            f"{warehouse.render_digest(row_sql)} as row_digest",
        ]
        if row_hash := warehouse.render_row_hash([row_sql]):
            selected += [f"{row_hash} as row_hash", f"{row_hash} % {BUCKET_COUNT} as bucket"]
        selected += [f"{sql} as c{index}" for index, sql in enumerate(values.values())]
        return f"select {', '.join(selected)} from {self.relation}"


def compare_tables(
    warehouse: Warehouse, old_path: RelationPath, new_path: RelationPath, key: Sequence[str]
) -> TableDiff:
    old, new = (
        Version(warehouse, warehouse.qualify_path(path), warehouse.fetch_column_types(path))
        for path in (old_path, new_path)
    )
    if is_new := not old.column_types:
        old = Version(warehouse, f"(select * from {new.relation} limit 0)", new.column_types)
    columns = [name for name in new.column_types if name in old.column_types]
    # SQL names match in any letter case.
    by_lower_name = {name.lower(): name for name in columns}
    key = [by_lower_name.get(name.strip('"`').lower(), "") for name in key]
    key = key if all(key) else []
    (old_count, old_sums), (new_count, new_sums) = old.fetch_totals(key), new.fetch_totals(key)
    result = TableDiff(
        is_new=is_new,
        key=key,
        row_count=Change(old_count, new_count),
        sums={name: Change(old_sums.get(name), new_sums.get(name)) for name in old_sums | new_sums},
        columns_added=[name for name in new.column_types if name not in columns],
        columns_removed=[name for name in old.column_types if name not in columns],
        columns_retyped={
            name: Change(old.column_types[name], new.column_types[name])
            for name in columns
            if old.column_types[name] != new.column_types[name]
        },
    )
    aliases = {name: f"c{index}" for index, name in enumerate(columns)}
    template = (Path(__file__).parent / "sql/compare_rows.sql").read_text(encoding="utf-8")
    query = jinja2.Template(template).render(
        old_rows=old.select_rows(columns, key, list(result.columns_retyped)),
        new_rows=new.select_rows(columns, key, list(result.columns_retyped)),
        columns=aliases.values(),
        differences=[
            " != ".join(
                warehouse.render_row_key([f"{side}_rows.{alias}"]) for side in ("old", "new")
            )
            for alias in aliases.values()
        ],
        has_row_hash=bool(warehouse.render_row_hash(["1"])),
        example_count=EXAMPLE_COUNT,
    )
    for row in warehouse.fetch_rows(query):
        _add_example(result, row, aliases)
    return result


def _add_example(result: TableDiff, row: Row, aliases: dict[str, str]) -> None:
    kind = row["kind"]
    before, after = (
        {name: _normalize_decimal(row[f"{side}_{alias}"]) for name, alias in aliases.items()}
        for side in ("old", "new")
    )
    result.examples.append(
        Change(None if kind == "added" else before, None if kind == "removed" else after)
    )
    setattr(result, f"rows_{kind}", row["row_count"])
    if kind == "changed":
        counts = {name: row[f"count_{alias}"] for name, alias in aliases.items()}
        result.columns_changed = {name: count for name, count in counts.items() if count}


def _normalize_decimal(value: Any) -> Any:
    """Drop a decimal's trailing zeros, which depend on the target."""
    if not isinstance(value, Decimal):
        return value
    return int(value) if value == int(value) else Decimal(format_decimal(value, ""))
