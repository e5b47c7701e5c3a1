"""Reads a document's fields with a set's current model, or a pinned one. A process loads each model once."""

from functools import lru_cache
from typing import TYPE_CHECKING

from engine import documents
from engine.classifier.document_values import spellings
from engine.classifier.extracted import Extracted, Findings
from engine.classifier.serving import MODELS_IN_MEMORY, Version, find_version, load_model
from engine.core.definition.dotted_paths import leaf_shapes, nested
from engine.core.definition.schema_shape import Shape
from engine.core.values import JsonObject, dump, load
from engine.models import Attachment

if TYPE_CHECKING:
    from engine.extraction import FieldModel

_AUDITS_IN_MEMORY = 5000


def extract_from(document: documents.Document, config: JsonObject) -> Extracted:
    """What `extract` answers under a config that has `examples`. It blocks."""
    return _extract(document, config, find_version(config["examples"], config.get("model")))


def extract_stored(attachments: list[Attachment], config: JsonObject) -> list[Extracted]:
    """Like `extract_from`, for audited documents, which are scored again whenever their page is shown."""
    version = find_version(config["examples"], config.get("model"))
    return [_extract_stored(each, dump(config), version) for each in attachments]


@lru_cache(_AUDITS_IN_MEMORY)
def _extract_stored(attachment: Attachment, config: str, version: Version) -> Extracted:
    return _extract(documents.document_of(attachment), load(config), version)


def _extract(document: documents.Document, config: JsonObject, version: Version) -> Extracted:
    model, shapes = _load(version), dict(leaf_shapes(Shape.of(config["schema"])))
    # A field that the model lacks, because the set was imported again since publishing, gets confidence 0.
    fields = {path: path for path in shapes} | spellings(shapes, model.fields)
    reading = model.read(document, {fields[path]: shape.keywords for path, shape in shapes.items()})
    findings, values = Findings(), {}
    for path, name in fields.items():
        if found := reading.found.get(name):
            values[path] = found.value
            findings.add(path, found.confidence, found.page, found.box)
        else:
            findings.confidences[path] = reading.absent[name]
    return findings.extracted(nested(values), config, model=f"{config['examples']}@{version.number}")


@lru_cache(MODELS_IN_MEMORY)
def _load(version: Version) -> "FieldModel":
    from engine.classifier.archive import read_arrays  # Only processes that extract pay for NumPy.
    from engine.extraction import FieldModel

    return load_model(version, lambda _features, stored: FieldModel.from_arrays(read_arrays(stored)))
