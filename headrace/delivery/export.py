"""`headrace export` and `headrace docs`."""

import difflib
from pathlib import Path
from typing import NamedTuple

from headrace.build.store import BuildStore
from headrace.dbt.graph_cache import read_graph
from headrace.dbt.meta import get_file_format
from headrace.dbt.runner import DbtRunner
from headrace.delivery.docs_site import adapt_docs_page
from headrace.delivery.files import publish_file, write_model
from headrace.project import Project
from loaders.errors import HeadraceError, UsageError
from loaders.urls import get_scheme, is_bucket


class ExportResult(NamedTuple):
    destination: str
    row_count: int
    is_sample: bool


def export_model(project: Project, name: str, destination: str) -> ExportResult:
    name = name.rpartition(".")[2]
    if get_scheme(destination) and not is_bucket(destination):
        raise UsageError("DEST must be a path, or an s3://, gs:// or az:// URL.")
    if destination.endswith("/") or Path(destination).is_dir():
        destination = f"{destination.rstrip('/')}/{name}.csv"
    file_format = get_file_format(destination)
    with project.open_ledger(read_only=True) as ledger:
        graph = read_graph(project, DbtRunner())
        models = {model.name: model for model in graph.models.values()}
        if name not in models:
            nearest = " or ".join(difflib.get_close_matches(name, models))
            hint = f" Did you mean {nearest}?" if nearest else ""
            raise UsageError(f"There is no model {name}.{hint}")
        model, builds = models[name], BuildStore(ledger)
        if not builds.is_tested(model, graph):
            raise HeadraceError(
                f"{name} is not built, or has rows that have not passed their tests. "
                "Use `headrace run` first."
            )
        is_sample = builds.has_samples(model, graph)
        if is_sample and is_bucket(destination):
            raise HeadraceError(f"{name} holds sample data, which is never written to a bucket.")
        for pipeline in model.pipelines:
            if not builds.is_current(pipeline, graph):
                project.print_warning(
                    f"`headrace run` has no passing build of the latest {pipeline} loads and code, "
                    "so these rows may be out of date."
                )
        file = project.temp_directory / "export"
        row_count = write_model(ledger.warehouse, model, file, file_format)
        publish_file(file, destination, name)
    return ExportResult(destination, row_count, is_sample)


def export_docs_site(project: Project) -> Path:
    page, file = project.report_directory / "docs.html", project.temp_directory / "docs"
    with project.open_ledger():
        graph = read_graph(project, DbtRunner())
        html = adapt_docs_page(DbtRunner().generate_docs_page(project), project, graph)
        file.write_text(html, encoding="utf-8")
        publish_file(file, str(page), "docs")
    return page
