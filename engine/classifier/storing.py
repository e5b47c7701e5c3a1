"""Stores a set's examples and its models, whether they are of texts or of documents."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import TYPE_CHECKING, TypeVar

from django.conf import settings
from django.db.models import Max
from django.utils.translation import gettext

from engine.core.definition.sections import LONGEST_NAME
from engine.core.errors import Fault, InvalidInput, TooLarge
from engine.models import Example, ExampleSet, TrainedModel
from engine.tabular.problems import problem

if TYPE_CHECKING:
    from engine.classifier.fitting import Fitted

_Row = TypeVar("_Row")
_MOST_FAULTS = 20


@dataclass(frozen=True, kw_only=True)
class Imported:
    model: TrainedModel
    trained: bool
    """False if the set already held these examples."""
    respelled: dict[str, str] = field(default_factory=dict)
    """Maps each label that was merged into a more common spelling to that spelling."""
    unlearned: int = 0
    """How many decisions an earlier model had learned from. This one has not."""
    not_found: dict[str, int] = field(default_factory=dict)
    """For each field, how many of its values could not be found in their documents."""

    @property
    def warning(self) -> str:
        unlearned = gettext(
            "%(model)s knows only these examples, while an earlier model had also learned from %(count)s"
            " decisions. The decisions are kept: retrain the set to learn from them again. Nodes that pin"
            " a model keep it."
        ) % {"model": self.model, "count": f"{self.unlearned:,}"}
        counts = self.model.label_counts
        not_found = gettext("Some values were not found in their documents, and teach nothing: %s.") % (
            ", ".join(f"{name} {count:,}/{counts[name]:,}" for name, count in self.not_found.items())
        )
        return " ".join([unlearned] * bool(self.unlearned) + [not_found] * bool(self.not_found))


def check_name(name: str) -> None:
    if not re.fullmatch(r"\w[\w.-]*", name) or len(name) > LONGEST_NAME:
        rule = f"Use up to {LONGEST_NAME} letters, digits, dots, hyphens and underscores."
        raise InvalidInput(Fault((), f"{name[:LONGEST_NAME]!r} cannot name a set. {rule}"))


def check_kind(example_set: ExampleSet | None, kind: str) -> None:
    """A set keeps its kind, since the nodes that name it could not use the other."""
    if example_set and example_set.kind != kind:
        if example_set.holds_documents:
            message = gettext("The set '%s' holds documents, and these examples are texts. Use another name.")
        else:
            message = gettext("The set '%s' holds texts, and these examples are documents. Use another name.")
        raise InvalidInput(Fault((), message % example_set.name))


def within_limit(rows: Iterable[_Row], setting: str) -> list[_Row]:
    most = getattr(settings, setting)
    given = list(islice(rows, most + 1))
    if len(given) > most:
        raise TooLarge(Fault((), f"The rows are over the limit of {most:,} ({setting})."))
    return given


def refuse(faults: list[Fault]) -> None:
    if len(faults) > _MOST_FAULTS:
        faults[_MOST_FAULTS:] = [problem("more", count=f"{len(faults) - _MOST_FAULTS:,}")]
    if faults:
        raise InvalidInput(*faults)


def current_with(name: str, fingerprint: str, features: str) -> TrainedModel | None:
    """The set's current model, even a retrained one, if the set was last given these very examples."""
    current = ExampleSet.objects.filter(name=name, fingerprint=fingerprint, features=features)
    models = TrainedModel.objects.filter(id__in=current.values("current"))
    return models.select_related("example_set").defer("arrays").first()


def replace_examples(wanted: ExampleSet, examples: list[Example], fitted: "Fitted") -> Imported:
    """Gives the set these examples, and their model as its current one. Call it in a transaction.

    `wanted` is not saved. It has the name, kind, features and fingerprint that the set is to have.
    """
    sets = ExampleSet.objects.select_for_update()
    locked, _ = sets.get_or_create(name=wanted.name, defaults={"kind": wanted.kind})
    check_kind(locked, wanted.kind)
    if unchanged := current_with(wanted.name, wanted.fingerprint, wanted.features):
        return Imported(model=unchanged, trained=False)
    locked.examples.all().delete()
    for example in examples:
        example.example_set = locked
    Example.objects.bulk_create(examples, 2000)
    unlearned = locked.versions.aggregate(most=Max("decisions", default=0))["most"]
    locked.current = model = add_version(locked, wanted.fingerprint, fitted)
    locked.features, locked.fingerprint = wanted.features, wanted.fingerprint
    locked.save()
    return Imported(model=model, trained=True, unlearned=unlearned)


def add_version(locked: ExampleSet, fingerprint: str, fitted: "Fitted", decisions: int = 0) -> TrainedModel:
    return locked.versions.create(
        number=locked.versions.aggregate(last=Max("number", default=0))["last"] + 1,
        fingerprint=fingerprint,
        features=fitted.features,
        label_counts=dict(sorted(Counter(fitted.labels).items())),
        documents=fitted.documents,
        decisions=decisions,
        accuracy=fitted.accuracy,
        arrays=fitted.arrays,
    )
