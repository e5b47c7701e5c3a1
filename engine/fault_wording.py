"""Faults in a value, as a page says them: in the reader's language, and with what to do about them.

The API and the command line show `Fault.message`, which is English and names JSON's types.
"""

import json
from dataclasses import replace
from typing import Any

from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from engine.core.errors import Fault, InvalidInput
from engine.core.values import dump

_MOST_LISTED = 8
_LONGEST_VALUE = 60

DATE_PATTERNS = {"date": "YYYY-MM-DD", "date-time": "YYYY-MM-DDThh:mm", "time": "hh:mm"}
"""What an empty box shows, by the `format` of its field."""

_TYPES = {
    "string": gettext_noop("Enter text."),
    "number": gettext_noop("Enter a number, such as 12 or 0.5."),
    "integer": gettext_noop("Enter a whole number, such as 12."),
    "boolean": gettext_noop("Enter true or false."),
    "array": gettext_noop("Enter a list, between [ and ]."),
    "object": gettext_noop("Enter a JSON object, between { and }."),
}
_FORMATS = {
    "attachment": gettext_noop("Choose a file."),
    "date": gettext_noop("Enter a date that exists, as year-month-day, such as 2027-01-31."),
    "date-time": gettext_noop("Enter a date and a time, such as 2027-01-31T09:30."),
    "time": gettext_noop("Enter a time, such as 09:30."),
    "duration": gettext_noop("Enter a duration, such as P3D for three days or PT90M for 90 minutes."),
    "email": gettext_noop("Enter an email address, such as name@example.com."),
    "uri": gettext_noop("Enter a full address, such as https://example.com/page."),
}
_SENTENCES = {
    "required": gettext_noop("Enter a value."),
    "const": gettext_noop("This must be %(limit)s."),
    "enum": gettext_noop("Choose one of these: %(limit)s."),
    "minimum": gettext_noop("Enter %(limit)s or more."),
    "maximum": gettext_noop("Enter %(limit)s or less."),
    "exclusiveMinimum": gettext_noop("Enter more than %(limit)s."),
    "exclusiveMaximum": gettext_noop("Enter less than %(limit)s."),
    "multipleOf": gettext_noop("Enter a multiple of %(limit)s."),
    "minLength": gettext_noop("This is too short. The fewest characters allowed is %(limit)s."),
    "maxLength": gettext_noop("This is too long. The most characters allowed is %(limit)s."),
    "minItems": gettext_noop("Add items. The fewest allowed is %(limit)s."),
    "maxItems": gettext_noop("Remove items. The most allowed is %(limit)s."),
    "minProperties": gettext_noop("Fill in more fields. The fewest allowed is %(limit)s."),
    "maxProperties": gettext_noop("Remove fields. The most allowed is %(limit)s."),
    "uniqueItems": gettext_noop("Remove the items that are repeated."),
    "pattern": gettext_noop("Enter text that matches the pattern %(limit)s"),
    "format": gettext_noop("Enter text in the format %(limit)s."),
    "additionalProperties": gettext_noop("Remove the fields that are not expected: %(limit)s."),
    "falseSchema": gettext_noop("Remove this. It is not expected."),
    "max_value_bytes": gettext_noop("This is too large. The most bytes allowed is %(limit)s."),
    "max_nesting": gettext_noop("This is nested too deeply. The most levels allowed is %(limit)s."),
    "same_text": gettext_noop("This and %(limit)s must be the same text. Change one, and the other follows."),
}
_SAME_AS = {"unevaluatedProperties": "additionalProperties", "additionalItems": "maxItems"}


def sentence(keyword: str, limit: Any = None) -> str:
    """What to do about a broken rule, given as in a schema: `sentence("type", ["number"])`."""
    if keyword == "type":
        kinds = [kind for kind in limit if kind != "null"]
        if not kinds:
            return _("Leave this empty.")
        if len(kinds) == 1 or set(kinds) == {"integer", "number"}:
            return _(_TYPES[max(kinds)])
        return _("Enter a value of one of these types: %(types)s.") % {"types": ", ".join(kinds)}
    if keyword == "format" and limit in _FORMATS:
        return _(_FORMATS[limit])
    if keyword == "minLength" and limit == 1:
        return sentence("required")
    if text := _SENTENCES.get(_SAME_AS.get(keyword, keyword)):
        return _(text) % {"limit": _listed(limit) if keyword != "const" else _shown(limit)}
    return _("This does not meet the flow's rule “%(rule)s”.") % {"rule": keyword}


def worded(fault: Fault) -> Fault:
    """The fault with a page's sentence as its message, at the field to mend. One with no `rule` is kept."""
    if not (rule := fault.rule):
        return fault
    path = (*fault.path, *rule.below)
    return replace(fault, path=path, message=sentence(rule.keyword, rule.limit), rule=None)


def worded_lines(error: InvalidInput) -> str:
    """Each fault on a line of its own, after its place, for a form that has no field to put it at."""
    return "\n".join(str(worded(fault)) for fault in error.faults)


def not_json(error: Exception) -> str:
    """The sentence for text that could not be read as JSON."""
    if isinstance(error, json.JSONDecodeError):
        place = {"line": error.lineno, "column": error.colno}
        return _("This is not valid JSON. Look at line %(line)s, character %(column)s.") % place
    return _("This is not valid JSON.")


def _listed(limit: Any) -> str:
    if not isinstance(limit, list):
        return limit if isinstance(limit, str) else dump(limit)
    return ", ".join(map(_shown, limit[:_MOST_LISTED])) + (", …" if len(limit) > _MOST_LISTED else "")


def _shown(value: Any) -> str:
    text = value if isinstance(value, str) and value.strip() else dump(value)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…"
