"""Follows the README of examples/accounts-payable."""

import json
import re
import shutil

from tests.support.deployment import ROOT
from tests.support.instructions import includes, run_commands
from tests.support.processes import free_port

EXAMPLE = ROOT / "examples/accounts-payable"


def test_a_corrected_invoice_is_paid_once_and_a_declined_one_is_not(deploy, mode):
    site = deploy(mode, seeded=False, start=False)
    shutil.copytree(EXAMPLE, site.folder / "project", ignore=shutil.ignore_patterns(".toolsnode", "samples"))
    ports = {"8000": str(site.port), "8001": str(free_port())}
    text = re.sub(r"\b800[01]\b", lambda found: ports[found[0]], (EXAMPLE / "README.md").read_text())
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", text, re.M | re.S)
    script = "".join(code for language, code in blocks if language == "sh")
    if mode == "cluster":
        site.cli("migrate", "--skip-checks")
        script = script.replace("toolsnode serve", "toolsnode worker &\ntoolsnode serve")

    output = run_commands(site, f"cd project\n{script}")

    assert "5 passed, 0 failed." in output and "so someone else must decide" in output
    printed = [json.loads(line) for line in output.splitlines() if line.startswith(('{"id"', '[{"id"'))]
    shown = [json.loads(code) for language, code in blocks if language == "json"]
    assert [includes(*pair) for pair in zip(printed, shown, strict=True)] == [True] * 3
    paid, _, [payment] = printed
    assert payment["reference"] == paid["id"]
    assert paid["steps"]["read"]["proposal"]["total"] == 4800
    assert paid["output"]["paid"]["booking"] == f"B-{payment['id'][:8]}"
