"""Reads a document's fields with a set's current model, or a pinned one. A process loads each model once."""

from functools import lru_cache
from typing import TYPE_CHECKING

from engine import documents
from engine.classifier.document_values import spellings
from engine.classifier.extracted import Extracted, Findings
from engine.classifier.serving import MODELS_IN_MEMORY, Version, find_version, labels_of, load_model
from engine.core.definition.dotted_paths import leaf_shapes, nested
from engine.core.definition.schema_shape import Shape
from engine.core.errors import InvalidInput
from engine.core.values import JsonObject
from engine.models import Attachment
from engine.tabular.cells import SchemaField

if TYPE_CHECKING:
    from engine.extraction import FieldModel, Found

_PREDICTIONS_IN_MEMORY = 5000


def extract_from(document: documents.Document, config: JsonObject) -> Extracted:
    """What `extract` answers under a config that has `examples`. It blocks."""
    version = find_version(config["examples"], config.get("model"))
    return _extracted(_load(version).predict(document), config, version)


def extract_stored(attachment: Attachment, config: JsonObject) -> Extracted:
    """Like `extract_from`, for audits, which are scored again each time that their page is shown."""
    version = find_version(config["examples"], config.get("model"))
    return _extracted(_predict_stored(version, attachment), config, version)


@lru_cache(_PREDICTIONS_IN_MEMORY)
def _predict_stored(version: Version, attachment: Attachment) -> dict[str, "Found"]:
    return _load(version).predict(documents.document_of(attachment))


def _extracted(predicted: dict[str, "Found"], config: JsonObject, version: Version) -> Extracted:
    name, schema = f"{config['examples']}@{version.number}", config["schema"]
    shapes = dict(leaf_shapes(Shape.of(schema)))
    fields = spellings(shapes, labels_of(config["examples"], version.number))
    findings, values = Findings(), {}
    for path, shape in shapes.items():
        if path not in fields:  # The set was given other examples after the flow was published.
            findings.doubt(path, f"The model {name} has not learned the field {path}.")
        elif found := predicted.get(fields[path]):
            try:
                values[path] = SchemaField.of(shape.keywords, schema).typed(found.value)
            except InvalidInput as error:
                findings.doubt(path, f"{path}: {error}")
            else:
                findings.add(path, found.confidence, found.page, found.box)
    return findings.extracted(nested(values), config, model=name)


@lru_cache(MODELS_IN_MEMORY)
def _load(version: Version) -> "FieldModel":
    from engine.classifier.archive import read_arrays  # Only processes that extract pay for NumPy.
    from engine.extraction import FieldModel

    return load_model(version, lambda _features, stored: FieldModel.from_arrays(read_arrays(stored)))
