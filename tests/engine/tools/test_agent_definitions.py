"""An agent's faults at publishing, and the schemas that its model is shown."""

import pytest
from pydantic import BaseModel

from engine.core.definition.binding import schema_without, with_bound, without_bound
from engine.core.definition.compiler import check_definition
from engine.core.definition.schemas import Schema
from engine.core.definition.yaml_source import YamlSource
from engine.core.errors import InvalidInput
from engine.tools import catalog

FLOWS = {
    "look": {
        "name": "look",
        "input_schema": {"properties": {"customer": {"type": "string"}}},
        "nodes": {"see": {"tool": "echo"}},
    }
}


@pytest.mark.parametrize(
    ("keys", "place", "words"),
    [
        ("config: {tools: []}", "config", "Give `tools`"),
        ("config: {tools: [echo], max_turns: 501}", "config", "TOOLSNODE_MAX_TURNS"),
        ("config: {tools: [echo], max_turns: 0}", "config.max_turns", "minimum"),
        ("config: {tools: {a b: {tool: echo}}}", "config", "cannot call 'a b'"),
        ("config: {tools: [ecko]}", "config.tools.ecko.tool", "Did you mean 'echo'?"),
        ("config: {tools: {x: {flow: lok}}}", "config.tools.x.flow", "Did you mean 'look'?"),
        ("config: {tools: {x: {flow: f}}}", "config.tools.x.flow", "cycle"),
        ("config: {tools: {x: {flow: look, tool: echo}}}", "config.tools.x", "not both"),
        ("config: {tools: {x: {flow: look, retry: {attempts: 2}}}}", "config.tools.x.retry", "own nodes"),
        (
            "config: {tools: {x: {tool: agent, config: {tools: [echo]}}}}",
            "config.tools.x.tool",
            "node of a flow",
        ),
        (
            "config: {tools: {echo: {parameters: {type: string}}}}",
            "config.tools.echo.parameters",
            "an object",
        ),
        ("config: {tools: [echo]}, input: {bind: {ecko: {}}}", "input.bind.ecko", "Did you mean 'echo'?"),
        ("config: {tools: [echo]}, input: {bind: {echo: 5}}", "input.bind.echo", "an object"),
        (
            "config: {tools: {x: {flow: look}}}, input: {bind: {x: {custmer: 1}}}",
            "input.bind.x.custmer",
            "'customer'",
        ),
        ("config: {tools: [echo], schema: {type: object, properties: {turns: {}}}}", "config", "'turns'"),
    ],
)
def test_a_faulty_agent_is_refused_with_its_place(keys, place, words):
    definition = YamlSource(f"{{name: f, nodes: {{a: {{tool: agent, {keys}}}}}}}").value
    with pytest.raises(InvalidInput) as caught:
        check_definition(definition, catalog.registry(), FLOWS)
    [fault] = caught.value.faults
    assert (fault.place, words in fault.message) == (f"nodes.a.{place}", True), fault


class Party(BaseModel):
    account: str
    note: str = ""


class Transfer(BaseModel):
    source: Party
    target: Party
    fee: Party | None = None


def test_a_bound_field_is_left_out_at_any_depth_and_only_there():
    bound = {"source": {"account": "A"}, "fee": {"account": "F"}}
    left = schema_without(Transfer.model_json_schema(), bound)
    assert list(left["properties"]["source"]["properties"]) == ["note"]
    assert Schema(left).faults({"target": {"account": "B"}, "fee": {"note": "x"}}) == []
    assert [fault.place for fault in Schema(left).faults({"target": {}})] == ["target.account"]
    given = {"source": {"account": "Z", "note": "n"}, "fee": 5}
    assert with_bound(without_bound(given, bound), bound) == bound | {"source": {"account": "A", "note": "n"}}


def test_an_installations_own_tool_named_agent_keeps_its_name(settings, tmp_path, monkeypatch):
    (tmp_path / "own_agent.py").write_text("from engine import tool\n\n@tool\ndef agent():\n    'Ours.'\n")
    monkeypatch.syspath_prepend(tmp_path)
    settings.TOOLSNODE_TOOLS = ["own_agent"]
    assert catalog.registry.__wrapped__().tools["agent"].description == "Ours."
