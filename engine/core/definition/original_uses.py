"""Judges one step: does it go by the original of a value that a person has changed?"""

from typing import NamedTuple

from engine.core.definition.dotted_paths import leaves
from engine.core.definition.plan import Kind, NodePlan, Plan
from engine.core.definition.run_mentions import holds_after, needs_absent_item, needs_rejection
from engine.core.definition.value_tracing import (
    Form,
    Place,
    any_item,
    places_in,
    places_under,
    with_item,
    written_at,
)
from engine.core.expressions.field_reads import fallbacks, paths_read
from engine.core.values import Path

_WHO_IS_ASKED = ("before", "when", "queue", "quorum", "assignee", "guest")


class Versions(NamedTuple):
    """Where the value is found as it was, and as the person changed it."""

    old: set[Place]
    new: set[Place]


def uses_original(read: Versions, field: Path) -> bool:
    """`read` has the places in the step's input, and `field` is the one that was changed.

    An input field of the same name decides. Without one, the original as a value must have the changed
    value beside it, and a quotation of the original needs only something that came after the change.
    """
    old = {each for each in read.old if each.form and not any(_joins(new, each) for new in read.new)}
    if namesakes := [each for each in old | read.new if each.form and field and each.path[-1:] == field[-1:]]:
        depth = min(len(each.path) for each in namesakes)
        outermost = {each for each in namesakes if len(each.path) == depth}
        return _has_more(old & outermost, read.new & outermost)
    if any(map(_is_plain_value, old)):
        return not any(map(_is_plain_value, read.new))
    return bool(old) and not read.new


def _joins(new: Place, old: Place) -> bool:
    """Whether one field is worked out from both, as by `approve.amount | default(input.amount)`."""
    return new.path == old.path and new.form is Form.VALUE


def unreached_changes(written: object, seen: Versions, originals: set[Path]) -> set[Path]:
    """The input fields that take the changed value only for want of the original, which is always there.

    `input.amount | default(approve.amount)` is one.
    """
    found = set()
    for path, text in leaves(written):
        for each in fallbacks(text) if isinstance(text, str) else ():
            changed = {read for read in paths_read(text) if any(places_under(read, seen.new))}
            if not each.test and each.value <= originals and changed <= each.instead:
                found.add(any_item(path.split(".") if path else ()))
    return found


def _has_more(old: set[Place], new: set[Place]) -> bool:
    return max((each.is_direct for each in old), default=-1) > max(
        (each.is_direct for each in new), default=-1
    )


def _is_plain_value(place: Place) -> bool:
    return place.is_direct and place.form is Form.VALUE


def asks_by_original(plan: Plan, node: NodePlan, seen: Versions, read: Versions, field: Path) -> bool:
    """Whether it is an approval, and the original settles whether it asks, whom, or what they are shown.

    `seen` has the places in the flow, and `read` those in the node's input.
    """
    body, written = node.each or node, plan.definition["nodes"][node.name]
    shows_input = body.is_approval
    if not (shows_input or (body.review and body.review.when) or (body.flow and body.flow.needs_approval)):
        return False
    seen = Versions(*(with_item(plan, node.name, places) for places in seen))
    policy = body.review.policy if body.review else None
    conditions = [written.get("when"), *(getattr(policy, key, None) for key in _WHO_IS_ASKED)]
    uses = [Versions(*(places_in(each, places) for places in seen)) for each in conditions]
    if shows_input:
        prompt = (places_in(policy and policy.prompt, places, ("prompt",)) for places in seen)
        uses.append(Versions(*(one | other for one, other in zip(read, prompt, strict=True))))
    return any(
        uses_original(Versions({each for each in old if each.is_direct}, new), field) for old, new in uses
    )


def instead_of_change(plan: Plan, edited: str) -> set[str]:
    """The nodes, and the maps' items, that run only if the node `edited` was not approved."""
    whens = {name: written.get("when") for name, written in plan.definition["nodes"].items()}
    if plan.nodes[edited].kind is Kind.MAP:  # One item may be changed, and another rejected.
        return {name for name, when in whens.items() if when and needs_absent_item(when, edited)}
    return _with_dependents(
        plan,
        {
            name
            for name, when in whens.items()
            if when and all(holds_after(when, edited, action) is False for action in ("accept", "edit"))
        },
    )


def only_after_rejection(plan: Plan) -> set[str]:
    """The nodes that run only after somebody's "no", as a letter that declines does."""

    def in_sub_flow(path: Path) -> object:
        node = plan.nodes.get(str(path[0]))
        flow = node and (node.each or node).flow
        return flow and written_at(flow.definition.get("output"), path[1:])[0]

    written = plan.definition["nodes"]
    return _with_dependents(
        plan,
        {
            name
            for name, node in written.items()
            if node.get("when") and needs_rejection(node["when"], in_sub_flow)
        },
    )


def _with_dependents(plan: Plan, names: set[str]) -> set[str]:
    """Adds the nodes that are skipped whenever one of these is."""
    for name in plan.in_order if names else ():
        node = plan.nodes[name]
        if any(need in names and need not in node.may_skip for need in node.needs):
            names.add(name)
    return names
