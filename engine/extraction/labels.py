"""Works out from a field's labels alone what its values look like and where they are printed."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from engine.extraction.candidates import Candidate, Indexed
from engine.extraction.field import BATCH_LINES, Profile
from engine.extraction.fitting import Target
from engine.extraction.ranking import Table
from engine.extraction.text import key_of, similarity
from engine.extraction.values import Kind, agree, is_number, kind_of, readings_of

Labelled = tuple[Indexed, object]
"""A document and one field's label, which is `None` if the field is absent."""

_LEAST_SIMILARITY = 0.75
_MOST_LINES = 12


def profile_of(examples: Sequence[Labelled]) -> Profile:
    labels = [label for _, label in examples if label is not None]
    kind = _kind_of_field([(document, label) for document, label in examples if label is not None])
    texts = [
        (document, str(label)) for document, label in examples if label is not None and kind is Kind.TEXT
    ]
    matches = [match for doc, text in texts for match in doc.search.find(key_of(text), _LEAST_SIMILARITY)[:1]]
    schema = {}
    if kind is Kind.NUMBER and all(map(is_number, labels)):
        schema = {"type": "number"}
    elif kind is Kind.DATE and all(re.fullmatch(r"\d{4}-\d\d-\d\d", str(label)) for label in labels):
        schema = {"type": "string", "format": "date"}
    keys = [key_of(text) for _, text in texts]
    return Profile(
        kind=kind.value,
        most_lines=min(1 + max((len(match.span.lines) for match in matches), default=0), _MOST_LINES),
        longest=20 + 2 * max(map(len, keys), default=0),
        # Where no value repeats, as with invoice numbers, a value's being known is no reason to choose it.
        known=[text for _, text in texts] if len(set(keys)) < len(keys) else [],
        schema=schema,
    )


def _kind_of_field(examples: Sequence[Labelled]) -> Kind:
    labels = [label for _, label in examples]
    for kind, _ in Counter(kind for kind in map(kind_of, labels) if kind is not Kind.TEXT).most_common(1):
        if sum(bool(readings_of(label, kind)) for label in labels) >= 0.8 * len(labels):
            return kind
    if all(str(label).isdecimal() for label in labels):  # An identifier, or an amount printed as 1,200.00.
        as_text = sum(bool(document.search.find(str(label), 1)) for document, label in examples)
        if sum(map(_shows_number, examples)) > as_text:
            return Kind.NUMBER
    return Kind.TEXT


def _shows_number(example: Labelled) -> bool:
    document, label = example
    wanted = readings_of(label, Kind.NUMBER)
    return any(agree(wanted, readings) for _, readings in document.layout.values(Kind.NUMBER))


def lines_to_learn(document: Indexed, key: str) -> list[int]:
    """Of a long document, only the beginning, the end and the lines around the label are learned from."""
    lines, half = range(len(document.layout.lines)), BATCH_LINES // 2
    kept = {*lines[:half], *lines[-half:]}
    if len(kept) < len(lines):
        for match in document.search.find(key, _LEAST_SIMILARITY)[:3]:
            kept.update(lines[max(0, match.span.lines[0] - half // 4) :][: half // 2])
    return sorted(kept)


def target_of(example: Labelled, kind: Kind, candidates: Sequence[Candidate], table: Table) -> Target | None:
    """`None` if the label is not to be found in the document."""
    document, label = example
    wanted = {} if label is None else readings_of(label, kind)
    right = [agree(wanted, each.readings) for each in candidates]
    if wanted and kind is Kind.TEXT and not any(right):
        right = _nearest(document, wanted["plain"], candidates)
    if label is not None and not any(right):
        return None
    erased = {line for each, true in zip(candidates, right, strict=True) if true for line in each.span.lines}
    elsewhere = [erased.isdisjoint(each.span.lines) for each in candidates]
    return Target(
        table=table, right=np.array([*right, label is None]), elsewhere=np.array([*elsewhere, True])
    )


def _nearest(document: Indexed, key: str, candidates: Sequence[Candidate]) -> list[bool]:
    """Marks the printed text that is most like a label that OCR misread or that was typed differently."""
    lines = {line for match in document.search.find(key, _LEAST_SIMILARITY) for line in match.span.lines}
    scores = [
        similarity(key, found)
        if each.similarity == 1
        and not lines.isdisjoint(each.span.lines)
        and abs(len(found := each.readings["plain"]) - len(key)) < 0.4 * len(key)
        else 0.0
        for each in candidates
    ]
    best = max([_LEAST_SIMILARITY, *scores])
    return [score == best for score in scores]
