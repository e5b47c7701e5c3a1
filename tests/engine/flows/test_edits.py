"""The canvas's edits, as changes to a text."""

import json
import random
import re

import pytest

from engine.core.definition.yaml_source import YamlSource
from engine.core.errors import InvalidInput
from engine.flows.editing.controls import control, parse
from engine.flows.editing.edits import Edit, apply_edit
from engine.flows.editing.view import describe

pytestmark = pytest.mark.django_db

TEXT = """\
# About the flow
name: demo
x-unknown: {z: 1, a: null, big: 123456789012345678901234567890, fine: 0.10000000000000002, e: 1.50e3}
when: 2024-01-01T10:00:00.10Z
nodes:
  # Above first
  first:
    tool: echo  # Beside the tool
    review: null
    input:
      text: '{{ input.first }}'

  # Above second
  second:
    tool: echo
    needs:
      - first
    description: |
      Two
      lines
  # Above third
  third:
    tool: echo
    input: {a: "{{ first.text }}", b: "{{ second.first }}"}
    optional: [second]
# Above the output
output:
  all: "{{ first }}"
"""


def edited(source=TEXT, **edit):
    return apply_edit(source, Edit(**edit))[0]


def nodes(text):
    return YamlSource(text).value["nodes"]


def test_an_edit_changes_its_own_line_and_no_other():
    assert edited(do="set", path=("name",), text="other") == TEXT.replace("name: demo", "name: other")


@pytest.mark.parametrize("node", ["first", "second", "third"])
def test_a_new_key_goes_above_the_next_nodes_comment_and_leaves_no_trace(node):
    path = ("nodes", node, "retry", "attempts")
    text = edited(do="set", path=path, text="3", kind="any")
    assert re.search(r"\n    retry:\n      attempts: 3\n\n? *# Above", text)
    assert edited(text, do="set", path=path, text="") == TEXT


@pytest.mark.parametrize("node", ["first", "second", "third"])
def test_deleting_a_node_unlists_it_and_keeps_the_others_comments(node):
    text = edited(do="delete", node=node)
    assert set(nodes(text)) == {"first", "second", "third"} - {node}
    assert all(node not in each.get("needs", []) + each.get("optional", []) for each in nodes(text).values())
    assert all(f"# Above {other}\n  {other}:" in text for other in nodes(text))
    assert "# Above the output\noutput:" in text


def test_a_rename_is_followed_by_expressions_and_lists():
    expected = TEXT
    for old in ("  first:", "- first", "{{ first"):
        expected = expected.replace(old, old.replace("first", "起点"))
    assert edited(do="rename", node="first", text="起点") == expected


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("first {{- first.first|first }} 'first'", "first {{- b.first|first }} 'first'"),
        ("{{ first['first'] ~ ' first ' }}", "{{ b['first'] ~ ' first ' }}"),
        ("{% if first %}{{ dict(first=first) }}{% endif %}", "{% if b %}{{ dict(first=b) }}{% endif %}"),
        ("{% for first in input.x %}{{ first }}{% endfor %}", None),
        ("{% raw %}{{ first }}{% endraw %}{{ first }}", "{% raw %}{{ first }}{% endraw %}{{ b }}"),
    ],
)
def test_a_rename_leaves_words_that_only_look_alike(before, after):
    text = edited(do="set", path=("nodes", "third", "review", "prompt"), text=before)
    text = edited(text, do="set", path=("nodes", "third", "config", "x"), text="{{ first }}")
    third = nodes(edited(text, do="rename", node="first", text="b"))["third"]
    assert (third["review"]["prompt"], third["config"]["x"]) == (after or before, "{{ first }}")


@pytest.mark.parametrize(
    ("edit", "why"),
    [
        ({"do": "rename", "node": "first", "text": "second"}, "already a node"),
        ({"do": "rename", "node": "first", "text": "input"}, "meaning of its own"),
        ({"do": "rename", "node": "first", "text": "1 a"}, "no digit first"),
        ({"do": "connect", "node": "first", "other": "third"}, "cycle"),
        ({"do": "delete", "node": "fourth"}, "no node"),
        ({"do": "set", "text": "x"}, "cannot make this change"),
    ],
)
def test_a_refused_edit_says_why(edit, why):
    with pytest.raises(InvalidInput, match=why):
        edited(**edit)


def test_disconnecting_removes_the_inputs_that_read_the_node_but_no_condition():
    third = nodes(edited(do="disconnect", node="third", other="second"))["third"]
    assert third == {"tool": "echo", "input": {"a": "{{ first.text }}"}}
    text = edited(do="set", path=("nodes", "third", "when"), text="{{ second.ok }}")
    with pytest.raises(InvalidInput, match="in its when"):
        edited(text, do="disconnect", node="third", other="second")


def test_before_takes_a_boolean_or_a_rule_that_follows_a_rename():
    path = ("nodes", "third", "review", "before")
    assert nodes(edited(do="set", path=path, kind="any", text="true"))["third"]["review"]["before"] is True
    text = edited(do="set", path=path, kind="any", text="{{ second.total > 1000 }}")
    renamed = nodes(edited(text, do="rename", node="second", text="order"))
    assert renamed["third"]["review"]["before"] == "{{ order.total > 1000 }}"
    with pytest.raises(InvalidInput, match="before"):
        edited(text, do="disconnect", node="third", other="second")


def test_a_new_node_takes_the_inputs_that_it_needs_from_upstream():
    text, name = apply_edit(TEXT, Edit(do="add", path=("tool", "keywords"), other="second"))
    assert nodes(text)[name] == {
        "tool": "keywords",
        "needs": ["second"],
        "input": {"text": "{{ first.text }}"},
    }


@pytest.mark.parametrize("node", ["a", "b", "c"])
def test_editing_one_node_leaves_those_that_share_its_anchor(node):
    text = "nodes:\n  a: &base\n    tool: echo\n    retry: {attempts: 2}\n  b: *base\n  c:\n    <<: *base\n"
    after = nodes(edited(text, do="set", path=("nodes", node, "retry", "attempts"), text="5", kind="any"))
    assert {name: each["retry"]["attempts"] for name, each in after.items()} == {
        "a": 2,
        "b": 2,
        "c": 2,
        node: 5,
    }


def test_json_becomes_yaml_with_the_same_values():
    definition = YamlSource(TEXT).value
    text = edited(json.dumps(definition, indent=2), do="set", path=("name",), text="demo")
    assert repr(YamlSource(text).value) == repr(definition)
    assert text.count("\n") > 20


VALUES = ["12", "null", "yes", "a: b # c", "x\ny", " x\n", "\0", "😀", "=", "2024-01-01", "{{ a }}", "- x"]
VALUES += [10**30, 0.1, 1e22, True, None, [], {}, ["a, b", "?", 1], {"k": {"l": ["m\nn"]}}]


@pytest.mark.parametrize("seed", range(8))
def test_whatever_a_control_shows_is_stored_as_it_was_and_nothing_else_changes(seed):
    chance, text, expected = random.Random(seed), TEXT, YamlSource(TEXT).value
    for _ in range(12):
        node, key, value = chance.choice(list(expected["nodes"])), chance.choice("abc"), chance.choice(VALUES)
        shown = control(("nodes", node, "input", key), value, {})
        assert parse(shown.text, shown.kind) == value
        text = edited(text, do="set", path=("nodes", node, "input", key), text=shown.text, kind=shown.kind)
        expected["nodes"][node].setdefault("input", {})[key] = value
        assert repr(YamlSource(text).value) == repr(expected)
        assert re.findall(r"# [AB].*", text) == re.findall(r"# [AB].*", TEXT)


@pytest.mark.parametrize("seed", range(4))
def test_a_definition_of_any_shape_can_be_shown(seed):
    chance = random.Random(seed)
    keys = ["tool", "flow", "config", "input", "needs", "review", "map", "output_schema", "retry"]
    for _ in range(15):
        node = {"tool": chance.choice(["http", "llm", "tool_calls", "echo"])}
        node |= {key: chance.choice(VALUES) for key in chance.sample(keys, 3)}
        flow = {key: chance.choice(VALUES) for key in ("name", "input_schema", "defaults", "output")}
        for selected in ("", "a"):
            shown = describe(json.dumps(flow | {"nodes": {"a": node}}), None, selected)
            assert shown["faults"]
            assert 'data-name="a"' in shown["canvas"]
