"""Within one agent, a `once` call that was or may have been made is never made again unasked.

Each such step is judged just before it begins, and so again after its approval, on the input that it has
then. An agent's call of a flow with `once` steps is judged too, as a whole.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from engine.core.definition.effective_input import call_digest
from engine.core.errors import ToolError
from engine.core.scheduling.effects import may_have_made_once_call, reached_uses
from engine.core.states import Effect, Reason, StepStatus
from engine.core.values import load

if TYPE_CHECKING:
    from engine.core.scheduling.tree import Tree
    from engine.core.scheduling.tree_node import TreeNode


def needs_approval_as_repeat(tree: Tree, call: TreeNode) -> bool:
    """Whether the step repeats a call, and no person has allowed that. It notes which in `state.repeats`.

    Raises `ToolError` instead if the step has no `review.before`, with which to ask.
    """
    state = call.step.state
    if not _is_judged(call) or (turn := _turn_of(call)) is None:
        return False
    key = call_digest(call.node, call.use, call.step.input_value)
    alike = _once_calls(turn)[key]
    alike[call.step.name] = None
    if state.admitted == key:  # It is a further attempt, and any repeat since was judged against this step.
        return False
    if state.approved and state.repeats in alike:
        return False
    others = (each for name in alike if name != call.step.name and (each := tree.get(name)))
    can_ask = bool(call.node.review and call.node.review.before)
    if can_ask:
        earlier = next((each for each in others if _counts(each) or _is_asked_first(each, call)), None)
        state.repeats = earlier.step.name if earlier else None
        return earlier is not None
    if earlier := next((each for each in others if _counts(each) and not _is_allowed(call, each)), None):
        outer = next(each for each in (earlier, *earlier.containers()) if each.parent.node.calls)
        message = (
            f"It has a side effect that the call '{outer.item['id']}' has had or may have had, "
            "so it was not made again. The reply to that call stands."
        )
        raise ToolError(message, retryable=False, kind="bad_call")
    return False


def admit(call: TreeNode) -> None:
    """Notes that the step goes ahead, so that it counts against any like it that is judged from now on."""
    if _is_judged(call) and _turn_of(call):
        call.step.state.admitted = call_digest(call.node, call.use, call.step.input_value)


def was_declined_or_changed(call: TreeNode) -> bool:
    """Whether a person has declined or changed an earlier call of this agent that had the same input."""
    turn = call.parent
    if turn.parent.node.agent is None or call.step.input is None:
        return False
    before = (each for calls in _turns_until(turn)[:-1] for each in calls.children)
    decided = [
        call_digest(call.node, call.node.use, load(text))
        for earlier in (*before, *turn.children_at(range(call.index or 0)))
        if earlier.node is call.node and (earlier.step.is_rejected or earlier.step.state.input_is_corrected)
        for text in _inputs_of(earlier)
    ]
    return bool(decided) and call_digest(call.node, call.node.use, call.step.input_value) in decided


def _is_judged(call: TreeNode) -> bool:
    if use := call.use:
        return use.effect is Effect.ONCE
    return bool(call.parent.node.calls) and call.node.may_call_once


def _turn_of(call: TreeNode) -> TreeNode | None:
    """The turn of the outermost agent that the step is in."""
    turns = [each for each in call.containers() if each.parent.node.agent]
    return turns[-1] if turns else None


def _turns_until(turn: TreeNode) -> list[TreeNode]:
    return turn.parent.children_at(range(1, (turn.index or 0) + 1, 2))


def _once_calls(turn: TreeNode) -> defaultdict[str, dict[str, None]]:
    """The agent's steps are read once for a turn. After that, each adds itself as it is judged."""
    if turn.once_calls is None:
        found: defaultdict[str, dict[str, None]] = defaultdict(dict)
        for each in _with_once_calls(_turns_until(turn)):
            for key in _digests_of(each):
                found[key][each.step.name] = None
        turn.once_calls = found
    return turn.once_calls


def _with_once_calls(tree_nodes: Iterable[TreeNode]) -> Iterator[TreeNode]:
    for each in tree_nodes:
        if each.node.may_call_once:
            yield each
            yield from _with_once_calls(each.children)


def _digests_of(call: TreeNode) -> list[str]:
    uses = [use for use in reached_uses(call) if use.effect is Effect.ONCE]
    whole = [None] if call.node.is_container and call.parent.node.calls else []
    return [call_digest(call.node, use, load(text)) for use in (*uses, *whole) for text in _inputs_of(call)]


def _inputs_of(call: TreeNode) -> set[str]:
    """As it was asked for, and as a person changed it."""
    return {text for text in (call.step.input, call.step.uncorrected_input) if text is not None}


def _counts(other: TreeNode) -> bool:
    """Whether it was made, may have been, or is on its way."""
    step = other.step
    if step.status is StepStatus.RUNNING or (step.state.admitted and step.status is StepStatus.PENDING):
        return True
    return any(map(may_have_made_once_call, _with_once_calls([other])))


def _is_asked_first(other: TreeNode, call: TreeNode) -> bool:
    """Of two like calls that both wait for approval, the second is marked before either has been made."""
    step = other.step
    waits = step.status is StepStatus.WAITING and step.pause["reason"] == Reason.APPROVAL
    return waits and not (step.state.repeats or call.step.state.approved)


def _is_allowed(call: TreeNode, earlier: TreeNode) -> bool:
    """Whether a person has approved a flow around the step as a repeat, which covers the steps in it."""
    return any(
        each.step.state.approved and each.step.state.repeats and each not in earlier.containers()
        for each in call.containers()
    )
