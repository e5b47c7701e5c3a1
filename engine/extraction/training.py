"""Learns each field from labelled documents."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from engine.documents.lines import Document
from engine.extraction.candidates import Candidate, Indexed
from engine.extraction.choice import Choice, choose, fit_calibration
from engine.extraction.conversion import convention_of
from engine.extraction.field import Field, Statistics
from engine.extraction.fitting import Target, fit_ranker
from engine.extraction.labels import Labelled, lines_to_learn, profile_of, target_of
from engine.extraction.model import FieldModel
from engine.extraction.ranking import ABSENT, Ranker, Table
from engine.extraction.text import key_of
from engine.extraction.values import Kind, Readings, agree, readings_of

_FOLDS = 5


@dataclass(frozen=True, eq=False)
class _Case:
    document: Indexed
    wanted: Readings | None
    candidates: list[Candidate]
    table: Table
    target: Target | None

    def is_right(self, choice: Choice) -> bool:
        if choice.candidate is None or self.wanted is None:
            return choice.candidate is None and self.wanted is None
        return agree(self.wanted, choice.candidate.readings)


def train(examples: Sequence[tuple[Document, Mapping[str, object]]]) -> FieldModel:
    """A label of `None` or blank text says that the document lacks the field.

    A field that is left out says nothing. If a document is given twice, its later labels hold.
    """
    documents: dict[str, Indexed] = {}
    labels: dict[str, dict[str, object]] = {}
    for document, values in examples:
        text = document.text
        documents[text] = Indexed(document)
        for name, value in values.items():
            labels.setdefault(name, {})[text] = None if value is None or not str(value).strip() else value
    return FieldModel(
        {
            name: _train_field([(documents[text], label) for text, label in by_text.items()])
            for name, by_text in labels.items()
        }
    )


def _train_field(examples: Sequence[Labelled]) -> Field:
    profile = profile_of(examples)
    kind = Kind(profile.kind)
    cases = []
    for document, label in examples:
        key = "" if label is None else key_of(str(label))
        candidates, table = profile.tabulate(document, lines_to_learn(document, key), without=key)
        target = target_of((document, label), kind, candidates, table)
        cases.append(
            _Case(document, None if label is None else readings_of(label, kind), candidates, table, target)
        )
    choices, right = [], []
    for fold in range(min(_FOLDS, len(cases))):
        ranker = _fit([case for number, case in enumerate(cases) if number % _FOLDS != fold])
        for case in cases[fold::_FOLDS]:
            choices.append(choose(case.candidates, ranker.chances(case.table), case.document.layout))
            right.append(case.is_right(choices[-1]))
    statistics = Statistics(
        examples=len(cases),
        absent=sum(case.wanted is None for case in cases),
        right=sum(right),
        calibration=fit_calibration(choices, right).tolist(),
        conventions={} if kind is Kind.TEXT else _conventions(cases),
    )
    return Field(profile, statistics, _fit(cases))


def _fit(cases: Sequence[_Case]) -> Ranker:
    if targets := [case.target for case in cases if case.target]:
        return fit_ranker(targets)
    return Ranker(np.array([ABSENT], np.uint32), np.array([10], np.float32))  # It finds nothing.


def _conventions(cases: Sequence[_Case]) -> dict[str, int]:
    """Counts the examples that prove each decimal mark, or each order of day and month."""
    counts: Counter[str] = Counter()
    for case in cases:
        meanings = set((case.wanted or {}).values())
        proven = {
            convention_of({name: meaning for name, meaning in each.readings.items() if meaning in meanings})
            for each in case.candidates
        }
        counts.update(sorted(name for name in proven if name and name != "plain"))
    return dict(counts)
