"""Passes tables between DuckDB and Polars through Arrow's C interface, with no copy."""

from collections.abc import Generator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import polars as pl
    from duckdb import DuckDBPyConnection

MAX_DECIMAL_DIGITS = 38


class _ArrowStream:
    def __init__(self, frames: list[pl.DataFrame]) -> None:
        import polars as pl

        self.rows = pl.concat([frame.to_struct() for frame in frames], rechunk=False)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.rows.__arrow_c_stream__(requested_schema)


@contextmanager
def register_view(
    connection: DuckDBPyConnection, name: str, frames: list[pl.DataFrame]
) -> Generator[None]:
    """Register a stream, since a frame would make DuckDB import pyarrow and pandas."""
    connection.register(name, stream := _ArrowStream(frames))
    try:
        yield
    finally:
        del stream.rows  # DuckDB keeps a view's object until its transaction ends.


def convert_to_frame(table: Any) -> pl.DataFrame:
    """Convert an Arrow table, batch or DuckDB relation. Zoned timestamps become naive UTC."""
    import polars as pl

    return convert_to_utc(pl.DataFrame(table))


def convert_to_utc(frame: pl.DataFrame) -> pl.DataFrame:
    import polars.selectors as cs

    return frame.with_columns(
        cs.datetime(time_zone="*").dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    )


def encode_json(values: pl.Expr) -> pl.Expr:
    """Return each list's or struct's JSON, or null for a null."""
    import polars as pl

    text = pl.struct(values.alias("v")).struct.json_encode().str.slice(len('{"v":')).str.head(-1)
    return pl.when(values.is_not_null()).then(text)


def convert_unsupported_types(table: Any) -> Any:
    """Make text of a pyarrow table's or batch's JSON and wide decimals, which Polars lacks.

    Extension metadata, which BigQuery also puts on DATETIME and GEOGRAPHY, is dropped.
    """
    import pyarrow as pa

    def convert_field(field: Any) -> Any:
        data_type = field.type
        if pa.types.is_decimal256(data_type) and data_type.precision <= MAX_DECIMAL_DIGITS:
            data_type = pa.decimal128(data_type.precision, data_type.scale)
        elif pa.types.is_decimal256(data_type) or isinstance(data_type, pa.JsonType):
            data_type = pa.string()
        elif pa.types.is_struct(data_type):
            data_type = pa.struct(map(convert_field, data_type))
        elif pa.types.is_list(data_type):
            data_type = pa.list_(convert_field(data_type.value_field))
        return pa.field(field.name, data_type)

    return table.cast(pa.schema(map(convert_field, table.schema)))
