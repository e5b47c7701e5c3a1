"""Compares a node with the one of the same name in another version of its flow."""

from engine.core.definition.plan import NodePlan, Plan, ToolUse
from engine.core.definition.sections import Review
from engine.core.scheduling.pausing import NO_POLICY
from engine.core.scheduling.tree_node import TreeNode
from engine.core.values import digest

_LEAVE_TASK_OPEN = {
    *("before", "when", "below", "on_error", "audit", "reuse"),
    *("prompt", "lead", "priority", "editable", "on_reject"),
}
"""The `review` keys that say neither who decides a task nor until when."""


def node_in(container: NodePlan, child: TreeNode) -> NodePlan | None:
    """The node that the step has under this version of its container, which is of the same kind."""
    if container.flow:
        return container.flow.nodes.get(child.node.name)
    if container.turn:
        return container.turn[(child.index or 0) % 2]
    # A call of a tool that neither version allows has a node without a tool.
    unknown = None if child.node.use or child.node.flow else child.node
    return container.each or container.calls.get(child.item["name"], unknown)


def does_the_same(old: NodePlan, new: NodePlan) -> bool:
    """Whether both make the same call. For containers, whether their steps can be compared one by one."""
    if old.kind is not new.kind:
        return False
    if old.turn:
        return does_the_same(old.turn[0], new.turn[0]) and _offers(old) == _offers(new)
    return is_same_use(old.use, new.use)


def is_same_use(old: ToolUse | None, new: ToolUse | None) -> bool:
    if old is None or new is None:
        return old is new
    # A config gets another default once something reads the node's confidence. Nobody has edited it then.
    first, second = (digest(use.tool.config_for_unread_confidence(use.config)) for use in (old, new))
    return old.tool.name == new.tool.name and first == second


def is_edited(old: Plan, new: Plan, name: str) -> bool:
    """Whether anything that was written for a node differs, in its sub-flows too."""
    return name not in old.nodes or name not in new.nodes or _written(old, name) != _written(new, name)


def policy(node: NodePlan) -> Review:
    return node.review.policy if node.review else NO_POLICY


def needs_new_task(old: NodePlan, new: NodePlan) -> bool:
    """Whether an open task no longer fits. Without a new policy, it stays with those who were asked."""
    first, second = (policy(node).model_dump(exclude=_LEAVE_TASK_OPEN) for node in (old, new))
    return new.review is not None and first != second


def asks_for_more(one: Review, other: Review) -> bool:
    """Whether people who satisfy the `other` policy may not satisfy this `one`."""
    if isinstance(one.quorum, int) and isinstance(other.quorum, int):
        more_people = one.quorum > other.quorum
    else:  # Nothing tells what an expression will give.
        more_people = one.quorum not in (1, other.quorum)
    return (
        more_people
        or (one.exclude_starter and not other.exclude_starter)
        or not set(one.exclude_deciders_of) <= set(other.exclude_deciders_of)
    )


def _written(plan: Plan, name: str) -> str:
    inside = [node.flow.definition for node in plan.nodes[name].nested() if node.flow]
    return digest([plan.definition["nodes"][name], plan.definition.get("defaults"), inside])


def _offers(agent: NodePlan) -> dict[str, object]:
    """What the model is told of its tools."""
    return {
        name: (offer.description, offer.parameters and offer.parameters.source)
        for name, node in agent.allowed.items()
        if (offer := node.offer)
    }
