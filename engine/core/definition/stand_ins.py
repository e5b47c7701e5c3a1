"""A plan for a test run, which counts in no metric, and calls tools with side effects only if asked."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

from engine.core.definition.context import ExecutionContext
from engine.core.definition.plan import NodePlan, Plan, ToolUse
from engine.core.definition.tool import ToolsNode
from engine.core.definition.tool_uses import Unavailable
from engine.core.states import Effect
from engine.core.values import JsonObject

_BLANKS: JsonObject = {"string": "(not called)", "integer": 0, "number": 0, "boolean": False, "array": []}
_FORMATTED = {
    "date": "1970-01-01",
    "date-time": "1970-01-01T00:00:00Z",
    "time": "00:00:00Z",
    "duration": "PT0S",
    "email": "not-called@example.invalid",
    "uri": "https://not-called.invalid/",
    "uuid": "00000000-0000-0000-0000-000000000000",
}
"""Blanks that the next step's input schema will take, where it asks for the same format."""


class StandIn(ToolsNode):
    """Answers in a tool's place, with a blank for each field of its output, so that the run goes on."""

    effect = "none"

    def __init__(self, use: ToolUse) -> None:
        self.name = use.tool.name
        self._schema = use.output_schema.source if use.output_schema else {}

    async def execute(self, input_data: JsonObject, context: ExecutionContext) -> JsonObject:
        return _blank_fields(self._schema)


def for_test(plan: Plan, *, effects: bool) -> Plan:
    """Without `effects`, a `StandIn` replaces each such tool, in maps, sub-flows, calls and fallbacks too."""

    def test_use(use: ToolUse | None) -> ToolUse | None:
        return use and replace(use if effects else _harmless(use), measured=False)

    return with_nodes_changed(
        plan, lambda node: replace(node, use=test_use(node.use), fallback_use=test_use(node.fallback_use))
    )


def with_nodes_changed(plan: Plan, change: Callable[[NodePlan], NodePlan]) -> Plan:
    """Applies `change` to every node, in maps, loops, sub-flows and agents too."""

    @cache
    def flow(each: Plan) -> Plan:
        return replace(each, nodes={name: node(inner) for name, inner in each.nodes.items()})

    def node(each: NodePlan) -> NodePlan:
        return replace(
            change(each),
            each=each.each and node(each.each),
            flow=each.flow and flow(each.flow),
            calls={name: node(call) for name, call in each.calls.items()},
            turn=tuple(map(node, each.turn)),
        )

    return flow(plan)


def _harmless(use: ToolUse) -> ToolUse:
    if use.effect is Effect.NONE or isinstance(use.tool, Unavailable):
        return use
    # The input is still checked: a wrong mapping is what a test run is there to find.
    return replace(use, tool=StandIn(use), effect=Effect.NONE, output_schema=None, rate_limit=None, layers=())


def _blank_fields(schema: JsonObject) -> JsonObject:
    return {key: _blank(field) for key, field in schema.get("properties", {}).items()}


def _blank(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return None
    if "const" in schema or "default" in schema:
        return schema.get("const", schema.get("default"))
    if samples := schema.get("examples") or schema.get("enum"):
        return samples[0]
    if schema.get("format") in _FORMATTED:
        return _FORMATTED[schema["format"]]
    kind = schema["type"][0] if isinstance(schema.get("type"), list) else schema.get("type", "")
    return _blank_fields(schema) if kind == "object" else _BLANKS.get(kind)
