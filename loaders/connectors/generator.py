"""The connector for the user's own function, python://MODULE:FUNCTION, which yields rows."""

import importlib
import inspect
import json
import re
import sys
import traceback
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field
from itertools import chain, groupby
from pathlib import Path
from typing import Any, override

from loaders.config.environment import get_variable, list_secret_values
from loaders.config.sources import Source
from loaders.connectors.python_values import encode_record, read_arrow_batches
from loaders.connectors.spool import Spool, SpooledInput
from loaders.errors import InvalidInputError, SourceUnavailableError, UsageError, format_error
from loaders.load.protocol import Connector, DateOrders, Input, InputRef, ParseResult, RowSink

STATE_KEY = "generator"
MAX_STATE_BYTES = 1 << 20
ENGINE_PACKAGES = {"headrace", "loaders"}


@dataclass(eq=False, kw_only=True)
class GeneratorInput(SpooledInput):
    function: Callable[..., Any]
    is_incremental: bool = False
    _state: dict[str, Any] = field(default_factory=dict, init=False)

    @override
    def fill_spool(self, spool: Spool, source: Source) -> None:
        import pyarrow.parquet as pq

        self._state = self.decode_state(STATE_KEY, source) or {}
        with _enter_project():
            for schema, rows in groupby(self._generate_rows(), _get_arrow_schema):
                if schema is None:
                    spool.write_records(map(encode_record, rows))
                    continue
                with pq.ParquetWriter(path := self.temp_directory / "batches", schema) as writer:
                    for batch in rows:
                        writer.write_batch(batch)
                spool.add_file(path, "batches.parquet")

    def _generate_rows(self) -> Iterator[Any]:
        """Yield each mapping, and each Arrow batch that has rows."""
        with _translate_user_errors():
            items = self.function(**({"state": self._state} if self.is_incremental else {}))
            if isinstance(items, Mapping) or _is_arrow_data(items):
                items = [items]
            for item in chain.from_iterable(i if isinstance(i, list) else [i] for i in items):
                if isinstance(item, Mapping):
                    yield item
                elif _is_arrow_data(item):
                    yield from read_arrow_batches(item)
                else:
                    raise InvalidInputError(
                        f"the function yielded a {type(item).__name__}. Yield dicts, lists of "
                        "dicts, or Arrow batches."
                    )

    @override
    def parse_into(self, sink: RowSink, source: Source, date_orders: DateOrders) -> ParseResult:
        result = super().parse_into(sink, source, date_orders)
        if self.is_incremental:
            result.state = _encode_state(self._state)
        return result


class GeneratorConnector(Connector):
    def __init__(self, url: str) -> None:
        if not (match := re.fullmatch(r"\w+://(\w+(?:\.\w+)*):(\w+)", url)):
            raise UsageError("A connector is MODULE:FUNCTION, such as connectors.shop:read_orders.")
        self._module_name, self._function_name = match.groups()
        self._ref = InputRef(self, url, url)

    @override
    def list_inputs(self) -> Iterator[list[InputRef]]:
        yield [self._ref]

    @override
    def open_inputs(self, ref: InputRef, source: Source, temp_directory: Path) -> list[Input]:
        with _enter_project() as root, _translate_user_errors():
            _unload_project_package(root, self._module_name.partition(".")[0])
            function = getattr(importlib.import_module(self._module_name), self._function_name)
            has_state = "state" in inspect.signature(function).parameters
        return [
            GeneratorInput(
                ref, temp_directory=temp_directory, function=function, is_incremental=has_state
            )
        ]


def _is_arrow_data(item: object) -> bool:
    return hasattr(item, "__arrow_c_stream__")


def _get_arrow_schema(item: Any) -> Any:
    return None if isinstance(item, Mapping) else item.schema


@contextmanager
def _enter_project() -> Generator[Path]:
    """Make the project importable. What its code prints must not mix with --json output."""
    root = Path(get_variable("DBT_PROJECT_DIR", ".")).resolve()
    sys.path.insert(0, str(root))
    try:
        with redirect_stdout(sys.stderr):
            yield root
    finally:
        sys.path.remove(str(root))


def _unload_project_package(root: Path, name: str) -> None:
    """`watch` must run the code as it is now."""
    importlib.invalidate_caches()
    if name not in ENGINE_PACKAGES and ((root / name).is_dir() or (root / f"{name}.py").exists()):
        for module_name in sys.modules.copy():  # Another thread may be importing dbt.
            if module_name.partition(".")[0] == name:
                del sys.modules[module_name]


@contextmanager
def _translate_user_errors() -> Generator[None]:
    """Even SystemExit, which would otherwise end the command as if it had succeeded."""
    try:
        yield
    except InvalidInputError, KeyboardInterrupt, GeneratorExit:
        raise
    except BaseException as error:
        frames = traceback.extract_tb(error.__traceback__)
        frame = next((f for f in frames if _is_user_file(f.filename)), None)
        location = f" at {Path(frame.filename).name}, line {frame.lineno}" if frame else ""
        cause = format_error(error, secrets=list_secret_values()).removesuffix(".")
        raise SourceUnavailableError(f"{type(error).__name__}{location}: {cause}.") from None


def _is_user_file(name: str) -> bool:
    directories = Path(__file__).parents[1], Path(inspect.__file__).parent
    return not name.startswith("<") and not any(map(Path(name).is_relative_to, directories))


def _encode_state(state: dict[str, Any]) -> str:
    try:
        text = json.dumps({STATE_KEY: state}, allow_nan=False)
        is_preserved = json.loads(text)[STATE_KEY] == state
    except TypeError, ValueError:
        is_preserved = False
    if not is_preserved:
        raise InvalidInputError(
            "state must hold only JSON values: text, numbers, booleans, None, lists, and dicts "
            "with text keys. Store a time as its isoformat()."
        )
    if len(text) > MAX_STATE_BYTES:
        raise InvalidInputError(f"state is larger than the limit of {MAX_STATE_BYTES >> 20} MiB.")
    return text
