"""Caches the graph, so that a run with nothing to build does not start dbt."""

from contextlib import suppress

import msgspec

from headrace.dbt.fingerprint import compute_fingerprint, list_settings_files
from headrace.dbt.graph import Graph
from headrace.dbt.lineage import build_graph
from headrace.dbt.runner import DbtRunner
from headrace.project import Project
from loaders.config.environment import get_variable
from loaders.digest import compute_checksum, compute_digest
from loaders.errors import HeadraceError, UsageError


class CachedGraph(msgspec.Struct):
    fingerprint: str
    # The environment variables that the project reads.
    variable_names: list[str]
    graph: Graph


def read_graph(project: Project, dbt: DbtRunner) -> Graph:
    path = project.cache_directory / "graph.json"
    with suppress(OSError, msgspec.MsgspecError):
        cached = msgspec.json.decode(path.read_bytes(), type=CachedGraph)
        if cached.fingerprint == compute_fingerprint(project, cached.variable_names):
            return cached.graph

    while True:
        fingerprint_before = compute_fingerprint(project)
        manifest = dbt.read_manifest(project)
        fingerprint = compute_fingerprint(project, manifest.variable_names)
        # Otherwise a file was saved during the parse.
        if fingerprint_before == compute_fingerprint(project):
            break
    settings_digest = compute_digest(
        [compute_checksum(path) for path in list_settings_files(project.root)],
        [get_variable(name) for name in manifest.variable_names],
    )
    try:
        graph = build_graph(manifest, settings_digest)
    except UsageError as error:  # The project's files are at fault, not the arguments.
        raise HeadraceError(str(error)) from None
    graph = msgspec.structs.replace(graph, fingerprint=fingerprint_before)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(msgspec.json.encode(CachedGraph(fingerprint, manifest.variable_names, graph)))
    return graph
