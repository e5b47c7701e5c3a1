"""Finds the `once` steps that a skip prevents, or that ignore a decision, where the flow does not say so."""

from collections.abc import Callable, Iterator

from engine.core.definition.plan import Kind, NodePlan, Plan
from engine.core.errors import Fault
from engine.core.expressions.field_reads import overlap, paths_read
from engine.core.values import Path


def effect_warnings(plan: Plan) -> Iterator[Fault]:
    nodes = plan.nodes.values()
    # Each check walks the graph for each side effect, which most large flows can be spared.
    goes_on, skips = any(node.may_skip for node in nodes), any(node.when for node in nodes)
    hides = any(map(_succeeds_after_rejection, nodes))
    editable = {node.name: sources for node in nodes if (sources := _editable_sources(node))}
    for node in (each for each in nodes if each.may_call_once):
        yield from _rejections_inside(plan, node) if hides else ()
        yield from _unread_actions(plan, node)
        yield from _ignored_edits(plan, node, editable) if editable else ()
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


def _succeeds_after_rejection(node: NodePlan) -> bool:
    body = node.each or node
    if node.kind is Kind.MAP and _skips_on_reject(body):
        return True
    return body.flow is not None and any(each.may_skip_on_reject for each in body.flow.nodes.values())


def _rejections_inside(plan: Plan, node: NodePlan) -> Iterator[Fault]:
    """Whoever reads a map's items sees the null of a rejected one. A sub-flow's output may show nothing."""

    def onward(each: NodePlan) -> list[str]:
        read = {name for value in (each.items, (each.each or each).input) if value for name in value.names}
        bodies = {name: plan.nodes[name].each for name in _unchecked(each)}
        return [name for name, body in bodies.items() if not (name in read and body and body.flow is None)]

    for each in filter(_succeeds_after_rejection, _upstream(plan, node, onward)[1:]):
        message = (
            f"Its side effect happens even if a person rejects a step in '{each.name}', which still succeeds "
            f"because of `on_reject: skip`. If that is not meant, add "
            f"`when: \"{{{{ run.decisions.{each.name}.action != 'reject' }}}}\"`."
        )
        yield Fault(("nodes", node.name), message)


def _unread_actions(plan: Plan, node: NodePlan) -> Iterator[Fault]:
    """A rejection is a decision too, so a `when` that asks only whether there is one, or whose, holds."""
    for name in sorted(node.branches_on):
        read, decision = paths_read(plan.definition["nodes"][node.name]["when"]), ("run", "decisions", name)
        sees_outcome = any(path == (*decision, "action") or path[0] == name for path in read)
        if plan.nodes[name].may_skip_on_reject and not sees_outcome:
            message = (
                f"Its side effect may happen even if a person rejects '{name}', because a rejection is a "
                f"decision too. Have its `when` read `run.decisions.{name}.action`."
            )
            yield Fault(("nodes", node.name), message)


def _editable_sources(node: NodePlan) -> set[Path]:
    """The values of the flow from which the fields that an approver may change are made."""
    review, found = node.review, set[Path]()
    if review is None or review.before is None or node.may_call_once:
        return found
    for entry in review.policy.editable:
        written: object = review.mapping
        for key in entry.split("."):
            written = written.get(key) if isinstance(written, dict) else None
        if review.mapping is None:
            found.update((name, *entry.split(".")) for name in node.needs or ["input"])
        found |= paths_read(written)
    return found


def _ignored_edits(plan: Plan, node: NodePlan, editable: dict[str, set[Path]]) -> Iterator[Fault]:
    """A step with an approval of its own shows people what it will really use."""
    review = (node.each or node).review
    if review and review.before:
        return
    read = paths_read(plan.definition["nodes"][node.name].get("input"))
    for name in filter(editable.__contains__, plan.ancestors(node.name)):
        if stale := [path for path in read if any(overlap(path, source) for source in editable[name])]:
            message = (
                f"It reads {min('.'.join(map(str, path)) for path in stale)}, so its side effect ignores a "
                f"reviewer's change to that value on '{name}'. Read it from the output of '{name}', "
                "or put the approval on this node."
            )
            yield Fault(("nodes", node.name), message)


def _ignored_rejections(plan: Plan, node: NodePlan) -> Iterator[Fault]:
    before = [each for each in _upstream(plan, node, _unchecked) if _unchecked(each)]
    for each in before:
        for name in sorted(each.may_skip):
            need = plan.nodes[name]
            if name in each.optional and any(map(_asks_for_decision, need.nested())):
                how = "optional"
            elif _skips_on_reject(need):
                how = "may_skip"
            else:
                continue
            if not _stopped_by(plan, node, name):
                message = (
                    f"Its side effect happens even if a person rejects '{name}', because '{each.name}' "
                    f"lists that in `{how}`. If that is not meant, add a `when` that reads the result."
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


def _skips_on_reject(node: NodePlan) -> bool:
    return bool(node.review and node.review.policy.on_reject == "skip")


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
