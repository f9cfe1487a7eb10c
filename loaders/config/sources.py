"""Source declarations, read from dbt's YAML without starting dbt."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Literal, Self

import yaml

from loaders.config.macros import RawTableMacros
from loaders.config.options import ReaderOptions, override_options
from loaders.config.validation import (
    Config,
    build_key_error,
    find_misspelled_key,
    find_nearest_key,
    get_keys,
    parse_config,
)
from loaders.config.write_mode import WriteMode
from loaders.errors import HeadraceError, UsageError

COLUMN_TYPES = ("string", "int64", "numeric", "float64", "bool", "date", "timestamp")
NUMBER_TYPES = ("int64", "numeric", "float64")
TEMPORAL_TYPES = ("date", "timestamp")
NAME_PATTERN = re.compile(r"[a-z][a-z0-9_]*")
LEDGER_SOURCE = "ledger"
KEYED_MODES = (WriteMode.MERGE, WriteMode.SYNC)
CURSOR_TYPES = (*TEMPORAL_TYPES, "int64")


class TableMeta(Config, frozen=True):
    mode: WriteMode
    key: tuple[str, ...] = ()
    one_of: tuple[tuple[str, ...], ...] = ()
    reader: dict[str, Any] | None = None
    origin_env: str | None = None
    origin: str | None = None
    # MODULE:FUNCTION, a generator of rows.
    connector: str | None = None
    messages: bool = False
    cursor: str | None = None
    where: str | None = None
    retired_columns: tuple[str, ...] = ()


class ColumnMeta(Config, frozen=True):
    aliases: tuple[str | int, ...] = ()
    header: str | int | None = None
    optional: bool = False
    not_null: bool = False
    json: bool = False
    renamed_from: str | None = None
    optional_with: tuple[str, ...] = ()
    date_orders: dict[str, Literal["dmy", "mdy", "ymd"]] | None = None


@lru_cache(maxsize=40_000)
def normalize_header(header: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", header[:1000]).casefold())


@dataclass(frozen=True)
class Column:
    name: str
    type: str = "string"
    aliases: tuple[str, ...] = ()
    header: str | None = None
    optional: bool = False
    not_null: bool = False
    json: bool = False
    renamed_from: str | None = None
    # An input that has one of these columns may lack this one.
    optional_with: tuple[str, ...] = ()
    # Pairs of a normalized header and the date order that it implies.
    date_orders: tuple[tuple[str, str], ...] = ()

    @cached_property
    def accepted_headers(self) -> list[str]:
        """Normalized, in order of preference."""
        names = [self.header or "", self.name, *self.aliases]
        return list(filter(None, map(normalize_header, names)))


@dataclass(frozen=True)
class Source:
    """A table that Headrace loads."""

    pipeline: str = ""
    table: str = ""
    columns: tuple[Column, ...] = ()
    mode: WriteMode = WriteMode.APPEND
    # Empty unless the mode merges.
    key: tuple[str, ...] = ()
    one_of: tuple[tuple[str, ...], ...] = ()
    options: ReaderOptions = field(default_factory=ReaderOptions)
    origin_env: str | None = None
    origin: str | None = None
    accepts_messages: bool = False
    cursor: str | None = None
    # A condition in the SQL of the database that the source is read from.
    where: str | None = None
    retired_columns: tuple[str, ...] = ()
    # Of the YAML file that declares it, relative to the project.
    path: str = field(default="", repr=False)

    @property
    def name(self) -> str:
        return f"{self.pipeline}.{self.table}"

    @property
    def raw_table(self) -> str:
        return f"{self.pipeline}_{self.table}"

    @property
    def is_snapshot(self) -> bool:
        """Whether inputs that are given together succeed or fail together."""
        return self.mode is WriteMode.REPLACE

    def get_column(self, name: str) -> Column:
        return next(column for column in self.columns if column.name == name)

    def apply_overrides(self, overrides: Mapping[str, str]) -> Self:
        """Apply `--set`: each key is a reader option, or else a column whose header is given."""
        option_keys, column_names = get_keys(ReaderOptions), [c.name for c in self.columns]
        headers = {key: value for key, value in overrides.items() if key not in option_keys}
        for key in headers.keys() - column_names:
            raise build_key_error(
                "--set", key, find_nearest_key(key, [*option_keys, *column_names])
            )
        options = {key: value for key, value in overrides.items() if key in option_keys}
        return replace(
            self,
            columns=tuple(replace(c, header=headers.get(c.name, c.header)) for c in self.columns),
            options=override_options(self.options, options, "--set"),
        )


@dataclass(frozen=True)
class RawTable:
    """The arguments of the `raw_table_ddl` macro, for a source or a table of the ledger."""

    name: str
    column_types: dict[str, str]
    meta: Mapping[str, Any]
    # A column's name, to its `renamed_from`.
    previous_names: Mapping[str, str] = field(default_factory=dict)


def read_declarations(
    root: Path, macros: RawTableMacros
) -> tuple[dict[str, Source], list[RawTable]]:
    sources, raw_tables = {}, []
    for path in sorted((root / "models").rglob("*.y*ml")):
        try:
            for pipeline, table in _read_tables(path):
                meta = _get_meta(table)
                if "mode" in meta:
                    source = _parse_source(pipeline, table, macros)
                    sources[source.name] = replace(source, path=path.relative_to(root).as_posix())
                    types = {column.name: column.type for column in source.columns}
                    previous = {c.name: c.renamed_from for c in source.columns if c.renamed_from}
                    raw_tables.append(RawTable(source.raw_table, types, meta, previous))
                elif pipeline == LEDGER_SOURCE:
                    types = {column["name"]: column["data_type"] for column in table["columns"]}
                    raw_tables.append(RawTable(table["name"], types, meta))
                else:
                    _check_unmanaged_table(f"{pipeline}.{table['name']}", meta)
        except (yaml.YAMLError, UsageError, KeyError, TypeError, AttributeError) as error:
            cause = f"the key {error} is missing." if isinstance(error, KeyError) else error
            raise HeadraceError(f"{path.relative_to(root)}: {cause}") from None
    return sources, raw_tables


def _read_tables(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    text = path.read_text(encoding="utf-8-sig")
    if re.search(r"(?m)^sources:", text):
        for group in yaml.load(text, yaml.CSafeLoader)["sources"] or []:
            yield from ((group["name"], table) for table in group.get("tables", []))


def _get_meta(node: dict[str, Any]) -> dict[str, Any]:
    """dbt accepts `meta` both under `config` and beside it."""
    return (node.get("meta") or {}) | ((node.get("config") or {}).get("meta") or {})


def _check_unmanaged_table(name: str, meta: dict[str, Any]) -> None:
    """Reject a misspelled `mode`, which would make this an ordinary dbt source."""
    for key, value in meta.items():
        if value in list(WriteMode) and find_misspelled_key(str(key), ["mode"]):
            raise build_key_error(f"{name}: meta", key, "mode")


def _parse_source(pipeline: str, table: dict[str, Any], macros: RawTableMacros) -> Source:
    name, mapping = f"{pipeline}.{table['name']}", _get_meta(table)
    path = f"{name}: meta"
    meta = parse_config(mapping, TableMeta, path, allow_other_keys=True)
    # An option's one-word name, such as `format`, may be another tool's key.
    for key in mapping.keys() & {key for key in get_keys(ReaderOptions) if "_" in key}:
        raise build_key_error(path, key, f"reader.{key}")
    source = Source(
        pipeline=pipeline,
        table=table["name"],
        # The loader fills in _load_id and the like; they are declared only to be described.
        columns=tuple(
            _parse_column(name, column, meta, macros)
            for column in table["columns"]
            if not column["name"].startswith("_")
        ),
        mode=meta.mode,
        key=meta.key if meta.mode in KEYED_MODES else (),
        one_of=meta.one_of,
        options=override_options(ReaderOptions(), meta.reader or {}, f"{path}.reader"),
        origin_env=meta.origin_env,
        origin=f"python://{meta.connector}" if meta.connector else meta.origin,
        accepts_messages=meta.messages and meta.mode is WriteMode.APPEND,
        cursor=meta.cursor,
        where=meta.where,
        retired_columns=meta.retired_columns,
    )
    _validate_source(source, table.get("identifier", table["name"]))
    return source


def _parse_column(
    source_name: str, column: dict[str, Any], table_meta: TableMeta, macros: RawTableMacros
) -> Column:
    name = column["name"]
    path = f"{source_name}, column {name}"
    meta = parse_config(_get_meta(column), ColumnMeta, f"{path}: meta", allow_other_keys=True)
    if (data_type := macros.declared_type(column.get("data_type"))) not in COLUMN_TYPES:
        raise UsageError(f"{path}: data_type must be one of {', '.join(COLUMN_TYPES)}.")
    return Column(
        name=name,
        type=data_type,
        aliases=tuple(map(str, meta.aliases)),
        header=None if meta.header is None else str(meta.header),
        optional=meta.optional,
        not_null=meta.not_null or name in table_meta.key,
        json=meta.json,
        renamed_from=meta.renamed_from,
        optional_with=meta.optional_with,
        date_orders=tuple((normalize_header(h), o) for h, o in (meta.date_orders or {}).items()),
    )


def _validate_source(source: Source, identifier: str) -> None:
    names = [column.name for column in source.columns]
    if identifier != source.raw_table:
        raise UsageError(f"{source.name}: identifier must be {source.raw_table}.")
    for name in (name for name in [identifier, *names] if not NAME_PATTERN.fullmatch(name)):
        raise UsageError(
            f"{source.name}: the name {name} must be lower-case letters, digits and _."
        )
    if source.mode in KEYED_MODES and not source.key:
        raise UsageError(f"{source.name}: meta lacks the key `key`, the columns to merge on.")
    references = {
        "key": source.key,
        "one_of": set().union(*source.one_of),
        "optional_with": [name for column in source.columns for name in column.optional_with],
        "cursor": [source.cursor] if source.cursor else [],
    }
    for key, referenced in references.items():
        for name in sorted(set(referenced) - set(names)):
            raise UsageError(
                f"{source.name}: meta.{key} names the undeclared column {name}. "
                f"The nearest column is {find_nearest_key(name, names)}."
            )
    if source.cursor and (
        source.mode is not WriteMode.SYNC
        or source.get_column(source.cursor).type not in CURSOR_TYPES
    ):
        raise UsageError(
            f"{source.name}: meta.cursor needs `mode: sync`, and a column of type "
            f"{' or '.join(CURSOR_TYPES)}."
        )
