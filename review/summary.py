"""The few words that stand for a task in a list."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from engine.core.values import JsonObject, dump
from engine.desk import PausedStep

_LONGEST = 200
_TELLING = 24
_MOST_LEAVES = 50


def summarize(paused: PausedStep) -> JsonObject:
    return {
        "prompt": _start(paused.prompt),
        "content": _start(_content(paused)),
        "proposal": _start(_proposal(paused.output)),
    }


def look_up(scope: JsonObject, path: str) -> Any:
    """The value at a dotted path, such as `words.hits` or `input.items.0`. `LookupError` if there is none."""
    value: Any = scope
    for part in path.split("."):
        if isinstance(value, dict):
            value = value[part]
        elif isinstance(value, list) and part.isdecimal() and len(part) < 10:
            value = value[int(part)]
        else:
            raise LookupError(path)
    return value


def _content(paused: PausedStep) -> str:
    """The first leading field, or else the input's longest text or first values."""
    given = paused.surroundings.get("input", {}) | (paused.input or {})
    scope = {**paused.surroundings, "input": given, "output": paused.output}
    for path in paused.policy.lead:
        try:
            return _text(look_up(scope, path))
        except LookupError:
            continue
    leaves = [_text(leaf) for leaf in islice(_leaves(paused.input), _MOST_LEAVES) if leaf not in (None, "")]
    longest = max(leaves, key=len, default="")
    return longest if len(longest) >= _TELLING else " · ".join(leaves[:4])


def _proposal(output: JsonObject | None) -> str:
    fields = {key: value for key, value in (output or {}).items() if key != "confidence"}
    return _text(fields.get("label", next(iter(fields.values())))) if fields else ""


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _leaves(child)
    else:
        yield value


def _text(value: Any) -> str:
    return value if isinstance(value, str) else dump(value)


def _start(text: str) -> str:
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}…"
