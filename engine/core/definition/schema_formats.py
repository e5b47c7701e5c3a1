"""The format `attachment`, and lenient checks for the standard formats that refuse ordinary values."""

from collections.abc import Callable
from datetime import datetime, time, timedelta
from typing import Any

import jsonschema_rs
from pydantic import TypeAdapter

from engine.core.attachments import is_reference

REFERENCE_KEYWORD = "x-attachment"
_NAMED_SCHEMAS = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
_DATA = ("const", "enum", "default", "examples")


def _parsed_by(parse: Callable[[str], object], shortest: int) -> Callable[[str], bool]:
    def is_valid(text: str) -> bool:
        try:
            parse(text)
        except ValueError:
            return False
        return len(text) >= shortest

    return is_valid


def _checked_as(name: str) -> Callable[[str], bool]:
    return jsonschema_rs.Draft202012Validator({"format": name}, validate_formats=True).is_valid


FORMATS: dict[str, Callable[[str], bool]] = {
    # A spreadsheet's times and Python's have no offset from UTC, and a browser's no seconds.
    "date-time": _parsed_by(datetime.fromisoformat, len("2027-01-31T09:30")),
    "time": _parsed_by(time.fromisoformat, len("09:30")),
    # A tool that returns a `timedelta` gives such as PT1.5S, and the standard has no fractions.
    "duration": _parsed_by(TypeAdapter(timedelta).validate_strings, len("P1D")),
    # Addresses may be in any script.
    "email": _checked_as("idn-email"),
    "uri": _checked_as("iri"),
}


class ReferenceCheck:
    """A keyword that stands in for `format: attachment`, as the validator checks formats only of strings."""

    def __init__(self, parent_schema: dict[str, Any], value: Any, schema_path: list[str | int]) -> None:
        self._takes_other_types = "type" in parent_schema

    def validate(self, instance: Any) -> None:
        if not is_reference(instance) and (isinstance(instance, dict) or not self._takes_other_types):
            raise ValueError(
                "It must be the reference that uploading a file gives: {attachment, name, type, size}."
            )


def with_reference_checks(schema: Any) -> Any:
    """A copy with `REFERENCE_KEYWORD` beside each `format: attachment`, in place of any `type: object`."""
    if isinstance(schema, list):
        return [with_reference_checks(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    copy: dict[str, Any] = {}
    for keyword, value in schema.items():
        if keyword in _NAMED_SCHEMAS and isinstance(value, dict):
            copy[keyword] = {name: with_reference_checks(each) for name, each in value.items()}
        else:
            copy[keyword] = value if keyword in _DATA else with_reference_checks(value)
    if copy.get("format") == "attachment":
        copy[REFERENCE_KEYWORD] = True
        if copy.get("type") == "object":
            del copy["type"]
    return copy
