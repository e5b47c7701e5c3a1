import os
import re

import pytest

from tests.support.deployment import ROOT
from tests.support.processes import free_port

CLUSTER = {
    "DATABASE_URL": f"postgresql://someone:hidden@127.0.0.1:{free_port()}/name",
    "REDIS_URL": f"redis://127.0.0.1:{free_port()}",
    "TOOLSNODE_SECRET_KEY": "only-for-tests",
}


@pytest.mark.parametrize(
    ("env", "words"),
    [
        (CLUSTER | {"REDIS_URL": None}, "DATABASE_URL is set but REDIS_URL is not"),
        (CLUSTER | {"DATABASE_URL": None}, "REDIS_URL is set but DATABASE_URL is not"),
        (CLUSTER | {"TOOLSNODE_SECRET_KEY": None}, "needs TOOLSNODE_SECRET_KEY"),
        (CLUSTER | {"DATABASE_URL": "mysql://someone:hidden@127.0.0.1/name"}, "DATABASE_URL must be a URL"),
        (CLUSTER | {"REDIS_URL": "redis://127.0.0.1:port"}, "REDIS_URL must be a URL"),
        (CLUSTER, "Cannot reach the database in DATABASE_URL"),
        ({"TOOLSNODE_LEASE_SECONDS": "soon"}, "TOOLSNODE_LEASE_SECONDS"),
        ({"TOOLSNODE_MAX_NODES": "many"}, "TOOLSNODE_MAX_NODES"),
        ({"TOOLSNODE_LEASE_SECONDS": "5m"}, "in plain digits"),
        ({"TOOLSNODE_LEASE_SECONDS": "0"}, "TOOLSNODE_LEASE_SECONDS must be a number above 0"),
        (
            {"TOOLSNODE_CONNECTION_ERP": "http://me:hidden@127.0.0.1"},
            "CONNECTION_ERP must be an http or https",
        ),
        ({"TOOLSNODE_HTTPS": "ture"}, "TOOLSNODE_HTTPS"),
        ({"TOOLSNODE_HOME": f"{os.devnull}/home"}, "TOOLSNODE_HOME: cannot make"),
        ({"TOOLSNODE_TOOLS": "no_such_module"}, "no_such_module"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_setting_gets_a_plain_message(deploy, env, words):
    result = deploy(start=False).cli("serve", "--port", 0, env=env, check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert words in result.stderr
    assert "Traceback" not in result.stderr
    assert "hidden" not in result.stderr


def test_processes_that_start_at_once_share_one_key_and_one_migration(deploy):
    site = deploy(seeded=False, start=False)
    code = "from django.conf import settings; print(settings.SECRET_KEY, User.objects.count())"
    processes = [site.spawn("shell", "-v0", "-c", code) for _ in range(3)]
    assert [process.wait() for process in processes] == [0, 0, 0]
    key = site.home / "secret_key"
    assert {process.output for process in processes} == {f"{key.read_text()} 0\n"}
    assert key.stat().st_mode & 0o077 == 0


def test_a_cluster_asks_to_be_migrated_and_two_may_do_it_at_once(deploy):
    site = deploy("cluster", seeded=False, start=False)
    assert "Run: toolsnode migrate" in site.cli("serve", "--port", 0, check=False).stderr
    assert [process.wait() for process in [site.spawn("migrate"), site.spawn("migrate")]] == [0, 0]
    site.cli("user", "add", "first", "--role", "admin")


def test_https_passes_djangos_deployment_checks(deploy):
    site = deploy(start=False, env={"TOOLSNODE_HTTPS": "1"})
    assert "no issues" in site.cli("check", "--deploy", "--fail-level", "WARNING").stdout


def test_every_setting_is_documented():
    source = "".join(path.read_text() for path in (ROOT / "toolsnode_site/settings").glob("*.py"))
    documented = (ROOT / "docs/settings.md").read_text()
    assert [name for name in re.findall(r'"(TOOLSNODE_\w+)"', source) if f"`{name}`" not in documented] == []
