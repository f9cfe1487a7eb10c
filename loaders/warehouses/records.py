"""Typed rows of the ledger's tables. A field's `name=` is its stored column."""

from datetime import UTC, date, datetime
from typing import Any, ClassVar, NamedTuple, Self

import msgspec
from msgspec import inspect

type Row = dict[str, Any]

_COLUMN_TYPES: dict[type[inspect.Type], str] = {
    inspect.StrType: "string",
    inspect.EnumType: "string",
    inspect.IntType: "int64",
    inspect.FloatType: "float64",
    inspect.BoolType: "bool",
    inspect.DateType: "date",
    inspect.DateTimeType: "timestamp",
}


class RelationPath(NamedTuple):
    database: str
    schema: str
    name: str


def get_utc_now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


class Record(msgspec.Struct, kw_only=True, eq=False):
    """A subclass's first field is its table's primary key."""

    table: ClassVar[str]

    @classmethod
    def from_row(cls, row: Row) -> Self:
        return msgspec.convert(row, cls)

    def to_row(self) -> Row:
        return msgspec.to_builtins(self, builtin_types=(date, datetime))

    @classmethod
    def get_column_types(cls) -> dict[str, str]:
        column_types = {}
        for field in msgspec.structs.fields(cls):
            type_info = inspect.type_info(field.type)
            if isinstance(type_info, inspect.UnionType):
                type_info = type_info.types[0]
            column_types[field.encode_name] = _COLUMN_TYPES[type(type_info)]
        return column_types
