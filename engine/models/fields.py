from enum import StrEnum
from typing import TYPE_CHECKING, Any

from django.db import models

from engine.core.values import dump, load_optional

if TYPE_CHECKING:
    _Field = models.Field[Any, Any]
else:
    _Field = models.Field


class JSONTextField(_Field):
    """A JSON value kept as text, so that key order, big integers and NUL survive on every database.

    None is stored as NULL. Free text that may hold NUL, such as a comment, belongs here too.
    """

    empty_strings_allowed = False
    empty_values = (None, "")
    """Django would also take `{}` and `[]` for a field that was left blank."""

    def get_internal_type(self) -> str:
        return "TextField"

    def from_db_value(self, value: str | None, expression: object, connection: object) -> Any:
        return load_optional(value)

    def get_prep_value(self, value: Any) -> str | None:
        return None if value is None else dump(value)


def choices(states: type[StrEnum]) -> list[tuple[str, str]]:
    return [(state.value, state.value.replace("_", " ")) for state in states]
