"""Every use of dbt's private API: all but `dbtRunner.invoke`.

pyproject.toml pins the minor versions that this was written for, and test_dbt_compat.py has a
test for each function. dbt is imported late, since that takes over a second.
"""

import re
from collections.abc import Callable, Collection, Generator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import jinja2

from headrace.dbt.manifest import (
    BuildResult,
    Exposure,
    Manifest,
    Node,
    NodeKind,
    NodeResult,
    ResultStatus,
    SourceNode,
)
from headrace.dbt.template_cache import TemplateCache
from loaders.digest import compute_digest
from loaders.warehouses.records import RelationPath

PERIOD_SECONDS = {"minute": 60.0, "hour": 3600.0, "day": 86400.0}
SELECTION_TAG = "headrace_selected"
TRANSACTION_KEYWORD = re.compile(r"(?i)\b(begin|start|commit|rollback|abort)\b")


def reset_compiled_nodes(dbt_manifest: Any) -> None:
    """dbt does not compile a node twice, so a reused manifest would keep stale literals."""
    for node in dbt_manifest.nodes.values():
        if node.resource_type != NodeKind.SEED:
            node.compiled, node.extra_ctes_injected, node.extra_ctes = False, False, []


@contextmanager
def restore_behavior_flags() -> Generator[None]:
    """Each invocation appends to this list, and so slows every later one."""
    from dbt.adapters.base.impl import DEFAULT_BASE_BEHAVIOR_FLAGS

    original = list(DEFAULT_BASE_BEHAVIOR_FLAGS)
    try:
        yield
    finally:
        DEFAULT_BASE_BEHAVIOR_FLAGS[:] = original


@cache
def shorten_startup() -> None:
    """Replace two functions that slow every start of dbt, and a first parse most."""
    from dbt_common.behavior_flags import BehaviorFlagRendered
    from mashumaro.jsonschema import schema

    # This inspects the whole stack, to name a module in an event that the console never shows.
    BehaviorFlagRendered._default_source = staticmethod(lambda: "dbt")  # ty: ignore[invalid-assignment]
    serialize_default = schema._default

    def serialize_plain_default(data_type: Any, value: Any, config: Any) -> Any:
        """The original generates a class for each default value in dbt's schemas."""
        is_plain = value is None or type(value) in {bool, int, str}
        return value if is_plain else serialize_default(data_type, value, config)

    schema._default = serialize_plain_default  # ty: ignore[invalid-assignment]


def cache_compiled_templates(templates: TemplateCache) -> None:
    """dbt compiles Jinja each time it renders it, which is a tenth of a small build."""
    from dbt_common.clients.jinja import MacroFuzzEnvironment

    def compile_template(environment: Any, source: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(source, str) and not (args or kwargs):
            return templates.compile_source(environment, source)
        return jinja2.Environment.compile(environment, source, *args, **kwargs)

    MacroFuzzEnvironment.compile = compile_template  # ty: ignore[invalid-assignment]


def close_duckdb_connections() -> None:
    """dbt would hold the file's lock until the process ends."""
    from dbt.adapters.duckdb.connections import DuckDBConnectionManager

    DuckDBConnectionManager.close_all_connections()


@contextmanager
def _override_attributes(owner: Any, **values: Any) -> Generator[None]:
    originals = {name: getattr(owner, name) for name in values}
    try:
        for name, value in values.items():
            setattr(owner, name, value)
        yield
    finally:
        for name, value in originals.items():
            setattr(owner, name, value)


@contextmanager
def tag_nodes(dbt_manifest: Any, node_ids: Collection[str]) -> Generator[str]:
    """Yield a selector of exactly these nodes. dbt matches a name by prefix, and splits it at spaces."""
    with ExitStack() as stack:
        for node_id in node_ids:
            owner = dbt_manifest.nodes.get(node_id) or dbt_manifest.unit_tests[node_id].config
            stack.enter_context(_override_attributes(owner, tags=[*owner.tags, SELECTION_TAG]))
        yield f"tag:{SELECTION_TAG}"


@contextmanager
def redirect_relations(dbt_manifest: Any, paths: Mapping[str, RelationPath]) -> Generator[None]:
    """Build these BigQuery nodes at other paths, with no grants. `ref` follows them there."""
    with ExitStack() as stack:
        for node_id, path in paths.items():
            node = dbt_manifest.nodes[node_id]
            location = {"database": path.database, "schema": path.schema, "alias": path.name}
            name = ".".join(f"`{part}`" for part in path)
            stack.enter_context(_override_attributes(node, **location, relation_name=name))
            stack.enter_context(_override_attributes(node.config, grants={}))
        yield


class _SharedCursor:
    """Runs statements in a transaction that only its owner ends."""

    def __init__(self, connection: Any) -> None:
        self._connection = connection

    def __getattr__(self, name: str) -> Any:
        return getattr(self._connection, name)

    def execute(self, sql: str, *bindings: Any) -> Any:
        if TRANSACTION_KEYWORD.search(sql):
            statements = self._connection.extract_statements(sql)
            kept = [each.query for each in statements if each.type.name != "TRANSACTION"]
            if not (sql := "\n;\n".join(kept)):
                return self
        return self._connection.execute(sql, *bindings)

    def cursor(self) -> _SharedCursor:
        return self

    def close(self) -> None:
        self._connection.complete()  # The next user cannot start while a result is unread.

    def _ignore_call(self) -> None: ...

    begin = commit = rollback = _ignore_call


@contextmanager
def share_duckdb_transaction(connection: Any) -> Generator[None]:
    """Make dbt use `connection`, which has a transaction open. Give dbt one thread."""
    from dbt.adapters.duckdb import environments
    from dbt.adapters.duckdb.environments.local import DuckDBConnectionWrapper, LocalEnvironment

    class SharedEnvironment(LocalEnvironment):
        def handle(self) -> Any:
            # This applies the profile's extensions, secrets and attachments to the database.
            self.conn = self.conn or self.initialize_db(self.creds, self._plugins)
            cursor = self.initialize_cursor(self.creds, _SharedCursor(connection), self._plugins)
            return DuckDBConnectionWrapper(cursor, self)

        def notify_closed(self) -> None: ...

        def checkpoint(self) -> None: ...

    with _override_attributes(environments, create=SharedEnvironment):
        yield


def create_node_callback(on_node_finished: Callable[[str], None]) -> Callable[[Any], None]:
    def handle_event(event: Any) -> None:
        if event.info.name == "NodeFinished":
            on_node_finished(event.data.node_info.node_name)

    return handle_event


def convert_results(dbt_manifest: Any, dbt_results: Any) -> BuildResult:
    plan = dbt_manifest.flat_graph.pop("provenance", {})
    nodes = [
        NodeResult(
            node_id=result.node.unique_id,
            name=result.node.name,
            kind=_get_node_kind(result.node),
            # The others, such as "partial success", are failures.
            status=ResultStatus(result.status if result.status in ResultStatus else "error"),
            failure_count=result.failures or 0,
            message=str(result.message),
            seconds=result.execution_time,
            query=getattr(result.node, "compiled_code", None),
            query_path=getattr(result.node, "compiled_path", None),
        )
        for result in dbt_results
        if result.status != "no-op"  # An exposure.
    ]
    return BuildResult(nodes, list(plan.get("selected", {}).values()), plan.get("refreshed", []))


def convert_manifest(dbt_manifest: Any) -> Manifest:
    nodes = {
        node_id: node
        for node_id, node in sorted((dbt_manifest.nodes | dbt_manifest.unit_tests).items())
        if node.config.enabled and node.resource_type in {*NodeKind, "snapshot"}
    }
    macros = {macro_id: macro.macro_sql for macro_id, macro in dbt_manifest.macros.items()}
    return Manifest(
        nodes={node_id: _convert_node(node) for node_id, node in nodes.items()},
        sources={node_id: _convert_source(node) for node_id, node in dbt_manifest.sources.items()},
        parent_ids={node_id: list(node.depends_on_nodes) for node_id, node in nodes.items()},
        exposures=[
            Exposure(
                e.name,
                next((node_id for node_id in e.depends_on.nodes if node_id in nodes), None),
                e.config.meta,
                e.original_file_path,
            )
            for e in dbt_manifest.exposures.values()
        ],
        macro_digest=compute_digest(macros),
        variable_names=sorted(dbt_manifest.env_vars),
    )


def _get_node_kind(node: Any) -> NodeKind:
    return NodeKind(node.resource_type) if node.resource_type in NodeKind else NodeKind.MODEL


def _convert_node(node: Any) -> Node:
    if (kind := _get_node_kind(node)) is NodeKind.UNIT_TEST:
        return Node(node.name, kind, compute_digest(node.checksum))
    config = {k: v for k, v in node.config.to_dict().items() if k not in {"meta", "tags", "docs"}}
    column_types = {name: column.data_type for name, column in node.columns.items()}
    unique_columns = ()
    if (test := getattr(node, "test_metadata", None)) and test.name in {"unique", "unique_key"}:
        unique_columns = tuple(test.kwargs.get("columns") or [test.kwargs["column_name"]])
    return Node(
        name=node.name
        if getattr(node, "is_latest_version", True) or not node.version
        else node.alias,
        kind=kind,
        definition_digest=compute_digest(
            node.checksum.checksum, node.raw_code, config, column_types
        ),
        materialization=node.config.materialized,
        path=RelationPath(node.database, node.schema, node.alias) if node.relation_name else None,
        layer=node.config.schema,
        history_key=_get_history_key(node),
        has_grants=bool(config.get("grants")),
        unique_columns=unique_columns,
        meta=node.config.meta,
        yaml_path=(node.patch_path or node.original_file_path).rpartition("://")[2],
    )


def _get_history_key(node: Any) -> tuple[str, ...] | None:
    if node.resource_type == "snapshot":
        return (node.config.snapshot_meta_column_names.dbt_scd_id or "dbt_scd_id",)
    is_kept = node.config.materialized == "incremental" and node.config.full_refresh is False
    return () if is_kept else None


def _convert_source(source: Any) -> SourceNode:
    limit = source.freshness and source.freshness.warn_after
    seconds = limit.count * PERIOD_SECONDS[limit.period] if limit and limit.count else None
    column_types = {name: column.data_type for name, column in source.columns.items()}
    mode, key = map(source.config.meta.get, ("mode", "key"))
    digest = compute_digest(source.relation_name, mode, key, column_types)
    return SourceNode(source.source_name, source.name, digest, seconds, is_managed=bool(mode))
