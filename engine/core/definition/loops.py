"""Checks a node's `loop`, and makes the container whose children are the node's rounds."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from engine.core.definition.plan import Kind, LoopPlan, NodePlan, ReviewPlan
from engine.core.definition.restricted_inputs import closed_inputs
from engine.core.definition.sections import Node, Review
from engine.core.errors import Fault
from engine.core.expressions.compiler import Expression
from engine.core.limits import LIMITS
from engine.core.values import JsonObject, Path

_REQUIRED = {
    "until": 'A loop needs `until`, the condition that ends it, such as "{{ output.ok }}".',
    "max": "A loop needs `max`, the most rounds that it may make.",
}
_WHO_AND_WHERE = (
    "queue",
    "lead",
    "priority",
    "deadline",
    "on_deadline",
    "quorum",
    "exclude_starter",
    "exclude_deciders_of",
    "assignee",
    "guest",
    "on_reject",
    "agree_on",
)


def loop_faults(node: Node, written: Any, path: Path, *, publishing: bool) -> Iterator[Fault]:
    """`written` is the `loop` of the definition. `node.loop` lacks its faulty keys."""
    place = (*path, "loop")
    for key, message in _REQUIRED.items():
        if written.get(key) is None:
            yield Fault((*place, key), message)
    if node.map is not None:
        yield Fault(place, "A node has `map` or `loop`, not both. To nest them, put one in a sub-flow.")
    if publishing and node.loop and node.loop.max > LIMITS.max_rounds:
        yield Fault((*place, "max"), f"It is over {LIMITS.describe('max_rounds')}.")


def looped(plan: NodePlan, node: Node, until: Expression, following: Expression | None) -> NodePlan:
    """The loop around `plan`. It takes over `when` and `input`, and leaves all else to each round."""
    assert node.loop is not None
    review = plan.review and replace(plan.review, mapping={"input": node.input, "next": node.loop.next})
    return NodePlan(
        name=plan.name,
        kind=Kind.LOOP,
        runs=plan.runs,
        needs=plan.needs,
        may_skip=plan.may_skip,
        optional=plan.optional,
        decisions_read=plan.decisions_read,
        branches_on=plan.branches_on,
        when=plan.when,
        input=plan.input,
        output_schema=plan.output_schema,
        review=_review_at_max(plan) if node.loop.on_max == "review" else None,
        each=replace(plan, when=None, input=None, review=review),
        loop=LoopPlan(
            until=until,
            next=following,
            max=node.loop.max,
            on_max=node.loop.on_max,
            closed_to_next=_closed_to_next(plan, node) if isinstance(node.loop.next, str) else {},
        ),
    )


def _review_at_max(plan: NodePlan) -> ReviewPlan:
    """The task goes to the same people as those of the rounds, but none of their conditions applies."""
    own = plan.review.policy if plan.review else Review()
    policy = Review(on_error=False, **{key: getattr(own, key) for key in _WHO_AND_WHERE})
    return ReviewPlan(policy=policy, routing=plan.review.routing if plan.review else {})


def _closed_to_next(plan: NodePlan, node: Node) -> JsonObject:
    """A key of `input` opens a restricted field for the author's value, and not for keys that data gives."""
    closed: JsonObject = {"bind": None} if plan.allowed and "bind" not in node.allow_inputs else {}
    for use in filter(None, (plan.use, plan.fallback_use)):
        closed |= closed_inputs(use.tool, node.model_copy(update={"input": None, "config": use.config}))
    return closed
