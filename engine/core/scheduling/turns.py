"""The rules of an agent: what each turn is given, when the turns end, and what they add up to.

Its children alternate. An even one is a request to the model, and the odd one after it runs the calls that
the model asked for. Each stores only its own part, and `conversation_until` puts the parts together.
"""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from engine.core.definition.conversation import messages_of, with_comments
from engine.core.definition.offers import offered_tools
from engine.core.definition.plan import AgentPlan
from engine.core.definition.tool_calls import calls_in
from engine.core.errors import ToolError
from engine.core.scheduling.steps import StepData
from engine.core.values import JsonObject, check_size, digest, dump, encode_object

if TYPE_CHECKING:
    from engine.core.scheduling.tree_node import TreeNode

_ASKED = ("system", "messages", "prompt", "attachments")
_MEASURES = ("confidence", "confidence_method", "confidence_by_field")


def has_calls(request: StepData) -> bool:
    return bool(_message_of(request).get("tool_calls"))


def needs_another_step(settled: TreeNode) -> bool:
    """Raises `ToolError` if the model wants to go on, and may not.

    The calls of the last turn are then not made, since the model would never learn what came of them.
    """
    agent, index = settled.parent, settled.index or 0
    if index % 2:
        # The output will hold all of this, so the agent stops now, and not after further calls.
        replies = agent.children_at(range(1, index + 1, 2))
        check_size(sum(each.step.size_of("output") or 0 for each in replies), "messages")
        return True
    if settled.step.state.follow_up is not None:
        return True
    if not has_calls(settled.step):
        return False
    limits, requests = _limits_of(agent), [each.step for each in agent.children_at(range(0, index + 1, 2))]
    # Each time that a person has the agent go on, the limits count from there.
    first = max((at + 1 for at, each in enumerate(requests) if each.state.follow_up is not None), default=0)
    if (turns := len(requests) - first) >= limits.max_turns:
        made = "1 turn" if turns == 1 else f"{turns:,} turns"
        raise ToolError(
            f"The model gave no answer in {made}, the agent's `max_turns`.", False, kind="max_rounds"
        )
    if limits.token_budget and (used := _usage(requests[first:])["total_tokens"]) >= limits.token_budget:
        message = (
            f"The model gave no answer in {used:,} tokens. The `token_budget` is {limits.token_budget:,}."
        )
        raise ToolError(message, False, kind="max_rounds")
    return True


def own_part(child: TreeNode) -> tuple[str, str]:
    """The input to store for a child, and a digest of the conversation before it if it reads that."""
    agent, index = child.parent, child.index or 0
    if index == 0:
        return encode_object(_opening(agent, agent.step.input_value), "input"), ""
    if index % 2:
        return encode_object(_calls_input(agent, agent.child(index - 1).step), "input"), ""
    request, calls = (each.step for each in agent.children_at([index - 2, index - 1]))
    added = {"feedback": [{"comment": request.state.follow_up}]} if request.state.follow_up else {}
    return dump(added), digest([request.state.dependency_digest, request.input, request.output, calls.output])


def request_input(request: TreeNode, given: JsonObject | None = None) -> str:
    """What the agent's tool is called with. `given` replaces the agent's stored input, for a replay."""
    agent = request.parent
    opening = _first_input(agent) if given is None else _opening(agent, given)
    asked = {
        "messages": conversation_until(request, opening),
        "opening": len(messages_of(opening)),
        "tools": offered_tools(agent.node.turn[1], agent.step.input_value if given is None else given),
    }
    return dump({"system": opening["system"], **asked} if "system" in opening else asked)


def conversation_until(request: TreeNode, opening: JsonObject) -> list[JsonObject]:
    """The messages that this request answers. `opening` is the first request's input."""
    messages: list[JsonObject] = []
    for child in request.parent.children_at(range((request.index or 0) + 1)):
        step = child.step
        if child.node.use is None:
            messages += (step.result or {}).get("messages", ())
            continue
        added = step.input_value if child.index else opening
        messages += messages_of(added)
        messages = with_comments(messages, [*added.get("feedback", ()), *_as_told(step)])
        if child is not request:
            messages.append(_message_of(step))
    return messages


def agent_output(last: TreeNode) -> JsonObject:
    agent, result = last.parent, last.step.result or {}
    requests = [each.step for each in agent.children_at(range(0, (last.index or 0) + 1, 2))]
    return answer_in(result, _limits_of(agent)) | {
        "usage": _usage(requests),
        "messages": [*conversation_until(last, _first_input(agent)), _message_of(last.step)],
        "turns": len(requests),
    }


def answer_in(result: JsonObject, agent: AgentPlan) -> JsonObject:
    """The output of the last request, in the form that `llm` gives."""
    message = result.get("message", {})
    plain = {"text": result.get("text", message.get("content") or ""), "message": message}
    answer: JsonObject = result.get("answer", {}) if agent.has_schema else plain
    return answer | {name: result[name] for name in _MEASURES if name in result}


def _first_input(agent: TreeNode) -> JsonObject:
    first = agent.child(0).step  # It has no input if a person gave it an output before it began.
    return _opening(agent, agent.step.input_value) if first.input is None else first.input_value


def _opening(agent: TreeNode, given: JsonObject) -> JsonObject:
    """The agent's own step has feedback only from conversations before this one."""
    feedback = _as_told(agent.step)
    return {key: given[key] for key in _ASKED if key in given} | ({"feedback": feedback} if feedback else {})


def _as_told(step: StepData) -> list[JsonObject]:
    """A step's feedback, with each draft as the words that the model wrote."""
    told = []
    for each in step.state.feedback:
        match each["output"]:
            case {"messages": [*_, {"content": str(draft)}]} | {"text": str(draft)}:
                told.append({"comment": each["comment"], "draft": draft})
            case _:
                told.append({"comment": each["comment"]})
    return told


def _calls_input(agent: TreeNode, request: StepData) -> JsonObject:
    given: JsonObject = {"message": {"tool_calls": _message_of(request).get("tool_calls") or []}}
    called = {call["name"] for call in calls_in(given)}
    bind = agent.step.input_value.get("bind", {}) if agent.node.turn[1].takes_bind else {}
    bound = {name: values for name, values in bind.items() if name in called}
    return given | {"bind": bound} if bound else given


def _message_of(request: StepData) -> JsonObject:
    message: JsonObject = (request.result or {}).get("message", {})
    return message


def _usage(requests: list[StepData]) -> JsonObject:
    total = Counter(prompt_tokens=0, completion_tokens=0, total_tokens=0)
    for request in requests:
        total.update((request.result or {}).get("usage", {}))
    return dict(total)


def _limits_of(agent: TreeNode) -> AgentPlan:
    assert agent.node.agent is not None
    return agent.node.agent
