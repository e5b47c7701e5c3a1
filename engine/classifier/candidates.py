"""Trains a candidate model from a set's examples and from people's decisions. It is not put into use here."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from engine.classifier.importing import MOST_LABELS, RECIPE, is_example, tidy
from engine.classifier.labels import usual_spellings
from engine.classifier.storing import add_version
from engine.core.errors import Conflict
from engine.core.values import digest
from engine.models import ExampleSet, TrainedModel

if TYPE_CHECKING:
    from engine.classifier.fitting import Fitted


@dataclass(frozen=True, kw_only=True)
class Candidate(ABC):
    """What a model is to learn from."""

    example_set: ExampleSet
    decisions: int
    """How many of the rows come from decisions."""

    @property
    @abstractmethod
    def fingerprint(self) -> str: ...

    @abstractmethod
    def fit(self) -> "Fitted": ...

    def learned_by(self) -> TrainedModel | None:
        return self.example_set.versions.filter(fingerprint=self.fingerprint).defer("arrays").last()

    def store(self, fitted: "Fitted") -> TrainedModel:
        """Stores the model as the set's next version. Call it in a transaction."""
        locked = ExampleSet.objects.select_for_update().filter(id=self.example_set.pk).first()
        if locked is None or locked.fingerprint != self.example_set.fingerprint:
            raise Conflict("The set's examples were replaced while the model was trained. Retrain it again.")
        return add_version(locked, self.fingerprint, fitted, self.decisions)


@dataclass(frozen=True, kw_only=True)
class TrainingSet(Candidate):
    rows: list[tuple[str, str]]

    @property
    def fingerprint(self) -> str:
        return digest([RECIPE, self.example_set.features, self.rows])

    def fit(self) -> "Fitted":
        from engine.classifier.fitting import fit_in_subprocess
        from engine.classifier.vectors import vectors_of

        texts, labels = zip(*self.rows, strict=True)
        embeds = self.example_set.features == ExampleSet.Features.EMBEDDINGS
        return fit_in_subprocess(texts, labels, vectors_of(self.example_set.pk, texts) if embeds else None)


def build_training_set(example_set: ExampleSet, decided: Iterable[tuple[str, str]]) -> TrainingSet:
    """Combines the set's examples with `decided`, which has (text, label) pairs, newest first.

    If a text has several labels, training uses its newest decision. A label is spelt as the examples spell
    it. Decisions may add labels, up to the limit for a set.
    """
    examples = set(example_set.examples.values_list("text", "label"))
    newest_labels: dict[str, str] = {}
    for text, label in decided:
        if is_example(text, label):
            newest_labels.setdefault(tidy(text), label.strip())
    known = {label for _, label in examples}
    usual = usual_spellings(newest_labels.values(), settled=known)
    new = Counter(usual[label] for label in newest_labels.values() if usual[label] not in known)
    known.update(label for label, _ in new.most_common(MOST_LABELS - len(known)))
    decided_labels = {text: usual[label] for text, label in newest_labels.items() if usual[label] in known}
    rows = sorted([*decided_labels.items(), *(row for row in examples if row[0] not in decided_labels)])
    if len({label for _, label in rows}) < 2:
        raise Conflict("The decisions leave the set with one label, and a model needs two.")
    return TrainingSet(example_set=example_set, rows=rows, decisions=len(set(rows) - examples))
