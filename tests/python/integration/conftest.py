import os
import uuid
from contextlib import suppress

import pytest
from google.api_core.exceptions import NotFound
from google.cloud.bigquery import Client
from support import googlesql
from support.bigquery import create_client
from support.harness import Headrace
from zetasql.core.exceptions import ServerError


@pytest.fixture
def bigquery_settings(request):
    """Settings for empty datasets: in HEADRACE_TEST_PROJECT if it is set, else in the emulator."""
    if not (project := os.environ.get("HEADRACE_TEST_PROJECT")):
        yield request.getfixturevalue("bigquery")
        return
    settings = {
        k: v
        for k, v in os.environ.items()
        if k.startswith(("BIGQUERY_", "GOOGLE_", "DBT_ENV_SECRET_"))
    }
    settings |= {
        "BIGQUERY_PROJECT": project,
        "BIGQUERY_DATASET": f"headrace_check_{uuid.uuid4().hex[:8]}",
    }
    yield settings
    for layer in ("raw", "staging", "intermediate", "marts", "unpublished"):
        create_client(settings).delete_dataset(
            f"{settings['BIGQUERY_DATASET']}_{layer}", delete_contents=True, not_found_ok=True
        )


@pytest.fixture
def bigquery_headrace(tmp_path, bigquery_settings):
    """A runner with no DuckDB history of its settings."""
    return Headrace(tmp_path / "cloud", env=bigquery_settings | {"DBT_TARGET": "bigquery"})


class StatementLog(dict):
    """Maps each statement to the schemas of its tables. `schemas` caches those by table."""

    def __init__(self):
        self.schemas = {}


@pytest.fixture
def recorded_statements(monkeypatch):
    """Record each statement with the schemas of its tables, and analyze all at teardown."""
    statements = StatementLog()
    schemas = statements.schemas

    def wrap_with_recorder(send):
        def record(client, query, *args, **kwargs):
            names = set(googlesql.TABLE_NAME.findall(query))
            for name in names - schemas.keys():
                with suppress(NotFound):
                    schemas[name] = {
                        f.name: f.field_type for f in client.get_table(".".join(name)).schema
                    }
            statements[query] = {name: schemas[name] for name in names & schemas.keys()}
            return send(client, query, *args, **kwargs)

        return record

    for method in ("query", "query_and_wait"):
        monkeypatch.setattr(Client, method, wrap_with_recorder(getattr(Client, method)))
    yield statements
    invalid = []
    for sql, tables in statements.items():
        try:
            googlesql.analyze(sql, tables)
        except ServerError as error:
            invalid.append(f"{error}: {' '.join(sql.split())}")
    assert statements and not invalid, "\n".join(invalid)
