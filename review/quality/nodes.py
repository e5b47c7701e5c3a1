"""A flow's nodes, by the names under which their tasks are counted."""

from engine.core.definition.plan import NodePlan
from engine.core.errors import NotFound, unknown
from engine.core.scheduling.paths import nodes_in
from engine.flows import versions


def find_node(flow: str, path: str) -> NodePlan:
    """In the flow's current version."""
    nodes = dict(nodes_in(versions.current_plan(flow)))
    if path not in nodes:
        raise NotFound(unknown("node", path, nodes))
    return nodes[path]


def is_mapped(flow: str, path: str) -> bool:
    """Whether the node's steps are the items of a map."""
    plan, (*outer, name) = versions.current_plan(flow), path.split(".")
    for container in outer:
        node = plan.nodes[container]
        if (node.each or node).allowed:
            return False
        plan = (node.each or node).flow or plan
    return name in plan.nodes and plan.nodes[name].each is not None
