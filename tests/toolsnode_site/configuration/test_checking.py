"""`flow check FOLDER`, as CI runs it."""

import pytest

from engine.flows.folders import InvalidFiles
from tests.examples.test_accounts_payable import EXAMPLE
from tests.toolsnode_site.configuration.test_apply import command, write


def test_a_standalone_check_needs_no_example_set_or_user(db):
    assert "invoice.yaml is valid." in command("flow", "check", EXAMPLE, "--standalone")[0]
    assert "is valid." in command("flow", "check", EXAMPLE / "flows/invoice.yaml", "--standalone")[0]
    with pytest.raises(InvalidFiles, match="Unknown example set"):
        command("flow", "check", EXAMPLE)


def test_the_files_with_a_kind_are_checked_too(db, tmp_path):
    write(tmp_path, {"a.yaml": "{name: a, nodes: {b: {tool: echo}}}", "q.yaml": "{kind: queu, name: q}"})
    with pytest.raises(InvalidFiles, match="Unknown kind 'queu'"):
        command("flow", "check", tmp_path)
