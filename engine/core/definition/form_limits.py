"""Refuses a form's schema that would take long to compile, to show or to check an answer against."""

from typing import Any

from engine.core.definition.schema_shape import Shape
from engine.core.errors import Fault, InvalidInput, TooLarge
from engine.core.limits import LIMITS
from engine.core.values import JsonObject

_NAMED_SCHEMAS = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
"""The keywords whose value has names as its keys, and not keywords."""
_UNSUPPORTED = ("$dynamicRef", "$recursiveRef", "unevaluatedProperties", "unevaluatedItems")


def check_form_size(source: JsonObject, *path: str) -> None:
    """Measures the schema with each `$ref` written out, since a few short ones can stand for a huge tree."""
    document, size, patterns = Shape({}, source), 0, set[str]()
    todo: list[tuple[Any, int, bool]] = [(source, 0, False)]
    while todo:
        value, depth, has_names = todo.pop()
        size += _own_size(value)
        if size > LIMITS.max_form_bytes:
            raise TooLarge(Fault(path, f"Its size is over {LIMITS.describe('max_form_bytes')}."))
        if depth > LIMITS.max_nesting:
            message = f"It refers to itself, or is nested deeper than {LIMITS.describe('max_nesting')}."
            raise InvalidInput(Fault(path, message))
        if isinstance(value, list):
            todo += [(each, depth + 1, False) for each in value]
        elif isinstance(value, dict):
            todo += [
                (each, depth + 1, not has_names and key in _NAMED_SCHEMAS) for key, each in value.items()
            ]
            if not has_names:
                _check_keywords(value, depth, path)
                patterns |= _patterns(value)
                if isinstance(reference := value.get("$ref"), str):
                    todo.append((_target(document, reference, path), depth + 1, False))
    if sum(map(len, patterns)) > LIMITS.max_form_pattern_length:
        limit = LIMITS.describe("max_form_pattern_length")
        raise TooLarge(Fault(path, f"The length of its patterns together is over {limit}."))


def _own_size(value: Any) -> int:
    """About the bytes of its JSON text, without the values in it."""
    if isinstance(value, dict):
        return 2 + sum(len(key.encode()) + 4 for key in value)
    return 2 + len(value) if isinstance(value, list) else 2 + len(str(value).encode())


def _check_keywords(schema: JsonObject, depth: int, path: tuple[str, ...]) -> None:
    # An inner `$id` would change what the references below it point to.
    for keyword in (*_UNSUPPORTED, "$id") if depth else _UNSUPPORTED:
        if keyword in schema:
            raise InvalidInput(Fault(path, f"A form cannot use `{keyword}` here."))


def _patterns(schema: JsonObject) -> set[str]:
    by_pattern = schema.get("patternProperties")
    found = [schema.get("pattern"), *(by_pattern if isinstance(by_pattern, dict) else ())]
    return {each for each in found if isinstance(each, str)}


def _target(document: Shape, reference: str, path: tuple[str, ...]) -> Any:
    if (target := document.target(reference)) is None:
        message = f"The `$ref` {reference[:100]!r} is not a place in this schema, such as '#/$defs/Name'."
        raise InvalidInput(Fault(path, message))
    return target
