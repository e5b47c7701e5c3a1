"""The command, in a Python that something else has prepared."""

import subprocess
import sys

from django.conf import settings

# What OpenTelemetry's Django instrumentation does as Python starts, when no settings module is named.
INSTRUMENT = """
from django.conf import settings
settings.configure()
settings.MIDDLEWARE = ["django.middleware.gzip.GZipMiddleware"]
import atexit
atexit.register(lambda: print(*settings.MIDDLEWARE[:2], file=sys.stderr))
"""


def cli_after(site, code, *arguments):
    command = [sys.executable, "-c", f"import sys\n{code}\nfrom toolsnode_site.cli import main\nmain()"]
    env = site.environ({"DJANGO_SETTINGS_MODULE": None})
    return subprocess.run([*command, *arguments], env=env, cwd=site.folder, capture_output=True, text=True)


def test_a_command_runs_under_opentelemetry_instrument_and_keeps_its_middleware(deploy):
    site = deploy(start=False)
    (site.folder / "flow.yaml").write_text("{name: traced, nodes: {a: {tool: probe}}}")
    site.cli("flow", "import", "flow.yaml")
    result = cli_after(site, INSTRUMENT, "run", "traced", "--input", "{}", "--wait")
    assert (result.returncode, site.probe.count()) == (0, 1), result.stderr
    added, own = result.stderr.splitlines()[-1].split()
    assert added.endswith("GZipMiddleware") and own == settings.MIDDLEWARE[0]


def test_an_old_sqlite_is_refused_before_a_database_is_made(deploy):
    site = deploy(start=False, seeded=False)
    result = cli_after(site, "import sqlite3; sqlite3.sqlite_version_info = (3, 34, 1)", "token", "list")
    assert (
        result.returncode == 1 and "needs SQLite 3.35 or newer, and this Python has 3.34.1" in result.stderr
    )
    assert not list(site.home.glob("*.sqlite3"))
