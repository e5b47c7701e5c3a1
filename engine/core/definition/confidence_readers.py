"""Which nodes of a flow have a confidence that something reads. Measuring one can cost more calls."""

import re
from collections.abc import Iterator
from typing import Any

from engine.core.definition.section_reader import over_defaults
from engine.core.values import JsonObject

_NAME = re.compile(r"(?<![\w.])(\w+)(\.?)")


def nodes_with_read_confidence(nodes: JsonObject, defaults: JsonObject, output: Any) -> set[str]:
    """Searches the text of a definition that is not checked yet. If unsure, it counts a node as read."""
    merged = {name: over_defaults(node, defaults) for name, node in nodes.items() if isinstance(node, dict)}
    read = {
        name
        for name, node in merged.items()
        if _has_threshold(node) or _mentions([node.get("review"), node.get("loop")])
    }
    passed_whole: dict[str, set[str]] = {}
    for name, node in [*merged.items(), ("", {"input": output})]:
        named = [found for text in _expressions(node) for found in _NAME.findall(text) if found[0] in merged]
        whole = {source for source, dot in named if not dot}
        if node.get("input") is None:
            lists = [node.get(key) for key in ("needs", "may_skip", "optional")]
            whole |= {need for need in _texts(lists) if need in merged}
        passed_whole[name] = whole
        if _mentions(node):
            read |= whole | {source for source, _ in named}
        elif node.get("flow"):
            read |= whole
    # A node that is handed a whole output may pass it on, as `echo` does.
    todo = list(read)
    while todo:
        fresh = passed_whole[todo.pop()] - read
        read |= fresh
        todo += fresh
    return read


def _has_threshold(value: Any) -> bool:
    """Whether the node, or a tool under its `tool_calls`, has a threshold or audits to find one."""
    if not isinstance(value, dict):
        return False
    review = value.get("review")
    if isinstance(review, dict) and (review.get("below") is not None or review.get("audit")):
        return True
    return any(map(_has_threshold, value.values()))


def _mentions(value: Any) -> bool:
    return any("confidence" in text for text in _expressions(value))


def _expressions(value: Any) -> Iterator[str]:
    """What follows the first `{{` or `{%` of each text."""
    return (text[found.start() :] for text in _texts(value) if (found := re.search(r"\{[{%]", text)))


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts(each)
