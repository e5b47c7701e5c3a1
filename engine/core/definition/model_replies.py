"""A model's reply has its text twice, as `text` and `message.content`. This keeps edits of them in step."""

from collections.abc import Iterator
from typing import Any

from engine.core.errors import Fault, InvalidInput, Rule
from engine.core.values import JsonObject, Path


def replies_in(value: Any, *path: str | int) -> Iterator[tuple[Path, JsonObject]]:
    """Each reply and its place. The output of a sub-flow or a map holds them further down."""
    if _is_reply(value):
        yield path, value
    elif isinstance(value, dict | list):
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from replies_in(child, *path, key)


def synced_replies(before: Any, after: Any, *path: str | int) -> Any:
    """`after`, in which whichever copy of a reply's text is still as in `before` follows the other."""
    if isinstance(before, dict) and isinstance(after, dict):
        if _is_reply(before):
            return synced_reply(before["text"], after, *path)
        return {key: synced_replies(before.get(key), each, *path, key) for key, each in after.items()}
    if isinstance(before, list) and isinstance(after, list):
        replies = {each["text"]: each for each in before if _is_reply(each)}
        return [
            synced_replies(_origin(each, before[index : index + 1], replies), each, *path, index)
            for index, each in enumerate(after)
        ]
    return after


def synced_reply(old: str | None, reply: JsonObject, *path: str | int) -> JsonObject:
    """The reply with one wording, given its `old` one, if any. `InvalidInput` if it has two new ones.

    A `message` that is left out becomes a plain one: tool calls are made only if the person kept them.
    """
    message = reply.get("message", {"role": "assistant"})
    if not isinstance(message, dict):
        return reply
    copies = [reply["text"]] if "text" in reply else []
    copies += [message["content"] or ""] if "content" in message else []
    if not copies:
        return reply
    new = [each for each in copies if each != old] or copies
    if new[0] != new[-1] or not isinstance(new[0], str):
        why = "It and `message.content` must be the same text. Change one, and the other follows."
        raise InvalidInput(Fault((*path, "text"), why, rule=Rule("same_text", "message.content")))
    if "content" not in message or (message["content"] or "") != new[0]:
        message = message | {"content": new[0]}
    return reply | {"text": new[0], "message": message}


def _is_reply(value: Any) -> bool:
    match value:
        case {"text": str(text), "message": {"role": "assistant", "content": content}}:
            return bool(text == (content or ""))
    return False


def _origin(item: Any, in_place: list[Any], replies: dict[str, JsonObject]) -> Any:
    """The item that this one was made from. Items may have been moved, so a reply is known by its text."""
    old: Any = in_place[0] if in_place else None
    match item:
        case {"text": str(text), "message": {"content": str(content)}} if not (
            _is_reply(old) and old["text"] in (text, content)
        ):
            return replies.get(content) or replies.get(text) or old
    return old
