"""The `agent` tool as the compiler sees it: a container whose children are requests and sets of calls."""

from dataclasses import replace

from engine.core import attachments
from engine.core.definition.plan import AgentPlan, Kind, NodePlan, ToolUse
from engine.core.definition.schemas import Schema
from engine.core.definition.sections import Retry
from engine.core.definition.tool import ToolsNode
from engine.core.definition.tool_calls import MESSAGE, ToolCalls
from engine.core.values import JsonObject

USUAL_TURNS = 10

_OWN_KEYS = ("tools", "max_turns", "token_budget")
_MESSAGES = {"type": "array", "items": {"type": "object", "required": ["role"]}}
_FEEDBACK = {
    "type": "object",
    "properties": {"comment": {"type": "string"}, "draft": {"type": "string"}},
    "required": ["comment"],
}
_REQUEST_INPUT = Schema(
    {
        "type": "object",
        "properties": {
            "system": {"type": "string"},
            "messages": _MESSAGES,
            "prompt": {"type": "string"},
            "attachments": {"type": "array", "items": attachments.SCHEMA},
            "feedback": {"type": "array", "items": _FEEDBACK},
        },
    }
)
_REQUEST_OUTPUT = Schema(
    {
        "type": "object",
        "properties": {
            "text": {"type": "string"},
            "message": MESSAGE | {"required": ["role"]},
            "answer": {"type": "object"},
            "usage": {"type": "object", "additionalProperties": {"type": "integer"}, "readOnly": True},
        },
        "required": ["message"],
    }
)
_REPLIES = Schema({"type": "object", "properties": {"messages": _MESSAGES}, "required": ["messages"]})


class AgentTool(ToolsNode):
    """The base of a tool whose `execute` makes one request of a conversation that the scheduler leads."""


def request_config(config: JsonObject) -> JsonObject:
    """The part of an agent's config that says how to ask the model."""
    return {key: value for key, value in config.items() if key not in _OWN_KEYS}


def agent_node(use: ToolUse, retry: Retry, calls: NodePlan) -> NodePlan:
    """`use` is the `agent` tool as the node configures it, and `calls` has the allowed tools."""
    request = NodePlan(
        name=use.node,
        kind=Kind.TOOL,
        runs=use.tool.name,
        retry=retry,
        input_schema=_REQUEST_INPUT,
        output_schema=_REQUEST_OUTPUT,
        use=replace(
            use,
            config=request_config(use.config),
            input_schema=None,
            output_schema=_REQUEST_OUTPUT,
            closed_inputs={},
        ),
    )
    return NodePlan(
        name=use.node,
        kind=Kind.AGENT,
        runs=use.tool.name,
        input_schema=use.input_schema,
        output_schema=use.output_schema,
        turn=(request, replace(calls, runs=ToolCalls.name, output_schema=_REPLIES)),
        agent=AgentPlan(
            max_turns=use.config.get("max_turns", USUAL_TURNS),
            token_budget=use.config.get("token_budget"),
            has_schema="schema" in use.config,
        ),
    )
