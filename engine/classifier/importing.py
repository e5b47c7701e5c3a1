"""Replaces a set's examples, and trains its next model."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import islice

from django.conf import settings
from django.db import transaction
from django.db.models import Max
from django.utils.translation import gettext

from engine.classifier.extra import MISSING_EXTRA, PACKAGES
from engine.classifier.labels import usual_spellings
from engine.core.definition.sections import LONGEST_NAME
from engine.core.errors import Fault, InvalidInput, TooLarge, ToolError
from engine.core.values import digest, encode
from engine.models import Example, ExampleSet, TrainedModel
from engine.tabular.problems import problem, refusal

MOST_LABELS = 1000
LONGEST_LABEL = 200

RECIPE = 1
"""Raise it when training changes, so that importing the same examples trains again."""
_MOST_FAULTS = 20


@dataclass(frozen=True, kw_only=True)
class Imported:
    model: TrainedModel
    trained: bool
    """False if the set already held these examples."""
    respelled: dict[str, str]
    """Maps each label that was merged into a more common spelling to that spelling."""
    unlearned: int = 0
    """How many decisions an earlier model had learned from. This one has not."""

    @property
    def warning(self) -> str:
        text = gettext(
            "%(model)s knows only these examples, while an earlier model had also learned from %(count)s"
            " decisions. The decisions are kept: retrain the set to learn from them again. Nodes that pin"
            " a model keep it."
        )
        return text % {"model": self.model, "count": f"{self.unlearned:,}"} if self.unlearned else ""


def import_examples(name: str, rows: Iterable[tuple[str, str]], features: str | None = None) -> Imported:
    """Makes these (text, label) rows the set's examples. Steps use the old model until the new is stored.

    Space around a text or a label is dropped, and so is a repeated row. The same rows, in any order, do
    not train again. `features` is `tfidf` or `embeddings`; by default, what the set has. `InvalidInput`
    leaves the set as it was.
    """
    check_name(name)
    before = ExampleSet.objects.filter(name=name).first()
    features = features or (before.features if before else ExampleSet.Features.TFIDF.value)
    check_features(features)
    examples, respelled = _checked(rows)
    ordered = sorted(examples)
    fingerprint = digest([RECIPE, features, ordered])
    if unchanged := _current_with(name, fingerprint, features):
        return Imported(model=unchanged, trained=False, respelled=respelled)

    from engine.classifier import encoder, fitting, vectors  # Only processes that train pay for NumPy.

    texts, labels = zip(*ordered, strict=True)
    try:
        embedded = encoder.embed(texts) if features == ExampleSet.Features.EMBEDDINGS else None
    except ToolError as error:
        raise InvalidInput(Fault((), str(error))) from None
    fitted = fitting.fit(texts, labels, embedded)
    with transaction.atomic():
        example_set, _ = ExampleSet.objects.select_for_update().get_or_create(name=name)
        if unchanged := _current_with(name, fingerprint, features):
            return Imported(model=unchanged, trained=False, respelled=respelled)
        example_set.examples.all().delete()
        Example.objects.bulk_create(
            (Example(example_set=example_set, text=text, label=label) for text, label in examples), 2000
        )
        if embedded is not None:
            vectors.store_vectors(example_set.pk, texts, embedded)
        unlearned = example_set.versions.aggregate(most=Max("decisions", default=0))["most"]
        example_set.current = model = example_set.versions.create(
            number=example_set.versions.aggregate(last=Max("number", default=0))["last"] + 1,
            fingerprint=fingerprint,
            features=fitted.features,
            label_counts=dict(sorted(Counter(labels).items())),
            accuracy=fitted.accuracy,
            arrays=fitted.arrays,
        )
        example_set.features, example_set.fingerprint = features, fingerprint
        example_set.save()
    return Imported(model=model, trained=True, respelled=respelled, unlearned=unlearned)


def check_features(features: str) -> None:
    if features not in ExampleSet.Features.values:
        raise InvalidInput(Fault(("features",), "It must be `tfidf` or `embeddings`."))
    if features == ExampleSet.Features.EMBEDDINGS and not all(map(find_spec, PACKAGES)):
        raise InvalidInput(Fault((), MISSING_EXTRA))


def tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip())


def is_example(text: object, label: object) -> bool:
    return not example_faults(text, label)


def check_name(name: str) -> None:
    if not re.fullmatch(r"\w[\w.-]*", name) or len(name) > LONGEST_NAME:
        rule = f"Use up to {LONGEST_NAME} letters, digits, dots, hyphens and underscores."
        raise InvalidInput(Fault((), f"{name[:LONGEST_NAME]!r} cannot name a set. {rule}"))


def _current_with(name: str, fingerprint: str, features: str) -> TrainedModel | None:
    """The set's current model, even a retrained one, if the set was last given these very examples."""
    current = ExampleSet.objects.filter(name=name, fingerprint=fingerprint, features=features)
    models = TrainedModel.objects.filter(id__in=current.values("current"))
    return models.select_related("example_set").defer("arrays").first()


def _checked(rows: Iterable[tuple[str, str]]) -> tuple[list[tuple[str, str]], dict[str, str]]:
    most = settings.TOOLSNODE_MAX_FILE_ROWS
    given = list(islice(rows, most + 1))
    if len(given) > most:
        raise TooLarge(Fault((), f"The rows are over the limit of {most:,} (TOOLSNODE_MAX_FILE_ROWS)."))
    refuse([fault for index, row in enumerate(given) for fault in example_faults(*row, "rows", index)])
    usual = usual_spellings(label.strip() for _, label in given)
    tidied = ((tidy(text), usual[label.strip()]) for text, label in given)
    examples = list(dict.fromkeys(tidied))
    count = len({label for _, label in examples})
    if not 2 <= count <= MOST_LABELS:
        raise refusal("label_count", most=f"{MOST_LABELS:,}", count=f"{count:,}")
    return examples, {label: spelling for label, spelling in usual.items() if label != spelling}


def example_faults(text: object, label: object, *path: str | int) -> list[Fault]:
    faults: list[Fault] = [
        problem("empty_cell" if isinstance(value, str) else "not_text", *path, field)
        for field, value in (("text", text), ("label", label))
        if not (isinstance(value, str) and value.strip())
    ]
    if isinstance(label, str) and (len(label) > LONGEST_LABEL or re.search(r"[\x00-\x1f]", label.strip())):
        faults.append(problem("long_label", *path, "label", most=LONGEST_LABEL))
    try:
        encode({"text": text, "label": label}, *path)
    except InvalidInput as error:
        return faults or list(error.faults)
    return faults


def refuse(faults: list[Fault]) -> None:
    if len(faults) > _MOST_FAULTS:
        faults[_MOST_FAULTS:] = [problem("more", count=f"{len(faults) - _MOST_FAULTS:,}")]
    if faults:
        raise InvalidInput(*faults)
