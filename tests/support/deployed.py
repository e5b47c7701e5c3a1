"""Fixtures that make deployments. Each starts from a copy of one migrated database with the users in it."""

import functools
import json
import shutil
import subprocess
import uuid
from contextlib import ExitStack, closing, contextmanager

import pytest

from tests.support.deployment import Deployment
from tests.support.fork_server import ForkServer
from tests.support.services import Postgres, Redis

MODES = ["embedded", "cluster"]
_live = []
_shared = ExitStack()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.failed:
        for process in (process for deployment in _live for process in deployment.processes):
            report.sections.append((str(process.log), process.output[-6000:]))
    return report


@pytest.fixture(scope="session")
def fork_server():
    with closing(ForkServer()) as server:
        yield server


@pytest.fixture(scope="session")
def _deployments(_session_postgres, fork_server, tmp_path_factory):
    def blank(stack, mode, postgres, template="template1", cold=False):
        popen = subprocess.Popen if cold else fork_server.popen
        made = stack.enter_context(closing(Deployment(tmp_path_factory.mktemp(mode), popen=popen)))
        if mode == "cluster":
            made.postgres = postgres or _session_postgres()
            made.redis = stack.enter_context(Redis())
            made.env.update(
                DATABASE_URL=made.postgres.create_database(f"test_{uuid.uuid4().hex}", template),
                REDIS_URL=made.redis.url,
                TOOLSNODE_SECRET_KEY="only-for-tests",
            )
        return made

    @functools.cache
    def template(mode, postgres):
        with ExitStack() as stack:
            made = blank(stack, mode, postgres)
            if mode == "cluster":
                made.cli("migrate", "--skip-checks")
            made.cli("shell", "-c", "from tests.support.accounts import seed; seed('tokens.json')")
            return made

    @contextmanager
    def make(
        mode="embedded", *, env=None, workers=1, start=True, seeded=True, own_postgres=False, cold=False
    ):
        with ExitStack() as stack:
            postgres = stack.enter_context(Postgres()) if own_postgres and mode == "cluster" else None
            if not seeded:
                made = blank(stack, mode, postgres, cold=cold)
            else:
                source = template(mode, postgres)
                database = (source.env["DATABASE_URL"] or "").rpartition("/")[2]
                made = blank(stack, mode, postgres, database, cold)
                made.tokens = json.loads((source.folder / "tokens.json").read_text())
                if mode == "embedded":
                    shutil.copytree(source.home, made.home)
            made.env.update(env or {})
            _live.append(made)
            stack.callback(_live.remove, made)
            stack.callback(made.kill_all)
            if start:
                made.start(workers)
            yield made

    return make


@pytest.fixture(scope="session")
def shared_deployment(_deployments):
    """Takes a mode, and returns the session's deployment in that mode."""

    @functools.cache
    def shared(mode):
        _shared.callback(shared.cache_clear)
        return _shared.enter_context(_deployments(mode))

    with _shared:
        yield shared


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item, nextitem):
    """A parallel run has the tests of the shared deployments together, and ends those after the last."""
    yield
    if hasattr(item.config, "workerinput") and "shared_deployment" not in getattr(
        nextitem, "fixturenames", ()
    ):
        _shared.close()


@pytest.fixture(params=MODES)
def mode(request):
    return request.param


@pytest.fixture
def deployment(shared_deployment, mode):
    return shared_deployment(mode)


@pytest.fixture
def deploy(_deployments):
    """deploy(mode="embedded", env=None, workers=1, start=True, seeded=True, own_postgres=False, cold=False)

    `seeded=False` leaves the database empty. A cluster has a Redis of its own; with `own_postgres`,
    also a PostgreSQL that the test may restart. With `cold`, each process is a new Python that imports
    everything itself, rather than a fork of one that has the libraries loaded.
    """
    with ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(_deployments(*arguments, **options))
