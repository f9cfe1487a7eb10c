"""Runs dbt in this process, and keeps its parsed manifest between builds."""

import json
import logging
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

from headrace.dbt import compat
from headrace.dbt.fingerprint import compute_fingerprint
from headrace.dbt.manifest import BuildResult, Manifest
from headrace.dbt.template_cache import TemplateCache
from headrace.project import Project
from loaders.config.environment import get_variable, set_temporary_variable
from loaders.config.targets import Dialect
from loaders.errors import HeadraceError, format_error
from loaders.urls import redact_url
from loaders.warehouses.records import RelationPath


@dataclass(frozen=True)
class BuildRequest:
    node_ids: Collection[str]
    full_refresh: bool = False
    # A pipeline's tests skip the loads up to its revision, except the unscoped ones.
    tested_revisions: Mapping[str, int] = field(default_factory=dict)
    unscoped_test_ids: Collection[str] = ()
    # On DuckDB, a connection whose open transaction holds the build.
    transaction: Any = None
    # On BigQuery, where to build each relation instead of its own path.
    redirects: Mapping[str, RelationPath] = field(default_factory=dict)


class DbtRunner:
    def __init__(self) -> None:
        self._dbt_manifest: Any = None
        self._fingerprint = ""

    def _parse_if_changed(self, project: Project) -> None:
        if (fingerprint := compute_fingerprint(project)) != self._fingerprint:
            self._dbt_manifest, self._fingerprint = None, ""
            self._dbt_manifest = self._invoke_command(project, ["parse", "--no-write-json"])
            self._fingerprint = fingerprint

    def read_manifest(self, project: Project) -> Manifest:
        self._parse_if_changed(project)
        return compat.convert_manifest(self._dbt_manifest)

    def load_manifest(self, project: Project, fingerprint: str) -> None:
        """A build must use the code that its graph was read from, even if that is edited meanwhile."""
        if self._fingerprint != fingerprint:
            self._parse_if_changed(project)
        if self._fingerprint != fingerprint:
            raise HeadraceError("The project was edited during the run. Run the command again.")

    def build_nodes(
        self, project: Project, request: BuildRequest, on_node_finished: Callable[[str], None]
    ) -> BuildResult:
        """Call `load_manifest` first, as for `apply_grants`."""
        manifest = self._dbt_manifest
        compat.reset_compiled_nodes(manifest)
        arguments = ["build", "--no-write-json", "--indirect-selection=empty", "--no-empty"]
        if request.full_refresh:
            arguments.append("--full-refresh")
        settings = {
            "tested_revisions": request.tested_revisions,
            "unscoped_test_ids": list(request.unscoped_test_ids),
        }
        with ExitStack() as stack:
            if request.transaction:
                stack.enter_context(compat.share_duckdb_transaction(request.transaction))
                arguments.append("--threads=1")
            stack.enter_context(compat.redirect_relations(manifest, request.redirects))
            stack.enter_context(set_temporary_variable("HEADRACE_BUILD", json.dumps(settings)))
            arguments += [
                "--select",
                stack.enter_context(compat.tag_nodes(manifest, request.node_ids)),
            ]
            callbacks = [compat.create_node_callback(on_node_finished)]
            results = self._invoke_command(project, arguments, callbacks)
        return compat.convert_results(manifest, results)

    def apply_grants(self, project: Project, node_ids: Collection[str]) -> None:
        options = json.dumps({"node_ids": list(node_ids)})
        arguments = [
            "run-operation",
            "apply_published_grants",
            "--no-write-json",
            "--args",
            options,
        ]
        for result in self._invoke_command(project, arguments):
            if result.status != "success":
                raise HeadraceError(f"dbt: {format_dbt_message(result.message)}")

    def generate_docs_page(self, project: Project) -> str:
        """Return the docs site as one HTML file."""
        self._invoke_command(project, ["docs", "generate", "--static"])
        page = (project.cache_directory / "static_index.html").read_text(encoding="utf-8")
        # The site holds each source's `meta` as JSON, in which a URL may have a credential.
        for url in filter(None, (source.origin for source in project.target.sources.values())):
            page = page.replace(json.dumps(url)[1:-1], json.dumps(redact_url(url))[1:-1])
        # Browsers would try to fetch these unfilled templates, and log errors.
        page = re.sub(r'href="\$\{require[^"]*"', 'href="data:,"', page)
        return re.sub(r'xlink:href="(\{\{[^"]*)"', r'ng-href="\1" xlink:href=""', page)

    def _invoke_command(
        self, project: Project, arguments: list[str], callbacks: Sequence[Any] = ()
    ) -> Any:
        from dbt.cli.main import dbtRunner

        compat.shorten_startup()
        # A full parse compiles hundreds of descriptions, which are not worth a file each.
        directory = project.cache_directory / "jinja" if arguments[0] == "build" else None
        compat.cache_compiled_templates(TemplateCache(directory))
        settings = {
            "project-dir": project.root,
            "profiles-dir": project.root,
            "target": project.target.name,
            "target-path": project.cache_directory,
            "log-path": project.data_directory / "logs",
            "log-level": "none",
            "log-level-file": get_variable("DBT_LOG_LEVEL_FILE", "info"),
        }
        flags = [f"--{name}={value}" for name, value in settings.items()]
        flags += ["--no-use-colors", "--no-use-colors-file"]
        # On a full disk, each line of dbt's log would become a traceback.
        logging.raiseExceptions = False
        try:
            with compat.restore_behavior_flags():
                outcome = dbtRunner(self._dbt_manifest, list(callbacks)).invoke(arguments + flags)
        finally:
            if project.target.dialect is Dialect.DUCKDB:
                compat.close_duckdb_connections()
        if isinstance(outcome.exception, KeyboardInterrupt):
            raise outcome.exception
        if outcome.exception:
            raise HeadraceError(f"dbt: {format_dbt_message(outcome.exception)}")
        return outcome.result


def format_dbt_message(message: object) -> str:
    """Return one line, without colours, a YAML block or the stack of macro calls."""
    pattern = r"\x1b\[[0-9;]*m|```yaml(?s:.*)|(?m:^\s*> (?:in|called by) \w+ .*)"
    return format_error(re.sub(pattern, "", str(message)))
