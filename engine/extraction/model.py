"""A trained model, and its stored form."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from engine.documents.lines import Document
from engine.extraction.candidates import Indexed
from engine.extraction.field import Field, Found, Profile, Statistics
from engine.extraction.ranking import Ranker

Schemas = Mapping[str, Mapping[str, Any]]


@dataclass(frozen=True, kw_only=True)
class Reading:
    found: dict[str, Found]
    absent: dict[str, float]
    """For each of the other fields, the confidence that the document lacks it."""


@dataclass(frozen=True, eq=False)
class FieldModel:
    fields: Mapping[str, Field]

    @property
    def accuracy(self) -> float | None:
        """The share of labels that cross-validation got right. One example is too few to tell."""
        tested = [field.statistics for field in self.fields.values() if field.statistics.examples > 1]
        return sum(each.right for each in tested) / sum(each.examples for each in tested) if tested else None

    def read(self, document: Document, schemas: Schemas | None = None) -> Reading:
        """Reads the fields that `schemas` names, each as its schema's type, or else all that were learned."""
        indexed, reading = Indexed(document), Reading(found={}, absent={})
        for name in self.fields if schemas is None else schemas:
            field = self.fields.get(name)
            result = field.read(indexed, (schemas or {}).get(name)) if field else 0.0
            if isinstance(result, Found):
                reading.found[name] = result
            else:
                reading.absent[name] = result
        return reading

    def predict(self, document: Document, schemas: Schemas | None = None) -> dict[str, Found]:
        return self.read(document, schemas).found

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        described = {
            name: [asdict(each.profile), asdict(each.statistics)] for name, each in self.fields.items()
        }
        arrays: dict[str, NDArray[Any]] = {"fields": np.frombuffer(json.dumps(described).encode(), np.uint8)}
        for number, field in enumerate(self.fields.values()):
            arrays |= {f"hashes_{number}": field.ranker.hashes, f"weights_{number}": field.ranker.weights}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        fields = {}
        for number, (name, (profile, statistics)) in enumerate(
            json.loads(arrays["fields"].tobytes()).items()
        ):
            ranker = Ranker(arrays[f"hashes_{number}"], arrays[f"weights_{number}"])
            fields[name] = Field(Profile(**profile), Statistics(**statistics), ranker)
        return cls(fields)
