"""Writes report/index.html: one file, with its data, styles and scripts inside."""

import time
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec

from headrace.build.store import BuildStore
from headrace.dbt.graph import Graph
from headrace.delivery.files import publish_file
from headrace.project import Project
from headrace.report.budget import escape_json, fit_elements
from headrace.report.overview import read_overview
from headrace.report.sections import Section, refresh_section
from headrace.summary import Summary, shorten_path
from loaders.digest import compute_checksum, compute_digest
from loaders.formatting import encode_json
from loaders.state.ledger import Ledger
from loaders.warehouses.records import get_utc_now

PACKAGE_DIRECTORY = Path(__file__).parent
MAX_PAGE_BYTES = 4_900_000
LIBRARIES = ("chart.umd.min.js", "dataTables.min.js")
# They share one scope, in this order.
SCRIPTS = (
    *("dom", "format", "state", "download", "table", "card", "ranking", "plot", "series"),
    *("problems", "status", "main"),
)


class ReportCache(msgspec.Struct):
    # Of this package's code, which decides the format of `sections`.
    code_digest: str
    digest: str = ""
    sections: dict[str, Section] = {}
    freshness_seconds: dict[str, float] = {}


def refresh_report(
    project: Project, graph: Graph | None, ledger: Ledger, builds: BuildStore, summary: Summary
) -> None:
    """With no `graph`, as when dbt cannot parse the project, the cached sections stay."""
    started_at, page = time.perf_counter(), project.report_directory / "index.html"
    cache_file = project.cache_directory / "report.json"
    cache = _read_cache(cache_file)
    last_builds = [b and b.build_id for b in map(builds.get_last, project.select_pipelines())]
    digest = compute_digest(graph and graph.fingerprint, ledger.revision, last_builds)
    if page.exists() and not summary.has_changes and cache.digest == digest:
        return

    if graph:
        sections = {
            name: refresh_section(project, graph, builds, summary, name, cache.sections.get(name))
            for name in graph.pipelines
        }
        cache.sections = {name: section for name, section in sections.items() if section}
        cache.freshness_seconds = graph.freshness_seconds
    overview = read_overview(project, graph, builds)
    overview |= {"freshness": cache.freshness_seconds, "made_at": get_utc_now()}
    _publish_page(project, "index.html", _render_page(overview, cache.sections))
    # The page links to the docs site, which `headrace docs` writes over this notice.
    if not page.with_name("docs.html").exists():
        _publish_page(project, "docs.html", _read_asset("assets/no_docs.html"))
    cache.digest = digest
    cache_file.parent.mkdir(parents=True, exist_ok=True)
    cache_file.write_bytes(msgspec.json.encode(cache))
    summary.record_action("report", shorten_path(page.as_posix()), time.perf_counter() - started_at)


def _read_cache(path: Path) -> ReportCache:
    code_digest = compute_digest(*map(compute_checksum, sorted(PACKAGE_DIRECTORY.rglob("*.py"))))
    with suppress(OSError, msgspec.MsgspecError):
        cache = msgspec.json.decode(path.read_bytes(), type=ReportCache)
        if cache.code_digest == code_digest:
            return cache
    return ReportCache(code_digest)


def _read_asset(name: str) -> bytes:
    return (PACKAGE_DIRECTORY / name).read_bytes()


def _publish_page(project: Project, name: str, content: bytes) -> None:
    file = project.temp_directory / "report"
    file.write_bytes(content)
    publish_file(file, str(project.report_directory / name), "report")


def _render_page(overview: dict[str, Any], sections: dict[str, Section]) -> bytes:
    parts = {
        b"style": _read_asset("assets/report.css"),
        b"libraries": b"\n".join(_read_asset(f"vendor/{name}") for name in LIBRARIES),
        b"scripts": b"\n".join(_read_asset(f"assets/{name}.js") for name in SCRIPTS),
        b"overview": escape_json(encode_json(overview, separators=(",", ":")).encode()),
    }
    template = _read_asset("assets/report.html")
    max_bytes = MAX_PAGE_BYTES - len(template) - sum(map(len, parts.values()))
    elements = [element for section in sections.values() for element in section.elements]
    fitted, data = iter(fit_elements(elements, max_bytes)), {}
    for name, section in sections.items():
        kept = [each for each in islice(fitted, len(section.elements)) if each is not None]
        omitted_count = len(section.elements) - len(kept)
        data[name] = {"elements": kept, "omitted": omitted_count, "is_sample": section.is_sample}
    return template % (parts | {b"sections": escape_json(msgspec.json.encode(data))})
