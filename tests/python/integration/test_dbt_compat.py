"""Each use of dbt's private API still has its effect in the installed dbt."""

import json
import subprocess
import sys

import duckdb
import pytest
from dbt.adapters.base.impl import DEFAULT_BASE_BEHAVIOR_FLAGS
from dbt.cli.main import dbtRunner
from dbt_common.clients.jinja import get_template

from headrace.dbt import compat
from headrace.dbt.manifest import NodeKind, ResultStatus
from headrace.dbt.template_cache import TemplateCache
from loaders.warehouses.records import RelationPath

FILES = {
    "dbt_project.yml": "name: small\nprofile: small\nflags: {send_anonymous_usage_stats: false}",
    "profiles.yml": "small: {target: a, outputs: {a: {type: duckdb, path: small.duckdb}}}",
    "models/value.sql": "select {{ env_var('VALUE') }} as n union all select 1",
    "macros/own.sql": "{% macro own() %}{% endmacro %}",
    "models/schema.yml": """
models: [{name: value, config: {meta: {a: 1}}, columns: [{name: n, data_tests: [unique]}]}]
sources: [{name: s, tables: [{name: t, config: {freshness: {warn_after: {count: 2, period: hour}}}}]}]
exposures:
  - {name: e, type: application, owner: {name: a}, depends_on: [ref('value')], config: {meta: {b: 2}}}
""",
}


@pytest.fixture
def dbt_manifest(tmp_path, monkeypatch):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("VALUE", "1")
    yield invoke_dbt("parse")
    compat.close_duckdb_connections()


def invoke_dbt(command, manifest=None, callbacks=None, flags=()):
    flags = [*flags, "--project-dir=.", "--profiles-dir=.", "--log-level=none"]
    return dbtRunner(manifest, callbacks).invoke([command, *flags]).result


def test_convert_manifest(dbt_manifest):
    manifest = compat.convert_manifest(dbt_manifest)
    (model_id, model), (test_id, test) = manifest.nodes.items()
    assert (model.path, model.meta, model.yaml_path) == (
        ("small", "main", "value"),
        {"a": 1},
        "models/schema.yml",
    )
    assert (test.kind, test.unique_columns, manifest.parent_ids[test_id]) == (
        NodeKind.DATA_TEST,
        ("n",),
        [model_id],
    )
    assert [source.warn_after_seconds for source in manifest.sources.values()] == [7200]
    assert [(e.model_id, e.meta) for e in manifest.exposures] == [(model_id, {"b": 2})]
    assert manifest.variable_names == ["VALUE"]
    dbt_manifest.macros["macro.small.own"].macro_sql += " "
    assert compat.convert_manifest(dbt_manifest).macro_digest != manifest.macro_digest


def test_convert_results_and_create_node_callback(dbt_manifest):
    names = []
    dbt_results = invoke_dbt("build", dbt_manifest, [compat.create_node_callback(names.append)])
    assert [
        (r.name, r.status, r.failure_count)
        for r in compat.convert_results(dbt_manifest, dbt_results).nodes
    ] == [
        ("value", ResultStatus.SUCCESS, 0),
        ("unique_value_n", ResultStatus.FAIL, 1),
    ]
    assert sorted(names) == ["e", "unique_value_n", "value"]


def test_tag_nodes(dbt_manifest):
    with compat.tag_nodes(dbt_manifest, ["model.small.value"]) as selector:
        flags = ["--indirect-selection=empty", "--select", selector]
        assert [r.node.name for r in invoke_dbt("build", dbt_manifest, flags=flags)] == ["value"]
    assert dbt_manifest.nodes["model.small.value"].tags == []


def test_redirect_relations(dbt_manifest):
    paths = {"model.small.value": RelationPath("small", "apart", "renamed")}
    with compat.redirect_relations(dbt_manifest, paths):
        invoke_dbt("run", dbt_manifest)
        assert dbt_manifest.flat_graph["nodes"]["model.small.value"]["schema"] == "apart"
    assert dbt_manifest.nodes["model.small.value"].schema == "main"
    with duckdb.connect("small.duckdb") as connection:
        assert connection.sql("select schema, name from (show all tables)").fetchall() == [
            ("apart", "renamed")
        ]


def test_share_duckdb_transaction(dbt_manifest):
    compat.close_duckdb_connections()
    with duckdb.connect("small.duckdb") as connection:
        connection.begin()
        with compat.share_duckdb_transaction(connection):
            invoke_dbt("run", dbt_manifest, flags=["--threads=1"])
        assert connection.sql("select count(*) from value").fetchall() == [(2,)]
        connection.rollback()
        assert connection.sql("show all tables").fetchall() == []


def test_reset_compiled_nodes(dbt_manifest, monkeypatch):
    invoke_dbt("run", dbt_manifest)
    node = dbt_manifest.nodes["model.small.value"]
    assert node.compiled and node.extra_ctes_injected
    compat.reset_compiled_nodes(dbt_manifest)
    monkeypatch.setenv("VALUE", "2")
    (result,) = invoke_dbt("run", dbt_manifest)
    assert result.node.compiled_code.startswith("select 2")


def test_restore_behavior_flags(dbt_manifest):
    original_count = len(DEFAULT_BASE_BEHAVIOR_FLAGS)
    with compat.restore_behavior_flags():
        invoke_dbt("run", dbt_manifest)
        assert len(DEFAULT_BASE_BEHAVIOR_FLAGS) > original_count
    assert len(DEFAULT_BASE_BEHAVIOR_FLAGS) == original_count


def test_close_duckdb_connections(dbt_manifest):
    def can_open_elsewhere():
        command = [sys.executable, "-c", "import duckdb; duckdb.connect('small.duckdb')"]
        return subprocess.run(command, capture_output=True).returncode == 0

    invoke_dbt("run", dbt_manifest)
    assert not can_open_elsewhere()
    compat.close_duckdb_connections()
    assert can_open_elsewhere()


def test_cache_compiled_templates(tmp_path):
    compat.cache_compiled_templates(TemplateCache(tmp_path))
    first, second = (get_template("{{ cached }}", {}) for _ in range(2))
    assert first.root_render_func.__code__ is second.root_render_func.__code__
    assert (first.render({"cached": 1}), second.render({"cached": 2})) == ("1", "2")
    assert get_template("{{ cached }}", {}, native=True).render({"cached": 3}) == 3
    assert len(list(tmp_path.iterdir())) == 2


SCHEMA_SCRIPT = """
import json, sys
from dbt.contracts.graph.nodes import ModelNode
from dbt.contracts.project import Project
from dbt_common.behavior_flags import BehaviorFlagRendered
from mashumaro.jsonschema import schema
from headrace.dbt import compat

calls, original = [], schema._default
schema._default = lambda *arguments: calls.append(1) or original(*arguments)
if sys.argv[1] == "short":
    compat.shorten_startup()
schemas = [ModelNode.json_schema(), Project.json_schema()]
flag = BehaviorFlagRendered({"name": "a", "default": True, "description": "b"}, {})
print(json.dumps([schemas, len(calls), flag._behavior_change_event.flag_source]))
"""


@pytest.mark.slow
def test_shorten_startup():
    (schemas, call_count, source), (short_schemas, short_call_count, short_source) = (
        json.loads(subprocess.check_output([sys.executable, "-c", SCHEMA_SCRIPT, mode]))
        for mode in ("plain", "short")
    )
    assert short_schemas == schemas and short_call_count < call_count / 5
    assert source != short_source == "dbt"
