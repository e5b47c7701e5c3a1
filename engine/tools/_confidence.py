"""How sure a language model was of each field of its answer."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from itertools import accumulate

from engine.core.values import JsonObject, digest

Spans = dict[str, list[tuple[int, int]]]
"""Where each field's values lie in the answer, in bytes."""

_LEXEME = re.compile(
    rb'(?P<string>"(?:[^"\\]|\\.)*")(?P<colon>\s*:)?|\[\s*\]|\{\s*\}|(?P<open>[\[{])|(?P<close>[\]}])|[^\s,\[\]{}"]+'
)


def from_logprobs(answer: str, tokens: Sequence[JsonObject], *, structured: bool) -> dict[str, float] | None:
    """Each field's probability, or None if the tokens do not spell the answer.

    Only the tokens of values count: keys and punctuation are forced by the schema, so the model's
    surprise at them means nothing. A field with several values is as sure as its least sure one.
    """
    try:
        # A token may be part of a character, which only its bytes can show.
        pieces = [bytes(each["bytes"]) if each.get("bytes") else each["token"].encode() for each in tokens]
        logprobs = [float(each["logprob"]) for each in tokens]
    except (AttributeError, KeyError, TypeError, ValueError):
        return None
    text = answer.encode()
    # The tokens may hold more than the answer: a Markdown fence, or reasoning before it.
    offset = b"".join(pieces).rfind(text)
    if not text or offset < 0 or any(map(math.isnan, logprobs)):
        return None
    owners = [index for index, piece in enumerate(pieces) for _ in piece][offset:]
    totals = [0.0, *accumulate(min(max(each, -1000.0), 0.0) for each in logprobs)]
    spans: Spans = {}
    for name, start, end in _values(text) if structured else [("text", 0, len(text))]:
        spans.setdefault(name, []).append((start, end))
    return {
        name: min(math.exp(totals[owners[end - 1] + 1] - totals[owners[start]]) for start, end in places)
        for name, places in spans.items()
    }


def from_agreement(answer: JsonObject, others: Sequence[JsonObject]) -> dict[str, float]:
    """For each field, the share of all samples, the answer among them, that give the answer's value."""
    return {
        name: (1 + sum(name in other and digest(other[name]) == digest(value) for other in others))
        / (1 + len(others))
        for name, value in answer.items()
    }


def _values(text: bytes) -> Iterator[tuple[str, int, int]]:
    """Each scalar or empty container of a valid JSON object, under the name of its top-level field."""
    depth, name = 0, ""
    for lexeme in _LEXEME.finditer(text):
        start, end = lexeme.span()
        if lexeme["open"] or lexeme["close"]:
            depth += 1 if lexeme["open"] else -1
        elif lexeme["colon"]:
            name = json.loads(lexeme["string"]) if depth == 1 else name
        elif lexeme["string"] and end - start > 2:
            yield name, start + 1, end - 1
        elif depth:
            yield name, start, end
