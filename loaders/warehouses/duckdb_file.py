"""Opens the DuckDB file, and rewrites it."""

import re
import shutil
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb

from loaders.config.environment import get_seconds
from loaders.config.macros import quote_identifier
from loaders.config.targets import Target
from loaders.errors import HeadraceError, format_error
from loaders.permissions import copy_permissions
from loaders.retry import call_with_retry


class DatabaseLockedError(HeadraceError):
    """Another process has the file open."""


@contextmanager
def translate_duckdb_errors() -> Generator[None]:
    try:
        yield
    except duckdb.Error as error:
        raise HeadraceError(f"DuckDB: {format_error(error)}") from None


def open_database(path: Path, read_only: bool, config: dict[str, Any]) -> duckdb.DuckDBPyConnection:
    timeout_seconds = get_seconds("HEADRACE_LOCK_SECONDS", 30)

    def connect_once() -> duckdb.DuckDBPyConnection:
        try:
            return duckdb.connect(path, read_only=read_only, config=config)
        except duckdb.IOException as error:
            # DuckDB has no exception type for a lock conflict.
            pattern = r"(?s)(?:lock is held in|already open in)\s(.*?PID \d+\)?)"
            if not (holder := re.search(pattern, str(error))):
                raise
            raise DatabaseLockedError(
                f"{path.name} is still open in {holder[1].strip()} after {timeout_seconds:g} s. "
                "DuckDB cannot write while another program has the file open: close it there."
            ) from None

    return call_with_retry(connect_once, DatabaseLockedError, timeout_seconds, 0.1)


def quote_text(text: object) -> str:
    return "'" + str(text).replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


@translate_duckdb_errors()
def rewrite_database(target: Target) -> None:
    """Replace the file atomically with a copy, since deleted rows stay in it, and it never shrinks.

    This process must have no other connection to it.
    """
    path, config = target.duckdb_file.resolve(), target.settings.get("config_options", {})
    # A killed rewrite leaves this directory, which keeps the copy private until it is complete.
    directory = path.with_name(f".{path.name}.rewrite")
    # Queries skip row groups by `_load_id`, which works only while the rows keep their order.
    with open_database(path, False, config | {"preserve_insertion_order": True}) as connection:
        shutil.rmtree(directory, ignore_errors=True)
        directory.mkdir(mode=0o700)
        try:
            connection.execute(
                f"checkpoint; attach {quote_text(directory / path.name)} as _rewritten; "
                f"copy from database {quote_identifier(path.stem, target.dialect)} to _rewritten; "
                "checkpoint _rewritten; detach _rewritten;"
            )
            copy_permissions(path, directory / path.name)
            # The old file is still locked, so no other program has written to it since the copy.
            (directory / path.name).replace(path)
        finally:
            shutil.rmtree(directory, ignore_errors=True)
