"""Decisions as fine-tuning data, in OpenAI's chat format."""

from collections.abc import Iterator
from typing import Any

from engine import flows
from engine.conversations import instructions_of, messages_of, reply_of
from engine.core.comparing import fields_of
from engine.core.errors import Forbidden
from engine.core.plan import NodePlan
from engine.core.values import JsonObject, digest, dump
from review import access
from review.learning.lessons import lessons, published_nodes
from review.quality.labels import Label
from review.quality.nodes import find_node


def chat_rows(user: Any, *, flow: str = "", node: str = "") -> Iterator[JsonObject]:
    """The newest answer to each input that may be learned from, node by node.

    It is for operators, since what it leaves out tells which steps were drawn.
    """
    if not access.manages(user):
        raise Forbidden("Your role may not export fine-tuning data.")
    if flow:
        find_node(flow, node) if node else flows.current_ids(flow)
    return _rows([each for each in published_nodes(flow) if node in ("", each[1])])


def _rows(nodes: list[tuple[str, str, NodePlan]]) -> Iterator[JsonObject]:
    for flow, path, node in nodes:
        seen = set()
        for label in lessons(flow, path):
            if (key := digest(label.input)) not in seen and (messages := _messages(label, node)):
                seen.add(key)
                yield {"messages": messages}


def _messages(label: Label, node: NodePlan) -> list[JsonObject]:
    if node.use and node.use.tool.name == "llm":
        asked = messages_of(label.input) if isinstance(label.input.get("messages", []), list) else []
        reply = reply_of(label.answer, node.use.config)
        return [*instructions_of(label.input), *asked, reply] if asked and reply else []
    answer = {name: label.answer[name] for name in fields_of(node).among(label.answer)}
    values = list(label.input.values())
    question = values[0] if len(values) == 1 and isinstance(values[0], str) else dump(label.input)
    turns = [{"role": "user", "content": question}, {"role": "assistant", "content": dump(answer)}]
    return turns if answer else []
