import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from engine.flows.versions import check_flow

ROOT = Path(__file__).parents[3]
REFERENCE = (ROOT / "docs/tools.md").read_text()


@pytest.fixture
def how_to(tmp_path):
    """A folder with the how-to's files. Each block of code starts with the name of its own."""
    blocks = re.findall(r"```\w+\n# (\S+)\n(.*?)```", (ROOT / "docs/writing-tools.md").read_text(), re.DOTALL)
    (folder := tmp_path / "how-to").mkdir()
    for name, code in blocks:
        with (folder / name).open("a") as file:
            file.write(code)
    return folder


def test_the_how_tos_tests_pass_without_django_settings(how_to):
    env = {"PYTHONPATH": str(ROOT), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(
        [sys.executable, "-m", "pytest"], cwd=how_to, env=env, capture_output=True, text=True
    )
    assert "5 passed" in done.stdout, done.stdout


def test_the_how_tos_flow_runs(how_to, deploy):
    env = {"PYTHONPATH": f"{ROOT}{os.pathsep}{how_to}", "TOOLSNODE_TOOLS": "shop_tools"}
    site = deploy(env=env, start=False)
    site.cli("flow", "import", how_to / "order.yaml")
    run = json.loads(site.cli("run", "order", "--input", '{"item": "Kettle"}', "--wait").stdout)
    assert run["output"] == {"approve": {"approved": True}}


def test_the_references_examples_can_be_published(api_as, settings):
    for name in ("order_lookup", "pay_back"):
        api_as("admin").publish({"name": name, "nodes": {"only": {"tool": "echo"}}})
    for name, value in re.findall(r"^(TOOLSNODE_\w+)='(.*?)'", REFERENCE, re.DOTALL | re.MULTILINE):
        setattr(settings, name, json.loads(value))
    nodes = YAML(typ="safe").load("".join(re.findall(r"```yaml\n(.*?)```", REFERENCE, re.DOTALL)))
    assert set(check_flow({"name": "examples", "nodes": nodes}).nodes) == set(nodes)


def test_the_reference_has_every_setting():
    names = set(re.findall(r"TOOLSNODE_\w+", (ROOT / "toolsnode_site/settings/tools.py").read_text()))
    assert {name for name in names if name not in REFERENCE} == set()
