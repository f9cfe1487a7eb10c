"""Typed configuration of deliveries and builds, from the `meta` of exposures and models."""

from enum import StrEnum
from typing import Any

from msgspec.structs import replace

from headrace.dbt.report_meta import (
    CardConfig,
    ChartConfig,
    ElementConfig,
    TableConfig,
    parse_elements,
)
from loaders.config.validation import Config, build_key_error, find_misspelled_key, parse_config
from loaders.errors import UsageError


class FileFormat(StrEnum):
    CSV = "csv"
    PARQUET = "parquet"


def get_file_format(file_name: str) -> FileFormat:
    if (suffix := file_name.rpartition(".")[2].lower()) not in FileFormat:
        raise UsageError(f"{file_name} must end in .csv or .parquet.")
    return FileFormat(suffix)


class DeliveryConfig(Config, frozen=True):
    file_name: str
    format: FileFormat | None = None
    destination: str | None = None
    destination_env: str | None = None
    columns: tuple[str, ...] = ()
    order_by: tuple[str, ...] = ()
    recipients: tuple[str, ...] = ()
    recipients_env: str | None = None
    totals: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not self.format and self.file_name.rpartition(".")[2].lower() not in FileFormat:
            raise ValueError("file_name must end in .csv or .parquet, unless format is given")


class ModelMeta(Config, frozen=True):
    cards: tuple[Any, ...] = ()
    charts: tuple[Any, ...] = ()
    tables: tuple[Any, ...] = ()
    # By default, only if it reads a source that Headrace does not load.
    always_rebuild: bool | None = None
    # The start hook reads it.
    follows_ledger: bool = False

    @property
    def report_elements(self) -> tuple[ElementConfig, ...]:
        return self.cards + self.charts + self.tables


def parse_model_meta(meta: dict[str, Any], path: str) -> ModelMeta:
    parsed = parse_config(meta, ModelMeta, path, allow_other_keys=True)
    return replace(
        parsed,
        cards=parse_elements(parsed.cards, CardConfig, f"{path}.cards"),
        charts=parse_elements(parsed.charts, ChartConfig, f"{path}.charts"),
        tables=parse_elements(parsed.tables, TableConfig, f"{path}.tables"),
    )


def parse_delivery(meta: dict[str, Any], path: str) -> DeliveryConfig | None:
    """Return None for an exposure that is not a delivery."""
    if "file_name" in meta:
        return parse_config(meta, DeliveryConfig, path, allow_other_keys=True)
    for key in (key for key in map(str, meta) if find_misspelled_key(key, ["file_name"])):
        raise build_key_error(path, key, "file_name")
    return None
