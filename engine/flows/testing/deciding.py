"""Applies a test's decision to a waiting step, under the rules that bind a reviewer."""

from engine.core.definition.editable import locked_changes
from engine.core.errors import Fault, InvalidInput, ToolsNodeError
from engine.core.scheduling.answers import Answer, answer_step, pass_deadline
from engine.core.scheduling.pausing import policy_of
from engine.core.scheduling.routing import quorum_of
from engine.core.scheduling.safeguards import Requester
from engine.core.scheduling.tree import Tree
from engine.core.scheduling.tree_node import TreeNode
from engine.core.states import Action
from engine.core.values import JsonObject, load_optional
from engine.flows.testing.sections import DEADLINE, Decision
from engine.flows.testing.stand_ins import StandIn


def task_of(waiting: TreeNode) -> JsonObject:
    """What a test can expect of the step's task."""
    pause = waiting.step.pause
    unrouted: JsonObject = {
        "priority": policy_of(waiting).priority,
        "assignee": "",
        "guest": "",
        "excluded": [],
    }
    own = {"reason": pause["reason"], "prompt": pause["prompt"], "queue": pause["queue"]}
    return {**unrouted, **pause.get("route", {}), **own, "quorum": quorum_of(waiting)}


def decide(tree: Tree, waiting: TreeNode, decision: StandIn[Decision], now: float) -> float:
    """Returns the time afterwards. Raises `InvalidInput` if the decision would be refused."""
    try:
        if decision.value.action == DEADLINE:
            return _pass_deadline(tree, waiting, now)
        _answer(tree, waiting, decision.value, now)
    except InvalidInput as error:
        raise InvalidInput(*(Fault((*decision.place, *f.path), f.message) for f in error.faults)) from None
    except ToolsNodeError as error:
        raise InvalidInput(Fault(decision.place, str(error))) from None
    return now


def _pass_deadline(tree: Tree, waiting: TreeNode, now: float) -> float:
    if waiting.step.wake_at is None:
        raise ToolsNodeError(f"The task of '{waiting.step.name}' has no `on_deadline` that is yet to act.")
    now = max(now, waiting.step.wake_at)
    pass_deadline(tree, waiting, now)
    return now


def _answer(tree: Tree, waiting: TreeNode, decision: Decision, now: float) -> None:
    by = [decision.by] if isinstance(decision.by, str) else list(dict.fromkeys(decision.by or ()))
    if by and len(by) < (quorum := quorum_of(waiting)):
        raise InvalidInput(Fault(("by",), f"The task needs {quorum} people, and this names {len(by)}."))
    before = load_optional(waiting.step.input) or {}
    if decision.input is not None and (locked := locked_changes(waiting.node, before, decision.input)):
        message = f"It changes {', '.join(locked)}, which `review.editable` does not list."
        raise InvalidInput(Fault(("input",), message))
    # Each unnamed decider is a different person, so that no exclusion applies.
    *others, last = by or [f"a reviewer of {waiting.step.name}"]
    answer = Answer(
        Action(decision.action),
        decision.output,
        decision.input,
        last,
        decision.comment,
        also_by=tuple(others),
    )
    answer_step(tree, waiting, answer, now, Requester(name=last, confirms_effects=decision.confirm_effects))
