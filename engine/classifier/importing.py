"""Replaces the examples of a set of texts, and trains its next model."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import replace
from importlib.util import find_spec

from django.db import transaction

from engine.classifier import storing
from engine.classifier.extra import MISSING_EXTRA, PACKAGES
from engine.classifier.labels import usual_spellings
from engine.classifier.storing import Imported
from engine.core.errors import Fault, InvalidInput, ToolError
from engine.core.values import digest, encode
from engine.models import Example, ExampleSet
from engine.tabular.problems import problem, refusal

MOST_LABELS = 1000
LONGEST_LABEL = 200

RECIPE = 1
"""Raise it when training changes, so that importing the same examples trains again."""


def import_examples(name: str, rows: Iterable[tuple[str, str]], features: str | None = None) -> Imported:
    """Makes these (text, label) rows the set's examples. Steps use the old model until the new is stored.

    Space around a text or a label is dropped, and so is a repeated row. The same rows, in any order, do
    not train again. `features` is `tfidf` or `embeddings`; by default, what the set has. `InvalidInput`
    leaves the set as it was.
    """
    storing.check_name(name)
    before = ExampleSet.objects.filter(name=name).first()
    storing.check_kind(before, ExampleSet.Kind.TEXTS)
    features = features or (before.features if before else ExampleSet.Features.TFIDF.value)
    check_features(features)
    examples, respelled = _checked(rows)
    ordered = sorted(examples)
    fingerprint = digest([RECIPE, features, ordered])
    if unchanged := storing.current_with(name, fingerprint, features):
        return Imported(model=unchanged, trained=False, respelled=respelled)

    from engine.classifier import encoder, fitting, vectors  # Only processes that train pay for NumPy.

    texts, labels = zip(*ordered, strict=True)
    try:
        embedded = encoder.embed(texts) if features == ExampleSet.Features.EMBEDDINGS else None
    except ToolError as error:
        raise InvalidInput(Fault((), str(error))) from None
    fitted = fitting.fit(texts, labels, embedded)
    wanted = ExampleSet(name=name, features=features, fingerprint=fingerprint)
    with transaction.atomic():
        unsaved = [Example(text=text, label=label) for text, label in examples]
        imported = storing.replace_examples(wanted, unsaved, fitted)
        if embedded is not None:
            vectors.store_vectors(imported.model.example_set_id, texts, embedded)
    return replace(imported, respelled=respelled)


def check_features(features: str) -> None:
    if features not in ExampleSet.Features.values:
        raise InvalidInput(Fault(("features",), "It must be `tfidf` or `embeddings`."))
    if features == ExampleSet.Features.EMBEDDINGS and not all(map(find_spec, PACKAGES)):
        raise InvalidInput(Fault((), MISSING_EXTRA))


def tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip())


def is_example(text: object, label: object) -> bool:
    return not example_faults(text, label)


def _checked(rows: Iterable[tuple[str, str]]) -> tuple[list[tuple[str, str]], dict[str, str]]:
    given = storing.within_limit(rows, "TOOLSNODE_MAX_FILE_ROWS")
    storing.refuse(
        [fault for index, row in enumerate(given) for fault in example_faults(*row, "rows", index)]
    )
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
