"""Reads the table of an HTML page, which many programs export under the name .xls."""

import csv
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path
from typing import Any, override

from loaders.config.options import override_options
from loaders.config.sources import Source
from loaders.errors import InvalidInputError
from loaders.formats.base import is_too_sparse
from loaders.formats.column_matching import check_column_count
from loaders.formats.csv import CsvReader
from loaders.formats.encoding import CHUNK_BYTES, build_decoding_error, convert_to_utf8


class _TableParser(HTMLParser):
    """Collects rows of cells. A merged cell has its text in its first row and column."""

    def __init__(self) -> None:
        super().__init__()
        self.rows: list[list[str]] = []
        self.table_count, self.is_open = 0, False
        self._parts: list[str] | None = None
        # A column's index to the number of the last row that a merged cell covers in it.
        self._covered: dict[int, int] = {}
        self._column_span = 1
        self.width = self._cell_count = 0

    @override
    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in {"tr", "td", "th"}:
            self._close_cell()
        if tag == "table":
            self.table_count, self.is_open = self.table_count + 1, True
        elif tag == "tr":
            self.rows.append([])
        elif tag in {"td", "th"} and self.rows:
            row, self._parts = self.rows[-1], []
            while self._covered.get(len(row), 0) >= len(self.rows):
                row.append("")
            spans = {k: int(v) for k, v in attrs if v and v.isdecimal() and len(v) < 6}
            self._column_span = max(spans.get("colspan", 1), 1)
            check_column_count(end := len(row) + self._column_span)
            self.width = max(self.width, end)
            self._cell_count += 1
            if is_too_sparse(self.width * len(self.rows), self._cell_count):
                raise InvalidInputError("the HTML table's merged cells span too large an area.")
            for index in range(len(row), end) if "rowspan" in spans else []:
                self._covered[index] = len(self.rows) + spans["rowspan"] - 1
        elif tag in {"br", "p", "div"} and self._parts is not None:
            self._parts.append("\0")

    @override
    def handle_endtag(self, tag: str) -> None:
        if tag in {"table", "tr", "td", "th"}:
            self._close_cell()
            self.is_open = self.is_open and tag != "table"

    @override
    def handle_data(self, data: str) -> None:
        if self._parts is not None:
            self._parts.append(data)

    def _close_cell(self) -> None:
        if self._parts is not None:
            lines = (" ".join(line.split()) for line in "".join(self._parts).split("\0"))
            self.rows[-1] += ["\n".join(filter(None, lines)), *[""] * (self._column_span - 1)]
            self._parts = None


class HtmlReader(CsvReader):
    format = "html"

    def __init__(self, path: Path, source: Source, temp_directory: Path) -> None:
        page = convert_to_utf8(path, source.options.encoding, temp_directory / "utf8.html")
        parser = _TableParser()
        try:
            with page.path.open(encoding="utf-8-sig") as file:
                while chunk := file.read(CHUNK_BYTES):
                    parser.feed(chunk)
        except UnicodeDecodeError:
            raise build_decoding_error(page.path, "utf-8") from None
        if parser.table_count != 1 or parser.is_open:
            raise InvalidInputError(
                f"the file is an HTML page that is cut off, or has {parser.table_count} tables and "
                "not one. Save its table as CSV or as a workbook."
            )
        width, table_path = parser.width, temp_directory / "table.csv"
        with table_path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(
                row + [""] * (width - len(row)) for row in parser.rows
            )
        dialect: dict[str, Any] = {"encoding": "utf-8", "separator": ",", "quotes": True}
        dialect |= {"quote_character": '"', "backslash_escapes": False}
        options = override_options(source.options, dialect, "options")
        super().__init__(table_path, replace(source, options=options), temp_directory)
        self.encoding, self._encoding_notes = page.original_encoding, page.notes
