"""Reads a file as `load` and `add` do, with no warehouse."""

import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from headrace.project import open_project
from headrace.scaffold.column_names import derive_column_names
from headrace.scaffold.profile import profile_input
from loaders.config.sources import Column, Source
from loaders.connectors.factory import create_connector
from loaders.errors import HeadraceError
from support.harness import ROOT


class ListSink:
    def __init__(self):
        self.rows, self.rejects = [], []

    def write_rows(self, rows):
        self.rows += rows.drop("_row_number").rows()

    def write_rejects(self, rejects):
        self.rejects += rejects.drop("cells").rows()

    def reset(self):
        self.rows = []


@dataclass
class Table:
    names: list
    rows: list
    notes: str


@cache
def get_source(name):
    return open_project(ROOT, "duckdb", print).get_source(name)


def _write_file(directory, name, content):
    path = Path(directory, name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return str(path)


def _parse_file(location, source, directory):
    connector, sink = create_connector(location, source), ListSink()
    ((ref,),) = connector.list_inputs()
    (input_,) = connector.open_inputs(ref, source, Path(directory))
    result = input_.parse_into(sink, source, {})
    notes = " ".join([*result.notes, result.column_note or ""])
    return Table([column.name for column in source.columns], sink.rows, notes)


def read_declared(content, source="sales.orders", name="a.csv", **options):
    source = get_source(source) if isinstance(source, str) else source
    with tempfile.TemporaryDirectory() as directory:
        location = _write_file(directory, name, content)
        return _parse_file(location, source.apply_overrides(options), directory)


def read_undeclared(content, name="a.csv", **options):
    """Profile the file, declare the columns that were found, and parse it with those."""
    with tempfile.TemporaryDirectory() as directory:
        location = _write_file(directory, name, content)
        profile = profile_input(location, Source().apply_overrides(options), Path(directory))
        if profile.bad_row_count > int(options.get("max_bad_rows", 0)):
            raise HeadraceError("; ".join(profile.bad_rows))
        names = derive_column_names(column.name for column in profile.columns)
        columns = tuple(
            Column(key, c.type, header=c.name, optional=c.is_optional, json=c.is_json)
            for key, c in zip(names, profile.columns, strict=True)
        )
        table = _parse_file(location, Source(columns=columns).apply_overrides(options), directory)
    assert len(table.rows) == profile.rows
    table.notes = " ".join([table.notes, *profile.notes, *(c.note or "" for c in profile.columns)])
    return table
