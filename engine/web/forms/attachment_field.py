"""A form field for one file. static/js/attach.js uploads it at once, and the form sends only its reference.

So the file outlasts a fault in another field, and a form that is sent twice has the same input both times.
"""

from typing import Any

from django import forms
from django.template.loader import render_to_string
from django.utils.safestring import SafeString
from django.utils.translation import gettext_lazy as _

from engine.core.attachments import is_reference
from engine.core.errors import TooLarge
from engine.core.limits import LIMITS
from engine.core.parsing import load_bounded
from engine.core.values import JsonObject, dump


class _AttachmentInput(forms.Widget):
    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        reference = _reference_in(value)
        context = {
            "name": name,
            "attrs": attrs,
            "reference": reference,
            "text": reference and dump(reference),
        }
        return render_to_string("files/_attach.html", context | {"most_bytes": LIMITS.max_attachment_bytes})


class AttachmentField(forms.Field):
    widget = _AttachmentInput
    default_error_messages = {"required": _("Choose a file.")}

    def to_python(self, value: Any) -> JsonObject | None:
        if value and not _reference_in(value):
            raise forms.ValidationError(self.error_messages["required"])
        return _reference_in(value)


def _reference_in(text: str | None) -> JsonObject | None:
    try:
        value = load_bounded(text or "")
    except (ValueError, RecursionError, TooLarge):
        return None
    return value if is_reference(value) else None
