"""Follows the tutorial and the how-tos: saves their files, runs their commands, and compares the answers."""

import json
import re

import pytest

from tests.support.deployment import ROOT
from tests.support.instructions import includes, run_commands
from tests.support.model import calls


def follow(deploy, page, **settings):
    """Returns the folder in which the page's commands ran."""
    site = deploy(seeded=False, start=False, env=settings)
    text = (ROOT / "docs" / page).read_text().replace("8000", str(site.port))
    blocks = re.findall(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', text, re.M | re.S)
    for _, name, code in blocks:
        if name:
            (site.folder / name).write_text(code)
    script = "".join(code for language, _, code in blocks if language == "sh")
    output = run_commands(site, script)

    runs = [json.loads(line) for line in output.splitlines() if line.startswith('{"id"')]
    shown = [json.loads(code) for language, _, code in blocks if language == "json"]
    assert [includes(*pair) for pair in zip(runs, shown, strict=True)] == [True] * len(shown)
    assert len(shown) >= 2
    return site.folder


@pytest.mark.parametrize("page", ["tutorial.md", "payments.md", "events.md", "corrections.md", "mending.md"])
def test_the_page_does_what_it_says(deploy, page):
    folder = follow(deploy, page)
    if page == "payments.md":
        assert len((folder / "payments.txt").read_text().splitlines()) == 1


def test_the_page_on_agents_does_what_it_says(deploy, model):
    model.script = [
        calls(("find_order", {"order": "1042"})),
        calls(("refund", {"order": "1042", "amount": 90})),
        "We have refunded 15 euros.",
        "We are sorry about the lid, and have refunded 15 euros.",
    ]
    folder = follow(deploy, "agents.md", TOOLSNODE_LLM_URL=model.url)
    assert (folder / "refunds.txt").read_text().split() == ["c-7", "1042", "15.0"]
    assert (len(model.requests), model.told(2)[0]["comment"]) == (4, "Only the lid.")
    assert "c-7" not in json.dumps(model.requests)
