"""Reads one section of a definition, and goes on past its faults so that all are reported at once."""

from copy import deepcopy
from itertools import islice
from typing import Any, TypeVar, get_args, get_origin

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from engine.core.definition.sections import Section
from engine.core.errors import Fault, unknown
from engine.core.values import JsonObject, Path, type_name

_S = TypeVar("_S", bound=Section)
_POLICIES = ("retry", "review")
_MOST_ALIKE = 20
_NAME_PATTERN = "A name has letters, digits and underscores, and after the first also dots and hyphens."
_PATTERNS = {"assignee": "It must be a user name.", "guest": "It must be one email address."}
_WANTED = {
    "dict_type": "an object",
    "model_type": "an object",
    "list_type": "a list",
    "string_type": "text",
    "bool_type": "true or false",
    "int_type": "a whole number",
    "float_type": "a number",
}


def read_section(
    model: type[_S], given: Any, path: Path, faults: list[Fault], placeholders: JsonObject | None = None
) -> _S:
    """The section without its faulty keys. `placeholders` replace those that are required."""
    if not isinstance(given, dict):
        faults.append(Fault(path, f"It must be an object, not {type_name(given)}."))
        return model.model_validate(placeholders or {})
    data = _with_few_faults(model, _without_nulls(given))
    try:
        return model.model_validate(data)
    except ValidationError as error:
        faults.extend(_describe(model, data, error.errors(), path))
    data = deepcopy(data)
    while True:
        try:
            return model.model_validate((placeholders or {}) | data)
        except ValidationError as error:
            _drop(data, _place(data, error.errors()[0]["loc"]))


def over_defaults(own: Any, defaults: JsonObject) -> Any:
    """A node's keys merged over the defaults. Null turns one off."""
    if not isinstance(own, dict):
        return own
    merged = defaults | own
    for key in _POLICIES:
        if isinstance(defaults.get(key), dict) and isinstance(own.get(key), dict):
            merged[key] = defaults[key] | own[key]
    return merged


def _without_nulls(section: JsonObject) -> JsonObject:
    """A null key is one left out, except for the two whose default is not "off"."""
    kept = {key: value for key, value in section.items() if value is not None or key == "timeout"}
    if "on_error" in section and "on_error" not in kept:
        kept["on_error"] = False
    for key in (*_POLICIES, "loop"):
        if isinstance(kept.get(key), dict):
            kept[key] = _without_nulls(kept[key])
    return kept


def _with_few_faults(model: type[Section], data: JsonObject) -> JsonObject:
    """Keeps only the first unknown keys, and ends a list of names after its first few that are not text.

    The section is refused all the same, and pydantic would otherwise make an error for each.
    """
    fields = model.model_fields
    surplus = set([key for key in data if key not in fields][_MOST_ALIKE:])
    kept = {key: value for key, value in data.items() if key not in surplus}
    for key in kept.keys() & fields.keys():
        value, annotation = kept[key], fields[key].annotation
        if isinstance(value, list) and annotation == list[str]:
            wrong = (place for place, each in enumerate(value) if not isinstance(each, str))
            kept[key] = value[: next(islice(wrong, _MOST_ALIKE, None), None)]
        elif isinstance(value, dict):
            for each in (annotation, *get_args(annotation)):
                if isinstance(each, type) and get_origin(each) is None and issubclass(each, Section):
                    kept[key] = _with_few_faults(each, value)
    return kept


def _describe(model: type[Section], data: JsonObject, errors: list[ErrorDetails], path: Path) -> list[Fault]:
    by_place: dict[Path, list[ErrorDetails]] = {}
    for error in errors:
        missing = error["loc"][-1:] if error["type"] == "missing" else ()
        by_place.setdefault((*_place(data, error["loc"]), *missing), []).append(error)
    return [Fault((*path, *place), _message(model, place, found)) for place, found in by_place.items()]


def _message(model: type[Section], place: Path, errors: list[ErrorDetails]) -> str:
    first = errors[0]
    if first["type"] == "extra_forbidden":
        return unknown("key", str(place[-1]), _keys_at(model, place[:-1]))
    if first["type"] == "missing":
        return "This key is required."
    if first["type"] == "string_pattern_mismatch":
        return _PATTERNS.get(str(place[-1]), _NAME_PATTERN)
    if type(first["input"]) is int and any(error["type"] == "float_type" for error in errors):
        return "The number is too large."
    if all(error["type"] in _WANTED for error in errors):
        wanted = " or ".join(dict.fromkeys(_WANTED[error["type"]] for error in errors))
        return f"It must be {wanted}, not {type_name(first['input'])}."
    return first["msg"].replace("Input should", "It must").replace("Dictionary should", "It must") + "."


def _keys_at(model: type[Section], place: Path) -> list[str]:
    for part in place:
        annotation = model.model_fields[str(part)].annotation
        model = next(
            each for each in get_args(annotation) if isinstance(each, type) and issubclass(each, Section)
        )
    return list(model.model_fields)


def _place(data: Any, location: Path) -> Path:
    """The part of pydantic's location that is in the data: it also names the members of unions."""
    place: list[str | int] = []
    for part in location:
        if (isinstance(data, dict) and part in data) or (isinstance(data, list) and isinstance(part, int)):
            data = data[part]  # type: ignore[index]
            place.append(part)
    return tuple(place)


def _drop(data: Any, place: Path) -> None:
    for part in place[:-1]:
        data = data[part]
    del data[place[-1]]
