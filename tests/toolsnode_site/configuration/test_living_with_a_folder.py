"""What a team meets once its files are written by hand, checked in CI, and exported over."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.core.definition.yaml_source import YamlSource, to_yaml
from engine.flows.folders import InvalidFiles
from engine.models import Callback, Schedule
from review.models import Queue
from tests.toolsnode_site.configuration.test_apply import command, counts, write

FLOW = "name: hello\nnodes: {say: {tool: echo}}\n"
QUEUE = "kind: queue\nname: money\nguidelines: |\n  Check the sum.\n  Then the date.\n"
NIGHT = """\
# Before the bank opens.
kind: schedule
name: night
flow: hello
user: operator
cron: 0 3 * * *  # Agreed with finance.
enabled: true
input: {day: 2027-01-01, code: "007"}
"""


@pytest.fixture
def site(users, tmp_path):
    write(tmp_path, {"hello.yaml": FLOW, "money.yaml": QUEUE, "night.yaml": NIGHT})
    command("apply", tmp_path)
    Queue.objects.exclude(name="money").delete()
    return tmp_path


def test_an_export_leaves_a_file_with_a_block_of_text_alone(site):
    assert command("export", site)[0] == ""


def test_the_line_ends_of_a_browser_are_no_difference(site):
    Queue.objects.update(guidelines="Check the sum.\r\nThen the date.")
    assert command("export", site)[0] == command("apply", site)[0] == ""


def test_an_export_changes_only_the_keys_that_differ(site):
    Schedule.objects.update(cron="0 5 * * *", time_zone="Europe/Berlin")
    command("export", site)
    assert (site / "night.yaml").read_text() == NIGHT.replace("0 3", "0 5") + "time_zone: Europe/Berlin\n"


def test_an_export_switches_on_what_its_file_had_switched_off(site):
    write(site, {"night.yaml": NIGHT.replace("true", "false")})
    command("export", site)
    assert (site / "night.yaml").read_text() == NIGHT


def test_text_of_several_lines_is_compared_and_exported_line_by_line(site):
    write(site, {"money.yaml": QUEUE.replace("date", "name")})
    assert "   Check the sum.\n-  Then the date.\n+  Then the name.\n" in command("apply", site)[0]
    Queue.objects.update(guidelines="One.\nTwo.")
    command("export", site)
    assert (site / "money.yaml").read_text().endswith("guidelines: |-\n  One.\n  Two.\n")


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text("a #:-.\n\n\r\t\0\x85\ufeff\u2028é"))
def test_any_text_is_read_back_as_it_was_written(text):
    value = {"text": text, "list": [text, {text: text}]}
    assert YamlSource(to_yaml(value)).value == value


def test_the_faults_of_all_files_are_reported_together(users, tmp_path):
    files = {
        "hello.yaml": FLOW.replace("echo", "ecoh"),
        "money.yaml": "{kind: queue, name: money, guideline: x}",
        "night.yaml": NIGHT.replace("operator", "nobody"),
        "other.yaml": "{kind: queue, name: other, undo_seconds: 9999}",
        "sound.yaml": "{kind: channel, name: chat, queue: money, address: 'https://chat.example/'}",
    }
    write(tmp_path, files)
    before = counts()
    with pytest.raises(InvalidFiles) as refusal:
        command("apply", tmp_path)
    found = sorted((each.path.stem, each.fault.path[-1]) for each in refusal.value.faults)
    assert found == [("hello", "tool"), ("money", "guideline"), ("night", "user"), ("other", "undo_seconds")]
    assert counts() == before


def test_an_address_that_has_become_a_secret_leaves_its_file(site):
    write(
        site,
        {"done.yaml": "# Ours.\nkind: callback\nname: done\nflow: hello\naddress: https://erp.example/\n"},
    )
    command("apply", site)
    Callback.objects.update(address="https://erp.example/?key=s3cr3t")
    command("export", site)
    assert (site / "done.yaml").read_text().endswith("# Ours.\nkind: callback\nname: done\nflow: hello\n")
    assert command("export", site)[0] == command("apply", site)[0] == ""
