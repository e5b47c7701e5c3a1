"""Classifies texts with a set's current model, or a pinned one. A process loads each model once."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, TypeVar

from django.db.models import F

from engine.classifier.extra import MISSING_EXTRA, is_installed
from engine.core.errors import ToolError, unknown
from engine.core.values import JsonObject
from engine.models import ExampleSet, TrainedModel

if TYPE_CHECKING:
    from engine.classifier.model import Classifier

MODELS_IN_MEMORY = 16

_ALTERNATIVES = 3
_Model = TypeVar("_Model")


@dataclass(frozen=True)
class Version:
    """One of a set's models."""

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


def find_version(name: str, number: int | None) -> Version:
    """The set's model of this number, or its current one. Raises `ToolError` if there is none."""
    if number is None:
        return current_version(name)
    models = TrainedModel.objects.filter(example_set__name=name)
    if found := models.filter(number=number).values_list("id", "number", "fingerprint"):
        return Version(*found[0])
    current_version(name)
    kept = ", ".join(map(str, models.order_by("number").values_list("number", flat=True)))
    raise ToolError(f"The example set '{name}' has no model {number}. It has: {kept}.", retryable=False)


def check_set(name: str, number: int | None, kind: str) -> None:
    """Raises `ToolError` unless the set has this model, and holds this kind of examples."""
    find_version(name, number)
    if other := ExampleSet.objects.filter(name=name).exclude(kind=kind).first():
        tool = "extract" if other.holds_documents else "classify"
        raise ToolError(
            f"The example set '{name}' holds {other.kind}, which are for `{tool}`.", retryable=False
        )


def check_extra(name: str, number: int | None) -> None:
    """Raises `ToolError` if the set's model needs the `embeddings` extra, and this process lacks it."""
    if is_installed():
        return
    models = TrainedModel.objects.filter(example_set__name=name).only("features")
    model = (models.filter(number=number) if number else models.filter(example_set__current=F("id"))).first()
    if model and model.embeds:
        raise ToolError(MISSING_EXTRA, retryable=False)


def labels_of(name: str, number: int | None = None) -> list[str]:
    if number is None:
        counts = ExampleSet.objects.filter(name=name).values_list("current__label_counts", flat=True)
        return list(counts.first() or ())
    pinned = TrainedModel.objects.filter(example_set__name=name, number=number)
    return list(pinned.values_list("label_counts", flat=True).first() or ())


def predict(name: str, number: int | None, texts: Sequence[str]) -> list[JsonObject]:
    """What `classify` answers for each text with this model of the set, or with its current one."""
    version = find_version(name, number)
    ranked = _load(version).rank(texts, 1 + _ALTERNATIVES) if texts else []
    return [
        {
            "label": label,
            "confidence": confidence,
            "alternatives": [{"label": other, "confidence": chance} for other, chance in others],
            "model": f"{name}@{version.number}",
        }
        for (label, confidence), *others in ranked
    ]


def classify_all(requests: list[tuple[str, int | None, str]]) -> list[JsonObject | Exception]:
    """Returns the tool's output for each (set, number, text), with one query for each model."""
    positions = defaultdict(list)
    for position, (name, number, _) in enumerate(requests):
        positions[name, number].append(position)
    answers: dict[int, JsonObject | Exception] = {}
    for model, asked in positions.items():
        try:
            answers.update(zip(asked, predict(*model, [requests[at][2] for at in asked]), strict=True))
        except ToolError as error:
            answers.update(dict.fromkeys(asked, error))
    return [answers[position] for position in range(len(requests))]


def load_model(version: Version, read: Callable[[str, bytes], _Model]) -> _Model:
    """`read` gets the name of the model's features, and its arrays."""
    stored = TrainedModel.objects.get(id=version.id)
    try:
        return read(stored.features, bytes(stored.arrays))
    except Exception as error:
        raise ToolError(f"The model {stored} cannot be read: {error!r}", retryable=False) from error


@lru_cache(MODELS_IN_MEMORY)
def _load(version: Version) -> "Classifier":
    from engine.classifier.model import Classifier  # Only processes that classify pay for NumPy.

    return load_model(version, Classifier.from_bytes)
