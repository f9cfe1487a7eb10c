"""The command line: arguments and console output."""

import gc
import io
import sys

from headrace.cli import console
from headrace.cli.commands import app
from loaders.errors import HeadraceError, UsageError, format_error


def main() -> None:
    # dbt makes millions of objects that live to the end; collecting less often saves a second.
    gc.set_threshold(200_000, 20, 20)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except (HeadraceError, OSError) as error:
        console.print_error(format_error(error))
        sys.exit(2 if isinstance(error, UsageError) else 1)
    finally:
        gc.freeze()
