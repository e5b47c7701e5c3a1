"""A form field for a JSON object."""

import json
from typing import Any

from django import forms
from django.utils.translation import gettext as _

from engine.core.errors import TooLarge
from engine.core.parsing import load_bounded
from engine.fault_wording import not_json, worded_lines


def parse_json(text: str | None) -> Any:
    try:
        return load_bounded(text or "")
    except TooLarge as error:
        raise forms.ValidationError(worded_lines(error)) from None
    except (ValueError, RecursionError) as error:
        raise forms.ValidationError(not_json(error)) from None


class JsonObjectField(forms.Field):
    """A JSON object. Unlike Django's own field, it shows back exactly what was typed, and takes `{}`."""

    widget = forms.Textarea(attrs={"class": "mono", "rows": 10, "spellcheck": "false"})
    empty_values = (None,)

    def prepare_value(self, value: Any) -> Any:
        return json.dumps(value, ensure_ascii=False, indent=2) if isinstance(value, dict) else value

    def to_python(self, value: Any) -> dict[str, Any]:
        parsed = parse_json(value)
        if not isinstance(parsed, dict):
            raise forms.ValidationError(_('Give a JSON object, such as {"text": "Hello"}.'))
        return parsed
