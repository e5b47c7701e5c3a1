"""Puts together the output of `extract`, from the values that either kind of model has found."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from engine.core.definition.dotted_paths import children
from engine.core.definition.schema_shape import Shape
from engine.core.definition.schemas import Schema
from engine.core.values import JsonObject
from engine.documents.lines import Box


@dataclass(frozen=True)
class Extracted:
    output: JsonObject
    faults: list[str]
    """Why the output cannot pass without a person, a sentence each."""


@dataclass
class Findings:
    """The confidence and the source of each value, by its dotted path."""

    confidences: dict[str, float] = field(default_factory=dict)
    sources: dict[str, JsonObject] = field(default_factory=dict)

    def add(self, path: str, confidence: float, page: int, box: Box) -> None:
        self.confidences[path] = round(confidence, 6)
        self.sources[path] = {"page": page, "box": list(box)}

    def extracted(self, values: JsonObject, config: JsonObject, **more: Any) -> Extracted:
        """`more` has further fields of the output."""
        missing = list(_fill_required(values, Shape.of(config["schema"])))
        self.confidences |= dict.fromkeys(missing, 0)
        faults = [f"The required field {path} was not found in the document." for path in missing]
        faults = faults or self._unfit(values, config["schema"])
        counted = config.get("confidence_fields")
        scores = [
            score for path, score in self.confidences.items() if not counted or path.split(".")[0] in counted
        ]
        measures = {
            "confidence": min(scores, default=0),
            "confidence_by_field": self.confidences,
            "sources": self.sources,
        }
        return Extracted(values | measures | more | ({"confidence": 0} if faults else {}), faults)

    def _unfit(self, values: JsonObject, schema: JsonObject) -> list[str]:
        """Such as a value that misses its field's pattern. It is shown, for the person to correct."""
        faults = Schema(schema).faults(values)
        self.confidences |= {".".join(map(str, fault.path)): 0 for fault in faults if fault.path}
        return [str(fault) for fault in faults]


def _fill_required(value: Any, shape: Shape, *path: str) -> Iterator[str]:
    """Sets each absent field that is required to null if it may be, and yields the paths of the others."""
    for name in shape.keywords.get("required", ()) if isinstance(value, dict) else ():
        if name not in value:
            if shape.child(name).nullable:
                value[name] = None
            else:
                yield ".".join((*path, name))
    for key, child in children(value):
        yield from _fill_required(
            child, shape.child(int(key) if isinstance(value, list) else key), *path, key
        )
