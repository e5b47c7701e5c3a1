"""What a model is told of each of its tool calls. It is never told a reviewer's name, or a bound value."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from engine.core.definition.agreement import same
from engine.core.definition.binding import without_bound
from engine.core.scheduling.effects import has_finished_once_call, may_have_made_once_call
from engine.core.scheduling.steps import StepData
from engine.core.states import Reason, Source, StepStatus
from engine.core.values import JsonObject, dump, load

if TYPE_CHECKING:
    from engine.core.scheduling.tree_node import TreeNode

_REJECTIONS: dict[str, str] = {
    Reason.APPROVAL: "declined {what}, so it was not made",
    Reason.UNKNOWN_OUTCOME: "gave up on {what}, whose outcome is unknown",
    Reason.ERROR: "gave up on {what} after it had failed",
}
_RESULT_REJECTED = "rejected the result of {what}, which had already been made"
_CHANGED = "A reviewer changed this call. These values were used in place of yours."
# A small model takes the shorter note as a request to call again with the new values.
_CHANGED_AND_MADE = (
    "Done. This call was made and has succeeded. A reviewer chose these values in place of yours. "
    "That decision is final. Do not make the call again, with these values or with yours."
)
_NOT_UNDONE = "The failure has undone nothing. Do not make the call again."
_MOST_STEPS_NAMED = 20


def reply_to(call: TreeNode, bound: JsonObject) -> JsonObject:
    """The tool message for a call that has settled."""
    step = call.step
    content = step.output if step.status is StepStatus.SUCCEEDED else dump(_failure(call) | _effects(call))
    if changes := _changes(call, bound):
        told = load(content or "{}")
        content = dump(changes | ({"result": told} if step.status is StepStatus.SUCCEEDED else told))
    return {"role": "tool", "tool_call_id": call.item["id"], "content": content}


def _failure(call: TreeNode) -> JsonObject:
    error = load(call.step.error or "{}")
    if error.get("kind") != "rejected":
        return {"error": error.get("message"), "kind": error.get("kind")}
    # The stored message names the reviewer, so the reply is made from the decision instead.
    rejected = next((each.step for each in (call, *call.root_causes()) if each.step.is_rejected), None)
    if rejected is None or (decision := rejected.state.decision) is None:
        return {"error": "This call was rejected.", "kind": "rejected"}
    what = "this call" if rejected is call.step else f"this call's step '{_name_inside(call, rejected)}'"
    if decision["by"] is None:
        message = f"Nobody reviewed {what} in time, so it counts as rejected."
    else:
        message = (
            f"A reviewer {_REJECTIONS.get(rejected.pause['reason'], _RESULT_REJECTED).format(what=what)}."
        )
    comment = f" Their comment: {decision['comment']}" if decision["comment"] else ""
    return {"error": message + comment, "kind": "rejected"}


def _effects(call: TreeNode) -> JsonObject:
    """The `once` steps of a failed call that took effect all the same, and those that may have."""
    if not call.node.may_call_once:
        return {}
    steps: dict[str, list[str]] = {}
    for each in filter(may_have_made_once_call, (call, *call.within())):
        is_stand_in = each.step.source is Source.FALLBACK and not each.step.state.uses_fallback
        key = "took_effect" if has_finished_once_call(each) and not is_stand_in else "may_have_taken_effect"
        steps.setdefault(key, []).append(call.item["name"] if each is call else _name_inside(call, each.step))
    for names in steps.values():
        if (more := len(names) - _MOST_STEPS_NAMED) > 0:
            names[_MOST_STEPS_NAMED:] = [f"and {more:,} more"]
    return {**steps, "warning": _NOT_UNDONE} if steps else {}


def _changes(call: TreeNode, bound: JsonObject) -> JsonObject:
    """What people changed in the call's arguments, or in the input of a step of the flow that it ran."""
    told: JsonObject = {}
    edited = [each.step for each in (call, *call.within()) if _was_edited(each.step)]
    for step in edited:
        made = load(step.input or "{}")
        changed = _changed(load(step.uncorrected_input or "{}"), made)
        if step is call.step:
            told["arguments"] = without_bound(made, _unchanged(bound, changed))
        else:
            told.setdefault("changed_inputs", {})[_name_inside(call, step)] = changed
    if not told:
        return {}
    note = _CHANGED_AND_MADE if call.step.status is StepStatus.SUCCEEDED else _CHANGED
    comments = [step.state.input_comment for step in edited if step.state.input_comment]
    return {"note": note, **told} | ({"comment": "\n".join(comments)} if comments else {})


def _was_edited(step: StepData) -> bool:
    return step.state.input_is_corrected and step.input is not None


def _changed(before: JsonObject, after: JsonObject) -> JsonObject:
    """The new values of the fields that differ, at any depth. One that was removed is null."""
    changed: dict[str, Any] = {}
    for key in before | after:
        old, new = before.get(key), after.get(key)
        if not same(old, new):
            changed[key] = _changed(old, new) if isinstance(old, dict) and isinstance(new, dict) else new
    return changed


def _unchanged(bound: JsonObject, changed: JsonObject) -> JsonObject:
    """The bound values that stay hidden. The model must know of one that an operator has replaced."""
    return {
        key: _unchanged(value, changed[key]) if key in changed else value
        for key, value in bound.items()
        if key not in changed or (isinstance(value, dict) and isinstance(changed[key], dict))
    }


def _name_inside(call: TreeNode, step: StepData) -> str:
    return step.name.removeprefix(f"{call.step.name}.")
