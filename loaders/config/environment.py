"""The only module that reads or writes environment variables. An empty one counts as unset."""

import math
import os
import re
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path

from loaders.errors import UsageError

SECRET_NAME = re.compile(r"(?i)token|secret|passw|key|credential|auth")
MIN_SECRET_LENGTH = 6


def get_variable(name: str | None, default: str = "") -> str:
    return os.environ.get(name or "") or default


def list_secret_values() -> list[str]:
    """Return the values of the variables whose names suggest a credential."""
    values = (value.strip() for name, value in os.environ.items() if SECRET_NAME.search(name))
    return [value for value in values if len(value) >= MIN_SECRET_LENGTH]


def get_seconds(name: str, default: float) -> float:
    try:
        seconds = float(get_variable(name) or default)
    except ValueError:
        seconds = math.nan
    if not 0 <= seconds < math.inf:
        raise UsageError(f"{name} must be a number of seconds.")
    return seconds


def set_variable(name: str, value: str) -> None:
    os.environ[name] = value


@contextmanager
def set_temporary_variable(name: str, value: str) -> Generator[None]:
    set_variable(name, value)
    try:
        yield
    finally:
        del os.environ[name]


def load_env_file(path: Path) -> None:
    if path.exists():
        import dotenv

        dotenv.load_dotenv(path)


def save_variable(path: Path, name: str, value: str) -> None:
    """Set the variable, and write it to an .env file that only its owner can read."""
    import dotenv

    path.touch(mode=0o600)
    dotenv.set_key(path, name, value)
    path.chmod(0o600)
    set_variable(name, value)
