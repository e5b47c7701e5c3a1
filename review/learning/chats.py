"""Decisions as fine-tuning data, in OpenAI's chat format."""

from collections.abc import Iterator
from typing import Any

from engine.actors import Actor
from engine.core.attachments import ids_in
from engine.core.definition.agreement import fields_of
from engine.core.definition.conversation import messages_of
from engine.core.definition.plan import NodePlan
from engine.core.errors import Forbidden
from engine.core.values import JsonObject, digest, dump
from engine.flows import versions
from engine.tools._conversations import chat_of, reply_of, tools_of
from review.learning.training_labels import published_nodes, training_labels
from review.quality.labels import Label
from review.quality.nodes import find_node
from review.tasks import access


def chat_rows(user: Actor, *, flow: str = "", node: str = "") -> Iterator[JsonObject]:
    """The newest answer to each input that may be learned from, node by node.

    It is for operators, since what it leaves out tells which steps were drawn.
    """
    if not access.manages(user):
        raise Forbidden("Your role may not export fine-tuning data.")
    if flow:
        find_node(flow, node) if node else versions.current_ids(flow)
    return _rows([each for each in published_nodes(flow) if node in ("", each[1])])


def _rows(nodes: list[tuple[str, str, NodePlan]]) -> Iterator[JsonObject]:
    for flow, path, node in nodes:
        seen = set()
        for label in training_labels(flow, path):
            if (key := digest(label.input)) not in seen and (row := _row(label, node)):
                seen.add(key)
                yield row


def _row(label: Label, node: NodePlan) -> JsonObject | None:
    if ids_in(label.input):  # A row has no place for an attachment's content.
        return None
    if node.use and node.use.tool.name == "llm":
        return _llm_row(label.input, label.answer, node.use.config)
    answer = {name: label.answer[name] for name in fields_of(node).among(label.answer)}
    values = list(label.input.values())
    question = values[0] if len(values) == 1 and isinstance(values[0], str) else dump(label.input)
    turns = [{"role": "user", "content": question}, {"role": "assistant", "content": dump(answer)}]
    return {"messages": turns} if answer else None


def _llm_row(given: JsonObject, answer: JsonObject, config: JsonObject) -> JsonObject | None:
    """Only the last turn was reviewed, so the assistant's earlier ones are context, and not trained on."""
    earlier = given.get("messages", [])
    is_chat = isinstance(earlier, list) and all(isinstance(each, dict) for each in earlier)
    reply = reply_of(answer, config) or _tool_calls_in(answer)
    if not (is_chat and messages_of(given) and reply):
        return None
    asked = [
        each | {"weight": 0} if each.get("role") == "assistant" else each for each in chat_of(given, config)
    ]
    tools = tools_of(given, config)
    return {"messages": [*asked, reply]} | ({"tools": tools} if tools else {})


def _tool_calls_in(answer: JsonObject) -> JsonObject | None:
    """Without the reasoning and the signatures that a server added, which no person reviewed."""
    message: Any = answer.get("message")
    match message:
        case {"tool_calls": [dict(), *_] as calls} if all(isinstance(each, dict) for each in calls):
            plain = [{key: each.get(key) for key in ("id", "type", "function")} for each in calls]
            return {"role": "assistant", "content": message.get("content"), "tool_calls": plain}
    return None
