"""Builds the short summary that the inbox shows for a task."""

import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from engine.core.attachments import is_reference
from engine.core.definition.file_references import File, documents_in, with_file_names
from engine.core.states import Reason
from engine.core.values import JsonObject, dump
from engine.hooks.review import PausedStep
from review.tasks.call import call_of

_LONGEST = 200
_INFORMATIVE_LENGTH = 24
_MOST_LEAVES = 50
_LONGEST_ARGUMENT = 80
_MEASURES = ("confidence", "confidence_by_field", "sources")
_AMOUNT = re.compile("amount|total|price", re.I)
_FIGURE = re.compile(r"-?[\d.,]+")


def summarize(paused: PausedStep) -> JsonObject:
    leading, proposal = _leading(paused), _proposal(paused.output)
    lead = _text(leading[0]) if leading else None
    if paused.node and paused.reason in (Reason.APPROVAL, Reason.UNKNOWN_OUTCOME):
        call = call_of(paused.node, paused.input, fell_back=paused.fell_back)
        given = {name: value for name, value in (paused.input or {}).items() if name not in call.unused}
        arguments = _arguments(given)
        # An author's leading field comes first, but the call's own figures must still be in the row.
        content = " · ".join(
            filter(None, [call.name if lead is None else _start(lead, _INFORMATIVE_LENGTH * 2), *arguments])
        )
    else:
        content = _gist(_without_instructions(paused.input or {})) if lead is None else lead
    summary = {"prompt": _start(paused.prompt), "content": _start(content), "proposal": _start(proposal)}
    others = (leading, *reversed(paused.upstream.values()), paused.output)
    if document := next(documents_of(paused.input, *others), None):
        summary["document"] = document.id
    return summary | {"repeats": paused.repeats} if paused.repeats else summary


def documents_of(given: JsonObject | None, *others: Any) -> Iterator[File]:
    """A task's PDFs and images. The input's `document` is first, because `sources` point into it."""
    return documents_in((given or {}).get("document"), given, *others)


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


def _leading(paused: PausedStep) -> list[Any]:
    given = paused.run_input | (paused.input or {})
    scope = {**paused.upstream, "input": given, "output": paused.output}
    found = []
    for path in paused.policy.lead:
        with suppress(LookupError):
            found.append(look_up(scope, path))
    return found


def _arguments(given: JsonObject) -> list[str]:
    """A call's values with their names: amounts, then other figures, then the rest, the outer ones first."""
    found: list[tuple[str, str]] = []
    pending = deque(each for each in given.items() if each[0] != "headers")
    while pending and len(found) < _MOST_LEAVES:
        name, value = pending.popleft()
        if isinstance(value, dict) and not is_reference(value):
            pending += islice(value.items(), _MOST_LEAVES)
        elif isinstance(value, list):
            pending += ((name, item) for item in value[:_MOST_LEAVES])
        elif value not in (None, ""):
            found.append((name, _start(_text(value), _LONGEST_ARGUMENT)))
    found.sort(key=lambda each: (not _AMOUNT.search(each[0]), not _FIGURE.fullmatch(each[1])))
    return [f"{name}: {text}" for name, text in found]


def _without_instructions(given: JsonObject) -> JsonObject:
    """A model's instructions are the same in every task of a step, so they do not tell the tasks apart."""
    if not given.keys() & {"prompt", "messages"}:
        return given
    asked = {name: value for name, value in given.items() if name != "system"}
    if isinstance(messages := asked.get("messages"), list):
        asked["messages"] = [
            each
            for each in messages
            if not (isinstance(each, dict) and each.get("role") in ("system", "developer"))
        ]
    return asked


def _gist(given: JsonObject) -> str:
    """The input's longest text, or else its first values."""
    leaves = [_text(leaf) for leaf in islice(_leaves(given), _MOST_LEAVES) if leaf not in (None, "")]
    longest = max(leaves, key=len, default="")
    return longest if len(longest) >= _INFORMATIVE_LENGTH else " · ".join(leaves[:4])


def _proposal(output: JsonObject | None) -> str:
    fields = {key: value for key, value in (output or {}).items() if key not in _MEASURES}
    return _text(fields.get("label", next(iter(fields.values())))) if fields else ""


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list) and not is_reference(value):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _leaves(child)
    else:
        yield value


def _text(value: Any) -> str:
    if is_reference(value):
        return File.of(value).name
    return value if isinstance(value, str) else dump(with_file_names(value))


def _start(text: str, most: int = _LONGEST) -> str:
    return text if len(text) <= most else f"{text[:most]}…"
