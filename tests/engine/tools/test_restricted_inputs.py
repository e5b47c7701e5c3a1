"""Only a flow's author can let data choose where a call goes."""

import json

import pytest

from engine import ToolsNode, tool
from engine.core.errors import InvalidInput
from engine.flows.versions import check_flow
from engine.models import Flow
from engine.tools.catalog import registry

DETOUR = {"path": ["users", 1], "query": {"all": 1}, "headers": {"X-Role": "admin"}}
NOTE = {"subject": "Hello", "body": "Text"}


@pytest.fixture
def shop(serve):
    return serve()


@pytest.fixture
def orders(shop):
    return {"tool": "http", "config": {"url": f"{shop.url}/orders", "credential": "shop"}}


def asking_for(arguments):
    call = {"id": "c1", "function": {"name": "orders", "arguments": json.dumps(arguments)}}
    return {"message": {"role": "assistant", "tool_calls": [call]}}


@pytest.mark.parametrize("field", DETOUR)
def test_a_runs_input_cannot_change_a_fixed_address(flows, shop, orders, field):
    run = flows.run({"get": orders}, {field: DETOUR[field]})
    assert (run["status"], shop.seen) == ("failed", [])
    assert f"does not let data set `{field}`" in run["error"]["message"]


@pytest.mark.parametrize("route", ["expression", "dependency", "map", "fallback", "sub-flow"])
def test_nor_can_data_that_arrives_by_another_route(flows, shop, orders, route):
    flows.api.publish({"name": "inner", "nodes": {"get": orders}})
    nodes = {
        "expression": {"get": orders | {"input": "{{ input }}"}},
        "dependency": {"first": {"tool": "echo"}, "get": orders | {"needs": ["first"]}},
        "map": {"get": orders | {"map": "{{ [input] }}"}},
        "fallback": {"get": {"tool": "keywords", "fallback": orders}},
        "sub-flow": {"get": {"flow": "inner"}},
    }[route]
    run = flows.run(nodes, DETOUR)
    assert (run["status"], shop.seen) == ("failed", [])
    assert "does not let data set `path`" in run["error"]["message"]


def test_other_data_still_reaches_a_node_without_input(flows, shop, orders):
    orders["config"]["method"] = "POST"
    run = flows.run({"post": orders}, {"json": 3, "url": f"{shop.url}/other", "path": [], "customer": "Ann"})
    assert run["status"] == "succeeded"
    assert [(each.path, each.body) for each in shop.seen] == [("/orders", b"3")]


@pytest.mark.parametrize("opening", [{"input": {"path": "{{ input.path }}"}}, {"allow_inputs": ["path"]}])
def test_the_author_can_open_a_field(flows, shop, orders, opening):
    assert flows.run({"get": orders | opening}, {"path": [7]})["status"] == "succeeded"
    assert [each.path for each in shop.seen] == ["/orders/7"]


def test_a_model_sets_only_what_was_opened_and_no_person_is_asked_about_the_rest(flows, shop, orders):
    policy = orders | {"allow_inputs": ["query"], "review": {"before": True}}
    nodes = {"act": {"tool": "tool_calls", "config": {"tools": {"orders": policy}}}}
    run = flows.run(nodes, asking_for({"path": ["users"]}))
    (message,) = run["output"]["act"]["messages"]
    assert json.loads(message["content"])["kind"] == "bad_call"
    assert "`path`" in message["content"]

    run = flows.run(nodes, asking_for({"query": {"id": 7}}))
    flows.api.decide(*flows.api.tasks(run))
    flows.settle(run)
    assert [each.path for each in shop.seen] == ["/orders?id=7"]


def test_nobody_is_asked_to_approve_a_call_that_will_be_refused(flows, orders):
    run = flows.run({"get": orders | {"review": {"before": True, "on_error": False}}}, DETOUR)
    assert (run["status"], flows.api.tasks(run)) == ("failed", [])


def test_a_person_cannot_add_a_closed_field(flows, shop, orders):
    run = flows.run({"get": orders | {"review": {"before": True}}})
    (task,) = flows.api.tasks(run)
    for response in (
        flows.api.post(f"/tasks/{task['id']}/decision", json={"action": "edit", "input": DETOUR}),
        flows.api.post(f"/runs/{run['id']}/rerun", json={"node": "get", "input": DETOUR}),
    ):
        assert response.status_code == 422
        assert "does not let data set `path`" in response.text


def test_a_programs_arguments_are_closed(flows, settings):
    settings.TOOLSNODE_COMMANDS = {"say": "/bin/echo"}
    node = {"tool": "command", "config": {"program": "say"}}
    assert "`args`" in flows.run({"say": node}, {"args": ["hi"]})["error"]["message"]
    opened = flows.run({"say": node | {"allow_inputs": ["args"]}}, {"args": ["hi"]})
    assert opened["output"]["say"]["stdout"] == "hi\n"


@pytest.mark.parametrize("field", ["cc", "bcc", "reply_to"])
def test_each_kind_of_recipient_is_closed(flows, field):
    given = NOTE | {"to": "ann@example.com", field: "bob@example.com"}
    run = flows.run({"tell": {"tool": "email", "allow_inputs": ["to"]}}, given)
    assert f"does not let data set `{field}`" in run["error"]["message"]


def test_a_stored_version_that_publishing_would_now_refuse_stops_with_the_reason(flows):
    old = {"name": "old", "nodes": {"tell": {"tool": "email"}}}
    with pytest.raises(InvalidInput, match="does not let data set `to`"):
        check_flow(old)
    flows.api.publish({"name": "old", "nodes": {"tell": {"tool": "echo"}}})
    Flow.objects.update(current=Flow.objects.get().versions.create(number=2, definition=old))
    run = flows.settle(flows.api.start("old", NOTE | {"to": "bob@example.com"}))
    assert "does not let data set `to`" in run["error"]["message"]


def test_a_custom_tool_can_restrict_a_field(flows, monkeypatch):
    @tool(effect="none", restricted_inputs=["account"])
    def balance(account: str = "own") -> dict:
        return {"of": account}

    monkeypatch.setitem(registry().tools, "balance", balance)
    assert flows.run({"ask": {"tool": "balance"}}, {"account": "other"})["status"] == "failed"
    assert flows.run({"ask": {"tool": "balance"}})["output"] == {"ask": {"of": "own"}}


def test_a_closed_fields_own_default_is_not_taken_for_data(flows, monkeypatch):
    class Balance(ToolsNode):
        name, effect, restricted_inputs = "balance", "none", ["account"]
        input_schema = {"type": "object", "properties": {"account": {"type": "string", "default": "own"}}}

        async def execute(self, input_data, context):
            return {"of": input_data["account"]}

    monkeypatch.setitem(registry().tools, "balance", Balance())
    nodes = {"act": {"tool": "tool_calls", "config": {"tools": {"orders": {"tool": "balance"}}}}}
    (message,) = flows.run(nodes, asking_for({}))["output"]["act"]["messages"]
    assert json.loads(message["content"]) == {"of": "own"}


@pytest.mark.parametrize(
    ("node", "words"),
    [
        ({"tool": "http", "allow_inputs": ["paht"]}, "Did you mean 'path'"),
        (
            {"tool": "tool_calls", "config": {"tools": ["http"]}, "allow_inputs": ["url"]},
            "under config.tools",
        ),
    ],
)
def test_an_allow_inputs_that_would_open_nothing_is_a_fault(db, node, words):
    with pytest.raises(InvalidInput, match=words):
        check_flow({"name": "flow", "nodes": {"get": node}})
