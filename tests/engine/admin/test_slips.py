"""Easy slips in a definition are refused at publishing, or taken as they were meant."""

import pytest

from engine.core.definition.compiler import compile_published
from engine.core.definition.yaml_source import YamlSource
from engine.core.errors import InvalidInput
from engine.flows.editing.controls import ABSENT, control, parse
from engine.flows.editing.edits import Edit, apply_edit
from engine.flows.editing.view import describe
from engine.flows.versions import check_flow
from engine.tools.catalog import registry

pytestmark = pytest.mark.django_db
HTTP = {"url": "https://shop.example/orders"}
ASKS = {"tool": "human", "config": {"prompt": "Refund {{ amount }}?"}}


@pytest.mark.parametrize(
    ("node", "place"),
    [
        ({"tool": "echo", "review": {"below": 80}}, "review.below"),
        (ASKS, "config.prompt"),
        ({"tool": "echo", "fallback": ASKS}, "fallback.config.prompt"),
        ({"tool": "tool_calls", "config": {"tools": {"ask": ASKS}}}, "config.tools.ask.config.prompt"),
        ({"tool": "http", "config": HTTP | {"headers": {"X-Id": "{{input.id}}"}}}, "config.headers.X-Id"),
    ],
)
def test_a_slip_is_a_fault_at_publishing_and_a_stored_version_with_it_stays_readable(node, place):
    definition = {"name": "slip", "nodes": {"a": node}}
    with pytest.raises(InvalidInput) as refused:
        check_flow(definition)
    assert [".".join(fault.path) for fault in refused.value.faults] == [f"nodes.a.{place}"]
    assert not compile_published(definition, registry(), {}).unreadable


def test_braces_for_another_program_or_a_users_own_tool_publish():
    nodes = {
        "a": {"tool": "http", "config": HTTP | {"headers": {"X-Format": "{{.Name}} {{ json . }}"}}},
        "b": {"tool": "probe", "config": {"key": "{{ input.id }}"}, "review": {"below": 1}},
    }
    assert list(check_flow({"name": "meant", "nodes": nodes}).nodes) == ["a", "b"]


@pytest.mark.parametrize(
    ("type", "text", "value"),
    [
        ("number", ".8", 0.8),
        (["number", "null"], " -.5", -0.5),
        ("integer", "+05", 5),
        ("number", "1e2", 100.0),
        ("number", "0,8", "0,8"),
        ("any", "+4412345", "+4412345"),
    ],
)
def test_a_number_field_takes_numbers_as_people_type_them(type, text, value):
    assert parse(text, control(("x",), ABSENT, {"type": type}).kind) == value


def test_a_rename_is_followed_in_review_lead():
    text = """\
name: led
defaults: {review: {lead: [mail]}}
nodes:
  mail: {tool: echo}
  ask: {tool: echo, needs: [mail], review: {lead: [mail.body, input.mail, mailer.mail]}}
  calls: {tool: tool_calls, config: {tools: {echo: {review: {lead: ['mail.body']}}}}}
"""
    after = YamlSource(apply_edit(text, Edit(do="rename", node="mail", text="post"))[0]).value
    assert after["defaults"]["review"]["lead"] == ["post"]
    assert after["nodes"]["ask"]["review"]["lead"] == ["post.body", "input.mail", "mailer.mail"]
    assert after["nodes"]["calls"]["config"]["tools"]["echo"]["review"]["lead"] == ["post.body"]


def test_only_a_tool_with_restricted_inputs_has_the_control_for_them():
    text = "name: x\nnodes: {a: {tool: echo}, b: {tool: http, allow_inputs: [url, query]}}"
    assert "allow_inputs" not in describe(text, None, "a")["panel"]
    assert "url\nquery</textarea>" in describe(text, None, "b")["panel"]
