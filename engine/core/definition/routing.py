"""Checks the `review` keys that say who decides."""

from collections.abc import Iterator
from typing import Any

from engine.core.definition.plan import NodePlan, Plan
from engine.core.definition.run_mentions import decision_faults
from engine.core.definition.sections import Review
from engine.core.errors import Fault, unknown
from engine.core.values import Path


def guest_faults(review: Review, path: Path) -> Iterator[Fault]:
    if review.guest is not None and review.quorum != 1:
        message = "A guest decides alone, so it cannot go with a `quorum`. Use two nodes."
        yield Fault((*path, "guest"), message)


def routing_faults(nodes: dict[str, NodePlan], **flow_expressions: Any) -> Iterator[Fault]:
    """The faults that show only in the whole graph. `flow_expressions` are the flow's own keys, by name."""
    for key, value in flow_expressions.items():
        yield from decision_faults(value, nodes, (key,))
    plan = Plan(name="", nodes=nodes)
    for name, node in nodes.items():
        body = node.each or node
        own: Path = ("nodes", name)
        tools = {(*own, "config", "tools", called): each for called, each in body.allowed.items()}
        for path, each in ({own: body} | tools).items():
            place = (*path, "review", "exclude_deciders_of")
            for index, other in enumerate(each.excludes_deciders_of):
                if other not in nodes:
                    yield Fault((*place, index), unknown("node", other, nodes))
                elif other == name or other not in plan.ancestors(name):
                    message = f"'{other}' does not come before this node, so its deciders are not yet known."
                    yield Fault((*place, index), f"{message} Add it to `needs`.")
