"""Erases a subject from delivered and archived files, saved emails and logs."""

import email
import email.policy
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import polars as pl

from headrace.build.erase_details import fold_values
from headrace.build.erase_tables import ColumnRule
from headrace.dbt.graph import Graph, ModelNode
from headrace.dbt.meta import FileFormat
from headrace.delivery.files import FORMULA_START, publish_file
from headrace.delivery.store import Delivery
from headrace.project import Project
from loaders.connectors.buckets import open_bucket
from loaders.connectors.listing import list_directory
from loaders.errors import HeadraceError, translate_errors
from loaders.urls import is_bucket
from loaders.warehouses.base import Warehouse

PARQUET_MAGIC = b"PAR1"
QUOTED_FORMULA = f"^'{FORMULA_START}"
SAVED_EMAIL_NAME = re.compile(r"_\d{8}T\d{6}_\w{6}\.eml$")


class FileErasure(NamedTuple):
    # Of a table's rows, or of a text's lines.
    count: int
    unit: str
    # Writes the file without them.
    write: Callable[[Path], object]
    # The columns in which the value stays.
    remaining: tuple[str, ...] = ()
    # The columns in which one of the subject's other details stays.
    remaining_details: tuple[str, ...] = ()


@dataclass
class FileEraser:
    project: Project
    graph: Graph
    warehouse: Warehouse
    rule: ColumnRule

    def erase_files(self, is_preview: bool) -> Iterator[tuple[str, FileErasure | HeadraceError]]:
        """One file that cannot be edited must not keep the subject in the others."""
        for location, plan_erasure in dict(self._list_files()).items():
            try:
                with translate_errors(location):
                    if not (plan_erasure and (path := self._fetch_file(location))):
                        continue
                    erasure = plan_erasure(path)
                    if erasure.count and not is_preview:
                        erasure.write(edited := self.project.temp_directory / "edited")
                        publish_file(edited, location, "erased")
            except HeadraceError as error:
                yield location, error
            else:
                yield location, erasure

    def _list_files(self) -> Iterator[tuple[str, Callable[[Path], FileErasure] | None]]:
        """A later entry for a location overrides an earlier one. None leaves the file alone."""
        project, graph, sources = self.project, self.graph, self.rule.subject.sources
        downstream = graph.select_downstream_models([source.name for source in sources])
        # The ledger lacks a file's location if the project has moved, or the warehouse is new.
        # Only the default outbox is known to hold no files but Headrace's.
        is_default_outbox = project.outbox == str(project.data_directory / "outbox")
        for file in list_directory(project.separate_by_target(project.outbox)):
            if SAVED_EMAIL_NAME.search(file.location):
                yield file.location, self._plan_email
            elif is_default_outbox and file.location.rpartition(".")[2].lower() in FileFormat:
                yield file.location, partial(self._plan_rows, None)
        for delivery in self.warehouse.fetch_records(Delivery, "where location is not null"):
            # The exposure may have been renamed or removed since.
            node = graph.deliveries.get(delivery.name.partition("@")[0])
            plan_rows = partial(self._plan_rows, graph.models[node.model_id] if node else None)
            if node and node.model_id not in downstream:
                plan_rows = None
            yield str(delivery.location), plan_rows
            if delivery.email_text:
                yield delivery.get_archive_location(project.outbox), plan_rows
        for directory in (project.data_directory, project.root):
            for path in sorted(directory.glob("logs/dbt.log*")):
                yield str(path), self._plan_log

    def _fetch_file(self, location: str) -> Path | None:
        if not is_bucket(location):
            return Path(location) if Path(location).is_file() else None
        (filesystem, name), path = open_bucket(location), self.project.temp_directory / "original"
        if not filesystem.exists(name):
            return None
        filesystem.get_file(name, str(path))
        return path

    def _plan_rows(self, model: ModelNode | None, path: Path) -> FileErasure:
        with path.open("rb") as file:
            is_parquet = file.read(len(PARQUET_MAGIC)) == PARQUET_MAGIC
        rows = (
            pl.scan_parquet(path, glob=False)
            if is_parquet
            else pl.scan_csv(path, glob=False, infer_schema=False)
        )
        matches, folded = {}, {}
        for index, (name, dtype) in enumerate(rows.collect_schema().items()):
            if dtype == pl.String or dtype.is_integer() or dtype.is_decimal():
                # In CSV, text that looks like a formula was given a leading apostrophe.
                text, match_values = pl.nth(index).cast(pl.String), self.rule.subject.match_values
                matches[name] = match_values(text) | match_values(text.str.strip_prefix("'"))
                folded[name] = fold_values(
                    text if is_parquet else text.str.replace(QUOTED_FORMULA, "$1")
                )
        identifying = [name for name in matches if self.rule.identifies_subject(name, model)]
        is_erased = pl.any_horizontal(False, *(matches[name] for name in identifying))
        is_erased |= self._match_details(model, folded)
        kept = rows.filter(~is_erased)
        remaining = (
            name
            for name, is_match in matches.items()
            if name not in identifying
            and self.rule.is_reported(name, model)
            and _count_rows(kept.filter(is_match))
        )
        write = kept.sink_parquet if is_parquet else kept.sink_csv
        values = list(self.rule.details.identifying_values)
        details = (
            n for n in folded if values and _count_rows(kept.filter(folded[n].is_in(values)))
        )
        row_count = _count_rows(rows.filter(is_erased))
        return FileErasure(row_count, "row", write, tuple(remaining), tuple(details))

    def _match_details(self, model: ModelNode | None, folded: dict[str, pl.Expr]) -> pl.Expr:
        """As `DetailSearch.render_conditions`, for a file's columns."""
        columns = self.rule.details.select_columns(model, folded).items()
        matches = (folded[name].is_in(list(each.identifying)) for name, each in columns)
        guards = (folded[name].is_in(list(each.values)).fill_null(True) for name, each in columns)
        return pl.all_horizontal(pl.any_horizontal(False, *matches), *guards).fill_null(False)

    def _redact_lines(self, text: str) -> tuple[str, int]:
        subject, lines = self.rule.subject, text.splitlines(keepends=True)
        edited = [subject.filter.redact_text(x) if subject.may_occur_in(x) else x for x in lines]
        return "".join(edited), sum(old != new for old, new in zip(lines, edited, strict=True))

    def _plan_log(self, path: Path) -> FileErasure:
        text, count = self._redact_lines(path.read_text("utf-8", errors="replace"))
        return FileErasure(count, "line", lambda edited: edited.write_text(text, "utf-8"))

    def _plan_email(self, path: Path) -> FileErasure:
        message = email.message_from_bytes(path.read_bytes(), policy=email.policy.default)
        text, count = self._redact_lines(message.get_content())
        message.set_content(text)
        return FileErasure(count, "line", lambda edited: edited.write_bytes(bytes(message)))


def _count_rows(rows: pl.LazyFrame) -> int:
    return rows.select(pl.len()).collect(engine="streaming").item()
