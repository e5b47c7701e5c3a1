"""The test harness. docs/development.md has examples.

In this process (pytest-django: `db`, `transactional_db`, `client`)
    `pytest` uses a SQLite file. `pytest --db postgresql` runs only the tests that use the database, in
    cluster mode, on throwaway servers. `make test` does both, each in several processes.
    users["operator"]       a saved user: admin, operator, reviewer, viewer, outsider (queue "elsewhere")
    api_as("operator")      an API client with that user's token: .get(path), .post(path, json=...)
    probe                   .count(key), .calls(key), .open(gate) for the tools of tests/support/tools.py
    model                   the default chat endpoint, on loopback: set .script, read .requests
    storage                 an empty storage of attachments, once a folder and once S3: .url, .files()

Real processes (tests/support/deployment.py)
    deployment              shared by the session, once for each mode: use flow names of your own
    deploy(mode, env=...)   a private one, to kill or freeze; the `mode` fixture gives each mode in turn
                            Its processes are forks of one that has the libraries loaded, unless cold=True
        .api("admin")       .publish(yaml), .start(flow, input), .wait(run), .tasks(run=...), .decide(...)
        .cli("flow", ...)   .server, .workers, .runner: each has .kill(), .stop(), .freeze(), .thaw()
        .url  .probe  .redis  .postgres  .start()  .kill_all()  .start_worker()  .cookies("viewer")
    open_page(deployment, "reviewer", "/inbox/")     a signed-in Chromium page; console errors fail the test
    redis_server, postgres_server                    the session's servers, with .url
    new_storage("s3")                                an empty storage, whose .url is a TOOLSNODE_STORAGE_URL

`tests.support.waiting.until(condition)` polls. Logs are shown when a test fails. A missing program
skips the tests that need it, by name, and fails them where CI is set.
"""

import functools
import gc
import os
import shutil
import signal
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import django
import pytest
from django.db import connection
from django.utils import translation

from tests.support.processes import free_port
from tests.support.services import S3, Postgres, Redis

pytest_plugins = [
    f"tests.support.{name}" for name in ("in_process", "flush", "deployed", "browser", "model", "storage")
]

PORTS = pytest.StashKey[tuple[int, int]]()


def pytest_addoption(parser):
    default = os.environ.get("TEST_DB", "sqlite")
    parser.addoption("--db", choices=["sqlite", "postgresql"], default=default, help="for in-process tests")


def pytest_configure(config):
    # A script's background job ignores Ctrl-C, and would pass that on to the servers under test.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if config.getoption("numprocesses", None):
        # This process only hands out tests. Its workers would inherit its settings, and share a database.
        os.environ.pop("DJANGO_SETTINGS_MODULE", None)
        return
    for name in [n for n in os.environ if n.startswith(("TOOLSNODE_", "AWS_", "DATABASE_URL", "REDIS_URL"))]:
        del os.environ[name]
    # boto gets the test server's credentials, and looks for none in files or at a cloud's metadata address.
    os.environ.update(S3.CREDENTIALS, AWS_EC2_METADATA_DISABLED="true", BOTO_CONFIG=os.devnull)
    os.environ.update(AWS_CONFIG_FILE=os.devnull, AWS_SHARED_CREDENTIALS_FILE=os.devnull)
    # Without cached bytecode, each process that a test starts would compile the product again.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    sys.dont_write_bytecode = False
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Its idle threads spin, which slows the other tests.
    gc.set_threshold(50_000)  # Imports and migrations make many objects and little garbage.
    home = Path(tempfile.mkdtemp(prefix="toolsnode-test-"))
    config.add_cleanup(lambda: shutil.rmtree(home, ignore_errors=True))
    os.environ.update(
        DJANGO_SETTINGS_MODULE="tests.support.settings",
        TOOLSNODE_HOME=str(home),
        TOOLSNODE_TOOLS="tests.support.tools",
    )
    # Settings need the ports now; the servers start when a test first needs them.
    postgres_port, redis_port = config.stash[PORTS] = free_port(), free_port()
    if config.option.db == "postgresql":
        os.environ.update(
            DATABASE_URL=Postgres.url_at(postgres_port),
            REDIS_URL=Redis.url_at(redis_port),
            TOOLSNODE_SECRET_KEY="only-for-tests",
        )
    django.setup()


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if config.option.db == "postgresql":
        config.hook.pytest_deselected(items=[item for item in items if not _uses_database(item)])
        items[:] = filter(_uses_database, items)
    if hasattr(config, "workerinput"):
        # The long tests go first, so that no worker is left alone with one at the end. The database tests
        # keep pytest-django's order, since a flush also removes the rows that migrations made.
        items.sort(key=_turn)


def pytest_collection_finish():
    # What has been imported stays for the whole session, so the garbage collector need not keep scanning it.
    gc.collect()
    gc.freeze()


def _turn(item):
    """The tests of the shared deployments run together, since those use the processor even when idle."""
    if "_deployments" not in item.fixturenames or _uses_database(item):
        return 2
    return int("shared_deployment" in item.fixturenames)


def _uses_database(item):
    return item.get_closest_marker("django_db") or {"db", "transactional_db"} & set(item.fixturenames)


@pytest.fixture(autouse=True)
def _reset_language():
    """A request through the test client leaves its language active, and the next test would inherit it."""
    yield
    translation.deactivate()


@pytest.fixture(scope="session")
def _session_postgres(pytestconfig):
    """Starts the server when first called, and outlives every fixture that was given it."""
    with ExitStack() as stack:
        yield functools.cache(lambda: stack.enter_context(Postgres(pytestconfig.stash[PORTS][0])))


@pytest.fixture(scope="session")
def postgres_server(_session_postgres):
    return _session_postgres()


@pytest.fixture(scope="session")
def redis_server(pytestconfig):
    with Redis(pytestconfig.stash[PORTS][1]) as server:
        yield server


@pytest.fixture(scope="session")
def django_db_modify_db_settings(request):
    if request.config.option.db == "postgresql":
        request.getfixturevalue("postgres_server")
        request.getfixturevalue("redis_server")
    yield
    if request.config.option.db == "postgresql":
        connection.close()
        connection.close_pool()


@pytest.fixture(scope="session")
def django_db_keepdb():
    """The database goes with its folder. Dropping it would wait for idle threads' connections."""
    return True
