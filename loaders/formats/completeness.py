"""Tells whether a file that has stopped growing may still lack the end of its last row."""

import os
import re
from pathlib import Path

from loaders.formats.archives import DECOMPRESSORS

# Compressed files, zip, Parquet and .xls. A reader refuses these if they are cut off.
SELF_DELIMITING = re.compile(b"|".join([*DECOMPRESSORS, rb"PK\x03\x04|PAR1|\xd0\xcf\x11\xe0"]))


def may_end_inside_row(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            prefix = file.read(10)
            file.seek(max(file.seek(0, os.SEEK_END) - 2, 0))
            last_byte = file.read().rstrip(b"\0")[-1:]  # UTF-16 pads with a zero byte.
    except OSError:  # Loading it will report the cause.
        return False
    is_closed_json = prefix.lstrip()[:1] in (b"{", b"[") and last_byte in (b"}", b"]")
    return not (SELF_DELIMITING.match(prefix) or is_closed_json or last_byte in (b"\n", b"\r"))
