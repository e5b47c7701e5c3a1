"""An agent's steps as a conversation, as far as one person may see them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from engine.core.attachments import references_in
from engine.core.definition.conversation import messages_of
from engine.core.definition.tool_calls import calls_in
from engine.core.errors import InvalidInput
from engine.core.states import Action, Reason, StepStatus
from engine.core.values import JsonObject, dump
from engine.runs.step_view import StepView, read_children

MOST_TURNS = 40
MOST_CALLS = 20
"""Of one turn."""
_MOST_OPENING_MESSAGES = 20
_MOST_RESULT_CHARACTERS = 200_000

Speaker = Literal["system", "user", "assistant", "tool", "reviewer"]


@dataclass(kw_only=True)
class ShownCall:
    name: str
    arguments: Any
    """As the model gave them."""
    step: StepView | None
    """None if the agent stopped before it made the call."""
    is_focus: bool = False
    result: JsonObject | None = None
    """None too where the page has no room left for it."""

    @property
    def arguments_used(self) -> Any:
        """The arguments, with the values that a person gave in place of the model's."""
        if not (self.step and self.step.original_input is not None and isinstance(self.arguments, dict)):
            return self.arguments
        return {name: value for name, value in (self.step.input or {}).items() if name in self.arguments}

    @property
    def outcome(self) -> str:
        """`not_made`, `declined`, `changed` or `approved`, or else the status of its step."""
        step = self.step
        if step is None:
            return "not_made"
        decision, pause = step.decision, step.pause
        if step.status is StepStatus.FAILED and decision and decision["action"] == Action.REJECT:
            return "declined" if pause and pause["reason"] == Reason.APPROVAL else "rejected"
        if step.status is StepStatus.SUCCEEDED and step.original_input is not None:
            return "changed"
        if step.status is StepStatus.SUCCEEDED and decision and pause and pause["reason"] == Reason.APPROVAL:
            return "approved"
        return step.status.value


@dataclass(kw_only=True)
class Entry:
    """One message, with the calls that it asks for."""

    speaker: Speaker
    text: str = ""
    files: list[JsonObject] = field(default_factory=list)
    """The references of its attachments."""
    calls: list[ShownCall] = field(default_factory=list)
    more_calls: int = 0
    request: StepView | None = None
    """The step in which the model wrote it, or has yet to."""
    left_out_before: int = 0
    """How many turns before it are not shown."""


def conversation_of(agent: StepView, *, children: int | None = None, focus: str = "") -> list[Entry]:
    """What the agent's first `children` steps said and did: all, by default. `focus` names a step to mark.

    A long conversation keeps its opening and its latest turns.
    """
    count = agent.child_count if children is None else min(children, agent.child_count)
    first = max(count + count % 2 - 2 * MOST_TURNS, 0)
    if count == 0:
        return list(_given_to(agent))
    opening, *steps = agent.children([0, *range(first, count)])
    read_children((step, range(min(step.child_count, MOST_CALLS))) for step in steps[1::2])
    entries = list(_given_to(opening)) if first else []
    for at in range(0, len(steps), 2):
        request, calls = steps[at], next(iter(steps[at + 1 : at + 2]), None)
        if not request.withheld:
            entries += _given_to(request)
            entries.append(_reply(request, calls, focus))
            entries[-1].left_out_before = 0 if at else first // 2
    _add_results(entries)
    return entries


def _given_to(step: StepView) -> Iterator[Entry]:
    """What a request adds to the conversation: the agent's input, or a reviewer's comments."""
    given = step.input or {}
    if isinstance(given.get("system"), str):
        yield Entry(speaker="system", text=given["system"])
    for message in messages_of(given)[-_MOST_OPENING_MESSAGES:]:
        role = message.get("role")
        speaker: Speaker = role if role in ("user", "assistant", "tool") else "system"
        files = [reference for _path, reference in references_in(message)]
        yield Entry(speaker=speaker, text=_text_of(message), files=files)
    if step.node.use:
        for each in (*given.get("feedback", ()), *step.feedback):
            yield Entry(speaker="reviewer", text=each["comment"])


def _reply(request: StepView, made: StepView | None, focus: str) -> Entry:
    output = request.output if request.status is StepStatus.SUCCEEDED else None
    if output is None:
        return Entry(speaker="assistant", request=request)
    try:
        # An operator may have given the calls another message than the model's.
        asked = calls_in((made and made.input) or output)
    except InvalidInput:
        asked = []
    calls = []
    for index, call in enumerate(asked):
        name = made.child_name(index) if made and index < made.child_count else ""
        is_focus = bool(name) and (focus == name or focus.startswith(f"{name}."))
        if index < MOST_CALLS or is_focus:
            step = made.children([index])[0] if made and name else None
            calls.append(
                ShownCall(name=call["name"], arguments=call["arguments"], step=step, is_focus=is_focus)
            )
    text = _text_of(output["message"])
    return Entry(
        speaker="assistant", text=text, calls=calls, more_calls=len(asked) - len(calls), request=request
    )


def _add_results(entries: list[Entry]) -> None:
    room = _MOST_RESULT_CHARACTERS
    for call in (call for entry in reversed(entries) for call in entry.calls):
        if room > 0 and call.step and call.step.status is StepStatus.SUCCEEDED:
            call.result = call.step.output
            room -= len(dump(call.result))


def _text_of(message: JsonObject) -> str:
    """The message's words. A part that is neither text nor an attachment is named by its type."""
    content = message.get("content")
    if not isinstance(content, list):
        return "" if content is None else str(content)
    parts = (each for each in content if isinstance(each, dict) and each.get("type") != "attachment")
    return "\n".join(str(each.get("text", f"[{each.get('type')}]")) for each in parts)
