"""A field's value as the text in its control, and back."""

import json
from typing import Any

from django.utils.translation import gettext as _

from engine.core.definition.schemas import Schema
from engine.core.errors import Fault, InvalidInput
from engine.core.parsing import load_bounded
from engine.core.values import Path, dump, encode
from engine.fault_wording import not_json
from review.web.forms.fields import ABSENT, Field, Widget


def shown(field: Field) -> str:
    if field.value is ABSENT:
        return ""
    if field.widget == Widget.JSON:
        return json.dumps(field.value, ensure_ascii=False, indent=2)
    if field.widget in (Widget.CHOICE, Widget.CHECKBOX):
        return dump(field.value)
    if field.value is None:
        return ""
    return dump(field.value) if field.widget == Widget.NUMBER else str(field.value).replace("\r\n", "\n")


def parsed(field: Field, typed: str, *place: str | int) -> Any:
    """The value that the text stands for: the field's very own if the text is as it was shown."""
    typed = typed.replace("\r\n", "\n")
    if typed == shown(field):
        return field.value
    if field.widget == Widget.TEXT:
        return typed.replace("\n", "\r\n") if not field.is_unset and "\r\n" in field.value else typed
    if not typed.strip():
        return _emptied(field, place)
    if field.widget == Widget.DATE:
        Schema({"format": field.shape.keywords["format"]}).check(typed.strip(), *place)
        return typed.strip()
    if field.widget != Widget.NUMBER:
        return parse_json(typed, *place)
    try:
        number = parse_json(typed, *place)
    except InvalidInput:
        number = None
    if type(number) not in (int, float):
        raise InvalidInput(Fault(place, _("Enter a number, such as 12 or 0.5.")))
    return number


def parse_json(text: str, *place: str | int) -> Any:
    try:
        value = load_bounded(text, *place)
    except (ValueError, RecursionError) as error:
        raise InvalidInput(Fault(place, not_json(error))) from None
    encode(value, *place)
    return value


def _emptied(field: Field, place: Path) -> Any:
    if field.shape.nullable and field.path:
        return None
    if field.removable and isinstance(field.path[-1], str):
        return ABSENT
    raise InvalidInput(Fault(place, _("Enter a value.")))
