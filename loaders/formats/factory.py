"""Selects a file's reader by its first bytes, or else by its name."""

import re
from pathlib import Path, PurePosixPath

from loaders.config.sources import Source
from loaders.errors import InvalidInputError
from loaders.formats.archives import COMPRESSION_SUFFIX
from loaders.formats.base import TableReader
from loaders.formats.csv import CsvReader
from loaders.formats.excel import WorkbookReader
from loaders.formats.html import HtmlReader
from loaders.formats.json import JsonReader
from loaders.formats.parquet import ParquetReader

READERS = {
    "csv": CsvReader,
    "html": HtmlReader,
    "json": JsonReader,
    "parquet": ParquetReader,
    "xlsx": WorkbookReader,
}
# Their first bytes, so that they are not read as one column of text.
UNSUPPORTED_FORMATS = {
    "a PDF document": rb"%PDF-",
    "a tar archive": rb"(?s).{257}ustar[\0 ]",
    "a 7z or RAR archive": rb"7z\xbc\xaf|Rar!\x1a",
    "a SQLite database, which a sqlite:// URL loads": rb"SQLite format 3\0",
}


def detect_format(path: Path, file_name: str) -> str:
    with path.open("rb") as file:
        prefix = file.read(1024)
    if prefix.startswith(b"PAR1"):
        return "parquet"
    if prefix.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return "xlsx"
    for description, pattern in UNSUPPORTED_FORMATS.items():
        if re.match(pattern, prefix):
            raise _build_format_error(description)
    start = prefix.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n").lower()
    if re.match(rb"(?s)(?:<[?!].*)?<(?:!doctype html|html|head|meta|style|body|table)[\s>]", start):
        return "html"
    if start.startswith(b"<?xml"):
        raise _build_format_error("XML")
    suffix = PurePosixPath(COMPRESSION_SUFFIX.sub("", file_name.lower())).suffix
    if suffix in {".json", ".jsonl", ".ndjson"}:
        return "json" if suffix == ".json" else "jsonl"
    return "json" if start[:1] in {b"{", b"["} and suffix not in {".csv", ".tsv"} else "csv"


def _build_format_error(description: str) -> InvalidInputError:
    return InvalidInputError(
        f"the file is {description}. Files are read as CSV, JSON, Parquet, HTML or a workbook."
    )


def create_reader(path: Path, file_name: str, source: Source, temp_directory: Path) -> TableReader:
    file_format = source.options.format or detect_format(path, file_name)
    if file_format == "jsonl":
        return JsonReader(path, source, temp_directory, is_record_stream=True)
    return READERS[file_format](path, source, temp_directory)
