"""A target of profiles.yml, with the project's declarations in its dialect."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

import jinja2
import yaml

from loaders.config.environment import get_variable
from loaders.config.macros import RawTableMacros
from loaders.config.sources import RawTable, Source, read_declarations
from loaders.errors import HeadraceError, UsageError


class Dialect(StrEnum):
    DUCKDB = "duckdb"
    BIGQUERY = "bigquery"


@dataclass(frozen=True)
class Target:
    root: Path
    name: str
    # The one target that writes the real deliveries, sends email and reads subscriptions.
    delivery_target_name: str
    dialect: Dialect
    # The target's mapping in profiles.yml, whose keys are the dbt adapter's.
    settings: dict[str, Any]
    macros: RawTableMacros
    sources: dict[str, Source]
    raw_tables: list[RawTable]

    @property
    def is_delivery_target(self) -> bool:
        return self.name == self.delivery_target_name

    @property
    def duckdb_file(self) -> Path:
        return self.root / self.settings["path"]


def read_target(root: Path, name: str | None) -> Target:
    profile = _read_profile(root)
    name = name or _render_value(profile["target"])
    if name not in profile["outputs"]:
        raise UsageError(f"There is no target {name}. Use {' or '.join(profile['outputs'])}.")
    settings = _render_value(profile["outputs"][name])
    if settings["type"] not in Dialect:
        raise UsageError(f"The target {name} is neither DuckDB nor BigQuery.")
    dialect = Dialect(settings["type"])
    macros = RawTableMacros(root, dialect)
    sources, raw_tables = read_declarations(root, macros)
    delivery_name = _get_delivery_target_name(list(profile["outputs"]))
    return Target(root, name, delivery_name, dialect, settings, macros, sources, raw_tables)


def list_local_target_names(root: Path) -> list[str]:
    """Return the DuckDB targets whose files exist."""
    return [
        name
        for name, output in _read_profile(root)["outputs"].items()
        if output["type"] == Dialect.DUCKDB and (root / _render_value(output["path"])).exists()
    ]


def _get_delivery_target_name(names: list[str]) -> str:
    if (name := get_variable("HEADRACE_DELIVERY_TARGET")) and name not in names:
        raise UsageError(f"HEADRACE_DELIVERY_TARGET cannot be {name}. Use {' or '.join(names)}.")
    return name or ("bigquery" if get_variable("DBT_TARGET") == "bigquery" else "duckdb")


def read_bigquery_settings(default_project: str) -> dict[str, Any]:
    """Return the settings for reading a BigQuery table while any target is in use."""
    output = _read_profile(Path(get_variable("DBT_PROJECT_DIR")))["outputs"]["bigquery"]
    return _render_value(output | {"project": get_variable("BIGQUERY_PROJECT", default_project)})


def _read_profile(root: Path) -> dict[str, Any]:
    try:
        settings, profiles = (
            yaml.load((root / name).read_bytes(), yaml.CSafeLoader)
            for name in ("dbt_project.yml", "profiles.yml")
        )
        return profiles[_render_value(settings["profile"])]
    except (OSError, yaml.YAMLError, KeyError, TypeError) as error:
        cause = f"the key {error} is missing." if isinstance(error, KeyError) else error
        raise HeadraceError(
            f"The profile that dbt_project.yml names cannot be read from profiles.yml: {cause}"
        ) from None


def _resolve_env_var(name: str, default: str | None = None) -> str:
    value = get_variable(name) or default
    if value is None:
        raise HeadraceError(f"{name} is not set. Set it in the environment or in .env.")
    return value


def _render_value(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _render_value(item) for key, item in value.items()}
    if not isinstance(value, str) or "{" not in value:
        return value
    environment = jinja2.Environment()
    environment.filters.update(as_number=str, as_bool=str, as_text=str)
    return environment.from_string(value).render(env_var=_resolve_env_var)
