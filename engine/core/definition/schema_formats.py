"""Lenient checks for those formats whose definition in JSON Schema refuses ordinary values."""

from collections.abc import Callable
from datetime import datetime, time, timedelta

import jsonschema_rs
from pydantic import TypeAdapter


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
