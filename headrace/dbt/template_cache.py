"""Keeps the Jinja that dbt compiles: in memory, and on disk for the next process."""

from contextlib import suppress
from pathlib import Path
from types import CodeType

import jinja2
from jinja2.utils import LRUCache

_code_by_source = LRUCache(4000)


class TemplateCache:
    def __init__(self, directory: Path | None) -> None:
        from importlib.metadata import version  # Slow to import, and an idle run needs no dbt.

        self._files = None
        if directory:
            with suppress(OSError):
                directory.mkdir(parents=True, exist_ok=True)
            pattern = f"{version('dbt-common')}-{version('jinja2')}-%s"
            self._files = jinja2.FileSystemBytecodeCache(str(directory), pattern)

    def compile_source(self, environment: jinja2.Environment, source: str) -> CodeType:
        key = type(environment), source
        if (code := _code_by_source.get(key)) is None:
            code = _code_by_source[key] = self._read_or_compile(environment, source)
        return code

    def _read_or_compile(self, environment: jinja2.Environment, source: str) -> CodeType:
        if not self._files:
            return jinja2.Environment.compile(environment, source)
        bucket = self._files.get_bucket(environment, f"{type(environment)}{source}", None, source)
        if bucket.code is None:
            bucket.code = jinja2.Environment.compile(environment, source)
            with suppress(OSError):  # A full disk must not fail the build.
                self._files.set_bucket(bucket)
        return bucket.code
