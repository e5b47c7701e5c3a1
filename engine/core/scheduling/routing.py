"""Works out where a pause's task goes, from the `review` keys that may be expressions."""

from typing import Any

from pydantic import TypeAdapter, ValidationError

from engine.core.definition.plan import ReviewPlan
from engine.core.definition.sections import Address, Name, Priority, Quorum, Seconds, UserName
from engine.core.errors import ToolError, printable
from engine.core.expressions.values import described
from engine.core.scheduling.deciders import excluded_from
from engine.core.scheduling.edited_values import Edit, after_edits, edits_of
from engine.core.scheduling.evaluation import evaluate
from engine.core.scheduling.step_state import Pause, Route
from engine.core.scheduling.suppliers import suppliers_of
from engine.core.scheduling.tree import Tree
from engine.core.scheduling.tree_node import TreeNode
from engine.core.states import Reason
from engine.core.values import JsonObject

OPERATORS_QUEUE = "(operators)"
"""Has the tasks that could not be routed. It is not a valid name, so no flow names it and nobody joins it."""

_WANTED: dict[str, tuple[TypeAdapter[Any], str]] = {
    "queue": (TypeAdapter(Name), "the name of a queue"),
    "priority": (TypeAdapter(Priority), "a whole number from -1,000,000 to 1,000,000"),
    "deadline": (TypeAdapter(Seconds), "a number of seconds over 0, and up to ten years"),
    "quorum": (TypeAdapter(Quorum), "a whole number from 1 to 100"),
    "assignee": (TypeAdapter(UserName), "a user name"),
    "guest": (TypeAdapter(Address), "one email address"),
}
_REQUIRED = ("queue", "quorum")
_PEOPLE = ("queue", "assignee", "guest")
"""With `quorum`, the keys that say who decides."""
_QUORUM_IN_DOUBT = 2
"""Where the quorum cannot be known, at least no one person decides alone."""
_LONGEST_PROBLEM = 500


def route(tree: Tree, tree_node: TreeNode, pause: Pause, proposal: JsonObject | None) -> None:
    """Sets the pause's queue, deadline and route. A value that cannot be used becomes the route's problem."""
    review, state = tree_node.node.review, tree_node.step.state
    assert review is not None
    edits = edits_of(tree_node, review) if pause["reason"] == Reason.APPROVAL else []
    values, problems = _values(tree, tree_node, review, edits, proposal, pause["confidence"])
    quorum = values.get("quorum", _QUORUM_IN_DOUBT)
    if "quorum" in review.routing:
        if pause["reason"] == Reason.APPROVAL and state.input_is_corrected:
            # The expression may read a value that an earlier step worked out for the original input.
            quorum = max(quorum, _QUORUM_IN_DOUBT)
        if tree_node.must_ask:  # A value that was given by hand must not lower the quorum.
            quorum = max(quorum, state.highest_quorum)
        state.highest_quorum = max(quorum, state.highest_quorum)
    pause["queue"] = OPERATORS_QUEUE if problems else values["queue"]
    if deadline := values.get("deadline"):
        pause["until"] = pause["at"] + deadline
    is_for_staff = state.repeats or pause["reason"] in (Reason.ERROR, Reason.UNKNOWN_OUTCOME)
    pause["route"] = Route(
        queue=pause["queue"],
        priority=values.get("priority") or 0,
        quorum=quorum,
        assignee=values.get("assignee") or "",
        guest="" if is_for_staff else values.get("guest") or "",
        excluded=sorted(excluded_from(tree_node) | suppliers_of(tree_node)),
        problem=" ".join(problems),
    )


def approvers(tree: Tree, tree_node: TreeNode) -> JsonObject:
    """The routing values for an approval of the step's present input. One that cannot be known is absent."""
    review = tree_node.node.review
    if not (review and review.before and review.routing):
        return {}
    return _values(tree, tree_node, review, edits_of(tree_node, review), None, None)[0]


def needs_other_approvers(asked: JsonObject, wanted: JsonObject, quorum: int) -> bool:
    """Whether `quorum` people, chosen by the values `asked`, may not approve an input that has `wanted`."""
    if (asked.keys() - wanted.keys()) & {"quorum", *_PEOPLE} or wanted.get("quorum", 1) > quorum:
        return True
    return any(asked[key] != wanted[key] for key in _PEOPLE if key in asked)


def escalate(pause: Pause, queue: str) -> None:
    """A route with a problem stays with the operators, since its quorum too may be wrong."""
    if found := pause.get("route"):
        if found["problem"]:
            return
        if queue != pause["queue"]:
            found["assignee"] = found["guest"] = ""
    pause["queue"] = queue


def quorum_of(tree_node: TreeNode) -> int:
    """How many people must agree on the task of a waiting step."""
    if found := tree_node.step.pause.get("route"):
        return found["quorum"]
    quorum = tree_node.node.review.policy.quorum if tree_node.node.review else 1
    return quorum if isinstance(quorum, int) else _QUORUM_IN_DOUBT


def _values(
    tree: Tree,
    tree_node: TreeNode,
    review: ReviewPlan,
    edits: list[Edit],
    output: JsonObject | None,
    confidence: float | None,
) -> tuple[JsonObject, list[str]]:
    """The keys that have a usable value, and what is wrong with each of the others."""
    # When a loop's rounds run out, `item` and `index` are those of its last round.
    reader = tree_node.child(tree_node.step.state.current_child) if tree_node.node.loop else tree_node
    values, problems = {}, []
    for key in _WANTED:
        try:
            if expression := review.routing.get(key):
                if edits and key in ("quorum", *_PEOPLE):
                    expression = after_edits(expression, getattr(review.policy, key), edits)
                value = evaluate(tree, reader, expression, output=output, confidence=confidence)
                values[key] = _checked(key, value)
            else:
                values[key] = getattr(review.policy, key)
        except ToolError as error:
            problems.append(printable(f"review.{key}: {error}")[:_LONGEST_PROBLEM])
    return values, problems


def _checked(key: str, value: Any) -> Any:
    adapter, wanted = _WANTED[key]
    if value in (None, "") and key not in _REQUIRED:
        return None
    try:
        is_whole = isinstance(value, float) and value.is_integer()
        return adapter.validate_python(int(value) if is_whole else value, strict=True)
    except ValidationError:
        raise ToolError(f"It gave {described(value)}, not {wanted}.") from None
