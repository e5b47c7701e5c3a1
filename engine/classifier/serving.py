"""Answers with each set's current model, which a process loads once."""

from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

from engine.core.errors import ToolError, unknown
from engine.core.values import JsonObject
from engine.models import ExampleSet, TrainedModel

if TYPE_CHECKING:
    from engine.classifier.model import Classifier

_ALTERNATIVES = 3
_MODELS_IN_MEMORY = 16


@dataclass(frozen=True)
class Version:
    """Which model a set has now."""

    id: int
    number: int
    fingerprint: str


def current_version(name: str) -> Version:
    """Raises a `ToolError` that suggests the nearest name if there is no such set."""
    sets = ExampleSet.objects.exclude(current=None)
    if found := sets.filter(name=name).values_list("current", "current__number", "current__fingerprint"):
        return Version(*found[0])
    message = unknown("example set", name, sets.values_list("name", flat=True))
    advice = "Upload it in the admin, or use `toolsnode examples import`."
    raise ToolError(f"{message} {advice}", retryable=False)


def labels_of(name: str) -> list[str]:
    counts = ExampleSet.objects.filter(name=name).values_list("current__label_counts", flat=True).first()
    return list(counts or ())


def classify_all(questions: list[tuple[str, str]]) -> list[JsonObject | Exception]:
    """The tool's output for each (set, text), with one query a set."""
    places = defaultdict(list)
    for place, (name, _) in enumerate(questions):
        places[name].append(place)
    answers: dict[int, JsonObject | Exception] = {}
    for name, asked in places.items():
        try:
            answers.update(zip(asked, _classify(name, [questions[at][1] for at in asked]), strict=True))
        except ToolError as error:
            answers.update(dict.fromkeys(asked, error))
    return [answers[place] for place in range(len(questions))]


def _classify(name: str, texts: list[str]) -> list[JsonObject]:
    version = current_version(name)
    return [
        {
            "label": label,
            "confidence": confidence,
            "alternatives": [{"label": other, "confidence": chance} for other, chance in others],
            "model": f"{name}@{version.number}",
        }
        for (label, confidence), *others in _load(version).rank(texts, 1 + _ALTERNATIVES)
    ]


@lru_cache(_MODELS_IN_MEMORY)
def _load(version: Version) -> "Classifier":
    from engine.classifier.model import Classifier  # Only processes that classify pay for NumPy.

    stored = TrainedModel.objects.get(id=version.id)
    try:
        return Classifier.from_bytes(stored.features, bytes(stored.arrays))
    except Exception as error:
        raise ToolError(f"The model {stored} cannot be read: {error!r}", retryable=False) from error
