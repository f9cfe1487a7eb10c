"""Scans the number formats of an Excel 97 worksheet."""

import io
from pathlib import Path

import xlrd

from loaders.formats.sheet_scan import SheetScan, is_code_format


def scan_sheet(path: Path, name: str) -> SheetScan:
    scan, log = SheetScan(), io.StringIO()
    with xlrd.open_workbook(
        str(path),
        log,
        on_demand=True,
        formatting_info=True,
        ragged_rows=True,
        ignore_workbook_corruption=True,
    ) as book:
        codes = {
            key: value.format_str.split(";")[0]
            for key, value in book.format_map.items()
            if value.format_str
        }
        formats = {
            index: code
            for index, style in enumerate(book.xf_list)
            if is_code_format(code := codes.get(style.format_key, ""))
        }
        # xlrd is slow, so it reads a sheet only if the workbook has such a format.
        if formats and name in book.sheet_names():
            for row_index, row in enumerate(book.sheet_by_name(name).get_rows()):
                for column, cell in enumerate(row):
                    if cell.xf_index in formats:
                        scan.code_formats[row_index, column] = formats[cell.xf_index]
    return scan
