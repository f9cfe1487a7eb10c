from contextlib import contextmanager

import pytest
from dbt_common.tests import enable_test_caching
from fakes.servers import *  # noqa: F403 (fixtures)
from support.databases import create_database, database  # noqa: F401 (fixtures)
from support.harness import ROOT, Headrace, copy_if_absent, skip_unless

# dbt then parses each Jinja text once in a process.
enable_test_caching()


@contextmanager
def create_runner(name, tmp_path, tmp_path_factory):
    """dbt reuses a partial parse only for the same paths. So a worker's tests all run in the
    directory `name`, which is moved under `tmp_path` after each."""
    worker_directory = tmp_path_factory.getbasetemp()
    saved_parse_path = worker_directory / f"{name}_parse.msgpack"
    runner = Headrace(worker_directory / name, saved_parse_path=saved_parse_path)
    runner.directory.mkdir()
    yield runner
    copy_if_absent(runner.partial_parse_path, saved_parse_path)
    runner.directory.rename(tmp_path / name)


@pytest.fixture
def headrace(tmp_path, tmp_path_factory):
    """A runner on this repository's project, with an empty data directory."""
    with create_runner("checkout", tmp_path, tmp_path_factory) as runner:
        yield runner


@pytest.fixture
def editable_project(tmp_path, tmp_path_factory):
    """A runner on a project written by `init`, which the test may edit."""
    with create_runner("editable", tmp_path, tmp_path_factory) as runner:
        runner("init", runner.directory / "project")
        runner.project_root = runner.directory / "project"
        yield runner


@pytest.fixture
def empty_project(tmp_path, tmp_path_factory):
    """As `editable_project`, with no built-in pipeline."""
    with create_runner("empty", tmp_path, tmp_path_factory) as runner:
        runner("init", runner.directory / "project", "--empty")
        runner.project_root = runner.directory / "project"
        yield runner


@pytest.fixture(scope="session")
def real_data():
    directory = ROOT.parent / "shared" / "data"
    skip_unless(directory.is_dir(), "the public data sets in ../shared/data")
    return directory
