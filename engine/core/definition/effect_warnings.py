"""Finds the `once` steps that a skip prevents, or that `may_skip` or `optional` lets ignore a rejection."""

from collections.abc import Callable, Iterator

from engine.core.definition.plan import Kind, NodePlan, Plan
from engine.core.definition.rejection_paths import skips_on_reject
from engine.core.errors import Fault


def effect_warnings(plan: Plan) -> Iterator[Fault]:
    nodes = plan.nodes.values()
    # Each check walks the graph for each side effect, which most large flows can be spared.
    goes_on, skips = any(node.may_skip for node in nodes), any(node.when for node in nodes)
    for node in (each for each in nodes if each.may_call_once):
        yield from _ignored_rejections(plan, node) if goes_on else ()
        yield from _inherited_skip(plan, node) if skips else ()


def _asks_for_decision(node: NodePlan) -> bool:
    """Whether its step may wait for a person although nothing has failed."""
    review = node.review
    has_rule = review and (review.before or review.when or review.policy.below is not None)
    return bool(has_rule or (node.use and node.use.tool.name == "human"))


def _unchecked(node: NodePlan) -> list[str]:
    """Its dependencies, unless its `when` reads other nodes or decisions, and so is taken to check them."""
    when = _when(node)
    return [] if when and set(when) - {"input", "item", "index"} else list(node.needs)


def _ignored_rejections(plan: Plan, node: NodePlan) -> Iterator[Fault]:
    before = [each for each in _upstream(plan, node, _unchecked) if _unchecked(each)]
    for each in before:
        for name in sorted(each.may_skip):
            need = plan.nodes[name]
            if name in each.optional and any(map(_asks_for_decision, need.nested())):
                how, rejected = "optional", name
            elif source := next(filter(_is_skipped_if_rejected, _upstream(plan, need, _required)), None):
                how, rejected = "may_skip", source.name
            else:
                continue
            if not _stopped_by(plan, node, rejected):
                message = (
                    f"Its side effect happens even if a person rejects '{rejected}', because '{each.name}' "
                    f"lists '{name}' in `{how}`. If that is not meant, add a `when` that reads the result."
                )
                yield Fault(("nodes", node.name), message)


def _inherited_skip(plan: Plan, node: NodePlan) -> Iterator[Fault]:
    """A step that follows another side effect is meant to be skipped with it."""
    if _when(node) is not None:
        return
    others = _upstream(
        plan, node, lambda each: _required(each) if each is node or not each.may_call_once else []
    )
    if source := next((each for each in others if each.when and not each.may_call_once), None):
        message = (
            f"When '{source.name}' is skipped, this side effect is skipped too, and the run still succeeds. "
            f"To go on without '{source.name}', use `may_skip`. If it is meant, give this node a `when`."
        )
        yield Fault(("nodes", node.name), message)


def _stopped_by(plan: Plan, node: NodePlan, name: str) -> bool:
    return plan.nodes[name] in _upstream(plan, node, _required)


def _is_skipped_if_rejected(node: NodePlan) -> bool:
    return node.kind is not Kind.MAP and skips_on_reject(node.each or node)


def _when(node: NodePlan) -> tuple[str, ...] | None:
    """The names that its condition reads, if it has one."""
    when = node.when or (node.each and node.each.when)
    return when.names if when else None


def _required(node: NodePlan) -> list[str]:
    return [name for name in node.needs if name not in node.may_skip]


def _upstream(plan: Plan, node: NodePlan, onward: Callable[[NodePlan], list[str]]) -> list[NodePlan]:
    """The node and those that `onward` leads to, nearest first."""
    found, seen = [node], {node.name}
    for each in found:
        fresh = [name for name in onward(each) if name not in seen]
        seen.update(fresh)
        found += (plan.nodes[name] for name in fresh)
    return found
