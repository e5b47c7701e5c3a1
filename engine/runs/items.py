"""A container's items, which are its steps `NAME[0]`, `NAME[1]` and so on, known without reading them."""

from collections.abc import Callable, Sequence

from engine.core.definition.plan import Kind, NodePlan
from engine.core.definition.tool_calls import calls_in
from engine.core.errors import InvalidInput
from engine.core.scheduling.steps import StepData
from engine.core.values import JsonObject


def item_nodes(node: NodePlan, step: StepData, read_input: Callable[[], JsonObject]) -> Sequence[NodePlan]:
    """The node of each item that the scheduler has made for this step. Empty if its input is corrupt."""
    try:
        return _BY_KIND[node.kind](node, step, read_input)
    except (ValueError, KeyError, TypeError, InvalidInput):
        return ()


def _of_map(node: NodePlan, step: StepData, read_input: Callable[[], JsonObject]) -> Sequence[NodePlan]:
    assert node.each is not None
    return [node.each] * len(read_input()["items"])


def _of_calls(node: NodePlan, step: StepData, read_input: Callable[[], JsonObject]) -> Sequence[NodePlan]:
    return [
        node.calls.get(tool) or NodePlan(name=f"{node.name}.{tool}", kind=Kind.TOOL, runs=tool)
        for tool in (call["name"] for call in calls_in(read_input()))
    ]


def _of_loop(node: NodePlan, step: StepData, read_input: Callable[[], JsonObject]) -> Sequence[NodePlan]:
    assert node.each is not None
    return [node.each] * (step.state.last_child + 1)


def _of_agent(node: NodePlan, step: StepData, read_input: Callable[[], JsonObject]) -> Sequence[NodePlan]:
    return [node.turn[index % 2] for index in range(step.state.last_child + 1)]


_BY_KIND = {Kind.AGENT: _of_agent, Kind.MAP: _of_map, Kind.LOOP: _of_loop, Kind.CALLS: _of_calls}
