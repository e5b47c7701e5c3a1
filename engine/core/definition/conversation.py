"""The messages of a conversation with a model, in OpenAI's format."""

from collections.abc import Iterable
from typing import Any

from engine.core.values import JsonObject


def messages_of(input_data: JsonObject) -> list[JsonObject]:
    """Returns the conversation's messages, without the input's `system`.

    Each attachment is a content part that holds only its reference, so the messages can be stored.
    """
    prompt = [{"role": "user", "content": input_data["prompt"]}] if "prompt" in input_data else []
    messages = [*input_data.get("messages", ()), *prompt]
    if not (isinstance(references := input_data.get("attachments"), list) and references):
        return messages
    parts = [{"type": "attachment", "attachment": each} for each in references]
    match messages:
        case [*earlier, {"role": "user", "content": str() | list() as content} as last]:
            own = content if isinstance(content, list) else [{"type": "text", "text": content}]
            return [*earlier, last | {"content": [*parts, *own]}]
    return [*messages, {"role": "user", "content": parts}]


def is_attachment_part(part: Any) -> bool:
    return isinstance(part, dict) and part.get("type") == "attachment"


def attachments_in(messages: Iterable[JsonObject]) -> list[Any]:
    """What the messages' attachment parts hold. Nothing has checked yet that each is a reference."""
    lists = (content for each in messages if isinstance(content := each.get("content"), list))
    return [part.get("attachment") for parts in lists for part in parts if is_attachment_part(part)]


def with_comment(messages: list[JsonObject], comment: str) -> list[JsonObject]:
    """The conversation, followed by a reviewer's comment on the answer that ends it, or on its question."""
    last = messages[-1] if messages else {}
    if last.get("role") == "assistant":
        told = f"A reviewer sent your answer back with this comment:\n\n{comment}"
        return [*messages, {"role": "user", "content": f"{told}\n\nGive the whole answer again."}]
    note = f"A reviewer adds this comment:\n\n{comment}"
    # Some chat templates refuse two user messages in a row, so the note joins the last one if it can.
    if last.get("role") == "user" and isinstance(last.get("content"), str):
        return [*messages[:-1], last | {"content": f"{last['content']}\n\n{note}"}]
    if last.get("role") == "user" and isinstance(last.get("content"), list):
        return [*messages[:-1], last | {"content": [*last["content"], {"type": "text", "text": note}]}]
    return [*messages, {"role": "user", "content": note}]


def with_comments(messages: list[JsonObject], feedback: Iterable[JsonObject]) -> list[JsonObject]:
    """`with_comment` for each `{comment, draft}`. A draft is an earlier answer that the messages lack."""
    for each in feedback:
        draft = [{"role": "assistant", "content": each["draft"]}] if each.get("draft") else []
        messages = with_comment([*messages, *draft], each["comment"])
    return messages
