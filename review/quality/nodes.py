"""A flow's nodes, by the names under which their tasks are counted."""

from collections.abc import Iterator

from engine import flows
from engine.core.errors import NotFound, unknown
from engine.core.plan import NodePlan, Plan


def nodes_in(plan: Plan, prefix: str = "") -> Iterator[tuple[str, NodePlan]]:
    """A map stands for its items. A sub-flow's nodes, and a model's allowed tools, are `outer.inner`."""
    for node in (each.each or each for each in plan.nodes.values()):
        yield from ((prefix + each.name, each) for each in (node, *node.calls.values()))
        if node.flow:
            yield from nodes_in(node.flow, f"{prefix}{node.name}.")


def find_node(flow: str, path: str) -> NodePlan:
    """In the flow's current version."""
    nodes = dict(nodes_in(flows.current_plan(flow)))
    if path not in nodes:
        raise NotFound(unknown("node", path, nodes))
    return nodes[path]


def is_mapped(flow: str, path: str) -> bool:
    """Whether the node's steps are the items of a map."""
    plan, (*outer, name) = flows.current_plan(flow), path.split(".")
    for holder in outer:
        node = plan.nodes[holder]
        plan = (node.each or node).flow or plan
    return name in plan.nodes and plan.nodes[name].each is not None
