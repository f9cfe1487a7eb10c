"""Scans the XML of an .xlsx worksheet."""

import string
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree

import polars as pl

from loaders.formats.sheet_scan import SheetScan, check_area, is_code_format

CHUNK_BYTES = 4 << 20
PREFIX = r"(?:[A-Za-z0-9]+:)?"
# The start of a cell that has content.
CELL = rf"""<{PREFIX}c\s[^>]*[^/>]>\s*<[^/]"""
FORMULA_CELL = rf"<{PREFIX}c\s[^>]*>\s*<{PREFIX}f(?:\s[^>]*)?(?:/>|>[^<]*<[^>]*>)\s*<[^>]*>[^<]*"
REFERENCE = r"""\sr=["']([A-Z]{1,3}[0-9]{1,9})["']"""


def _parse_column(letters: str) -> int:
    return sum(26**power * (ord(letter) - 64) for power, letter in enumerate(letters[::-1])) - 1


def _parse_references(cells: pl.Series) -> list[tuple[int, int]]:
    references = cells.str.extract(REFERENCE).drop_nulls()
    rows = references.str.extract("([0-9]+)").cast(pl.Int64) - 1
    return list(zip(rows, map(_parse_column, references.str.extract("([A-Z]+)")), strict=True))


class XlsxScanner:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._sheet_members: dict[str, str] = {}
        with zipfile.ZipFile(path) as archive:
            self._members = {PurePosixPath(name).name.lower(): name for name in archive.namelist()}
            book, links, styles = (
                ElementTree.fromstring(archive.read(member) if member else "<none/>")
                for member in map(
                    self._members.get, ["workbook.xml", "workbook.xml.rels", "styles.xml"]
                )
            )
        targets = {link.get("Id"): PurePosixPath(link.get("Target", "")).name for link in links}
        for sheet in book.iterfind("{*}sheets/{*}sheet"):
            link_id = next((v for k, v in sheet.items() if k.endswith("}id")), None)
            if member := self._members.get(targets.get(link_id, "").lower()):
                self._sheet_members[sheet.get("name", "")] = member
        # A writer that cannot calculate stores 0, and asks the spreadsheet to calculate on opening.
        self._may_have_placeholders = any(
            settings.get("fullCalcOnLoad") in {"1", "true"}
            for settings in book.iterfind("{*}calcPr")
        )
        formats = {
            element.get("numFmtId"): code
            for element in styles.iterfind("{*}numFmts/{*}numFmt")
            if is_code_format(code := element.get("formatCode", "").split(";")[0])
        }
        self._style_formats = {
            str(index): formats[style.get("numFmtId")]
            for index, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
            if style.get("numFmtId") in formats
        }

    def _read_chunks(self, member: str) -> Iterator[pl.Series]:
        """Each chunk ends after a cell."""
        with zipfile.ZipFile(self._path) as archive, archive.open(member) as stream:
            rest = b""
            while data := stream.read(max(CHUNK_BYTES, len(rest))):
                data = rest + data
                end = max(data.rfind(b"</c>"), data.rfind(b":c>"), 0) if b"c>" in data else 0
                chunk, rest = data[:end], data[end:]
                yield pl.Series([chunk.decode(errors="replace") + "</c>"])

    def scan_sheet(self, name: str) -> SheetScan:
        scan, value_count, last_cells = SheetScan(), 0, []
        zeros, calculated_columns = [], set()
        for chunk in (
            self._read_chunks(self._sheet_members[name]) if name in self._sheet_members else []
        ):
            cells = chunk.str.extract_all(CELL)[0]
            value_count += cells.len()
            last_cells += _find_last_cells(cells)
            if self._style_formats:
                styles = cells.str.extract(r"""\ss=["']([0-9]+)""")
                for style, number_format in self._style_formats.items():
                    references = _parse_references(cells.filter(styles == style))
                    scan.code_formats |= dict.fromkeys(references, number_format)
            if chunk.str.contains(rf"<{PREFIX}f[\s/>]").item():
                formulas = chunk.str.extract_all(FORMULA_CELL)[0]
                is_empty = formulas.str.contains(r">\s*$")
                is_empty_text = formulas.str.contains(rf"""\st=["']str["'](?s:.*)<{PREFIX}v\b""")
                scan.uncalculated_cells += _parse_references(
                    formulas.filter(is_empty & ~is_empty_text)
                )
                if self._may_have_placeholders:
                    is_zero = formulas.str.ends_with(">0")
                    zeros += _parse_references(formulas.filter(is_zero))
                    results = _parse_references(formulas.filter(~is_zero & ~is_empty))
                    calculated_columns |= {column for _, column in results}
        scan.uncalculated_cells += [cell for cell in zeros if cell[1] not in calculated_columns]
        check_area(name, last_cells, value_count)
        return scan


def _find_last_cells(cells: pl.Series) -> list[tuple[int, int]]:
    """Return the cells that are furthest down and furthest right."""
    references = cells.str.extract(r"""r=["'][A-Z]{1,3}[0-9]{1,9}""", 0).str.slice(3)
    if not references.count():
        return []
    rows = references.str.strip_chars_start(string.ascii_uppercase).cast(pl.Int64)
    letters = references.str.strip_chars_end(string.digits).str.pad_start(3)
    return _parse_references(cells.gather([rows.arg_max() or 0, letters.arg_max() or 0]))
