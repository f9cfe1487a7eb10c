"""Scans the XML of an OpenDocument workbook, which calamine reads whole when it opens it."""

import re
from typing import IO
from xml.etree.ElementTree import Element, iterparse

from loaders.formats.sheet_scan import SheetScan, check_area

TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
SHEET, ROW = f"{TABLE}table", f"{TABLE}table-row"
VALUE_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"


def scan_sheets(content: IO[bytes]) -> dict[str, SheetScan]:
    scans, scanner = {}, _SheetScanner("")
    for event, element in iterparse(content, ["start", "end"]):
        if event == "end" and element.tag == ROW:
            scanner.add_row(element)
            element.clear()
        elif element.tag == SHEET and event == "start":
            scanner = _SheetScanner(element.get(f"{TABLE}name", ""))
        elif element.tag == SHEET:
            check_area(scanner.name, scanner.last_cells, scanner.value_count)
            scans[scanner.name] = scanner.scan
    return scans


class _SheetScanner:
    def __init__(self, name: str) -> None:
        self.name = name
        self.scan, self.value_count, self._row_index = SheetScan(), 0, 0
        self.last_cells: list[tuple[int, int]] = []

    def add_row(self, row: Element) -> None:
        """A row or a cell may stand for any number of equal ones."""
        rows = range(
            self._row_index, self._row_index + int(row.get(f"{TABLE}number-rows-repeated", 1))
        )
        self._row_index, end, last_column = rows.stop, 0, None
        for cell in row:
            start, end = end, end + int(cell.get(f"{TABLE}number-columns-repeated", 1))
            if (value_type := cell.get(VALUE_TYPE)) is None:
                if cell.get(f"{TABLE}formula") and not len(cell):
                    self.scan.uncalculated_cells.append((rows.start, start))
                continue
            self.value_count, last_column = self.value_count + 1, end - 1
            shown = cell[0].text or "" if value_type == "float" and len(cell) else ""
            if shown[:1] == "0" and re.fullmatch("[0-9]{2,}", shown):
                check_area(self.name, [(rows.stop - 1, last_column)], self.value_count)
                cells = ((index, column) for index in rows for column in range(start, end))
                self.scan.code_formats |= dict.fromkeys(cells, "0" * len(shown))
        if last_column is not None:
            self.last_cells.append((rows.stop - 1, last_column))
