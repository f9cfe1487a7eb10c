"""Builds binary input files in memory."""

import io
import zipfile
from datetime import datetime

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import xlwt
from odf.opendocument import OpenDocumentSpreadsheet
from odf.table import Table, TableCell, TableRow
from odf.text import P


def make_zip(**members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def make_parquet(frame):
    frame.write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


def make_xlsx(**sheets):
    workbook, buffer = openpyxl.Workbook(), io.BytesIO()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(buffer)
    return buffer.getvalue()


def edit_zip(content, replacements):
    """Replace bytes in an archive's members, to get what no library here writes."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    for old, new in replacements.items():
        assert any(old in data for data in members.values()), old
        members = {name: data.replace(old, new) for name, data in members.items()}
    return make_zip(**members)


def make_formatted_xlsx(rows, number_formats=None, merged_ranges=()):
    """`number_formats` maps a column's letter to its format."""
    workbook, buffer = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        workbook.active.append(row)
    for letter, number_format in (number_formats or {}).items():
        for cell in workbook.active[letter]:
            cell.number_format = number_format
    for cell_range in merged_ranges:
        workbook.active.merge_cells(cell_range)
    workbook.save(buffer)
    return buffer.getvalue()


def make_arrow_parquet(columns, **options):
    pq.write_table(pa.table(columns), buffer := io.BytesIO(), **options)
    return buffer.getvalue()


def make_xls(number_format="General", **sheets):
    workbook, buffer = xlwt.Workbook(), io.BytesIO()
    date_style = xlwt.easyxf(num_format_str="yyyy-mm-dd")
    number_style = xlwt.easyxf(num_format_str=number_format)
    for name, rows in sheets.items():
        sheet = workbook.add_sheet(name)
        for row_index, row in enumerate(rows):
            for column_index, value in enumerate(row):
                style = date_style if isinstance(value, datetime) else number_style
                sheet.write(row_index, column_index, value, style)
    workbook.save(buffer)
    return buffer.getvalue()


def _make_ods_cell(value):
    match value:
        case None:
            return TableCell()
        case datetime():
            return TableCell(valuetype="date", datevalue=value.isoformat())
        case int() | float():
            return TableCell(valuetype="float", value=value)
    cell = TableCell(valuetype="string")
    cell.addElement(P(text=value))
    return cell


def make_ods(**sheets):
    document, buffer = OpenDocumentSpreadsheet(), io.BytesIO()
    for name, rows in sheets.items():
        document.spreadsheet.addElement(table := Table(name=name))
        for row in rows:
            table.addElement(table_row := TableRow())
            for value in row or [None]:
                table_row.addElement(_make_ods_cell(value))
    document.write(buffer)
    return buffer.getvalue()
