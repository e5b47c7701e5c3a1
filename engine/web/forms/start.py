"""The form that starts a run: a field for each property where the schema is flat, else JSON.

An attachment has a file field either way.
"""

from typing import Any

from django import forms
from django.http import QueryDict
from django.utils.translation import gettext as _

from engine.core.errors import InvalidInput, TooLarge
from engine.core.parsing import load_bounded
from engine.core.values import JsonObject, dump
from engine.fault_wording import DATE_PATTERNS, worded
from engine.uploads.documents import attachment_fields
from engine.web.forms.attachment_field import AttachmentField
from engine.web.forms.json_field import JsonObjectField

_COMPOSITIONS = {"$ref", "allOf", "anyOf", "oneOf", "if", "patternProperties"}
_EXAMPLES: JsonObject = {"string": "", "integer": 0, "number": 0, "boolean": False, "array": [], "object": {}}


class _Text(forms.Field):
    widget = forms.Textarea(attrs={"rows": 1, "class": "grow"})

    def to_python(self, value: Any) -> str | None:
        return value.replace("\r\n", "\n") if value else None


class _Literal(forms.Field):
    """A number or a choice. It travels as JSON text, so that its type and every digit are kept."""

    empty_values = (None,)

    def to_python(self, value: Any) -> Any:
        try:
            return [load_bounded(value)] if value and value.strip() else None
        except (ValueError, RecursionError, TooLarge):
            raise forms.ValidationError(_("Enter a number, such as 12 or 0.5.")) from None


class StartForm(forms.Form):
    def __init__(
        self, schema: JsonObject, data: QueryDict | None = None, *, as_json: bool = False, without: str = ""
    ) -> None:
        """`without` names an attachment's field that the caller fills."""
        super().__init__(data)
        properties, required = schema.get("properties", {}), schema.get("required", [])
        self.attachments = attachment_fields(schema)
        self.flat = (
            bool(properties)
            and not _COMPOSITIONS & schema.keys()
            and set(required) <= properties.keys()
            and all(key in self.attachments or _is_flat(each) for key, each in properties.items())
        )
        self.as_json = as_json or not self.flat
        # Fields are numbered, since a property may have any name, that of the CSRF token included.
        self._keys = {
            f"field{index}": key
            for index, key in enumerate(properties)
            if (key != without if key in self.attachments else not self.as_json)
        }
        for name, key in self._keys.items():
            self.fields[name] = _field(key, properties[key], key in required)
        if self.as_json:
            example = {key: _example(properties.get(key)) for key in required if key not in self.attachments}
            self.fields["json"] = JsonObjectField(label=_("Input, as JSON"), initial=example)

    def input(self) -> JsonObject:
        """The run's input, once validated. An empty field is left out, and a faulty one is as typed."""
        values = {key: self.cleaned_data.get(name, self[name].data) for name, key in self._keys.items()}
        given = {k: v[0] if isinstance(v, list) else v for k, v in values.items() if v not in (None, "")}
        return self.cleaned_data["json"] | given if self.as_json else given

    def as_json_form(self, schema: JsonObject) -> "StartForm":
        """A new form with what was typed here as JSON, and the same files."""
        self.full_clean()
        form = StartForm(schema, as_json=True)
        form.initial = {name: self[name].data for name in form._keys}
        form.initial["json"] = {
            key: value for key, value in self.input().items() if key not in self.attachments
        }
        return form

    def add_faults(self, error: InvalidInput) -> None:
        names = {key: name for name, key in self._keys.items()}
        for fault in map(worded, error.faults):
            path = fault.path[1:] if fault.path[:1] == ("input",) else fault.path
            if name := names.get(str(path[0]) if path else ""):
                self.add_error(name, fault.message)
            else:
                self.add_error("json" if self.as_json else None, str(fault))


def _is_flat(schema: Any) -> bool:
    if not isinstance(schema, dict):
        return False
    return "enum" in schema or schema.get("type") in ("string", "integer", "number", "boolean")


def _example(schema: Any) -> Any:
    return schema.get("default", _EXAMPLES.get(str(schema.get("type")))) if isinstance(schema, dict) else None


def _field(key: str, schema: JsonObject, required: bool) -> forms.Field:
    options = {"label": schema.get("title", key), "help_text": schema.get("description", "")}
    options["required"] = required
    if schema.get("format") == "attachment":
        options["required"] &= "default" not in schema
        return AttachmentField(**options)
    if "enum" in schema:
        choices = [(dump(each), each if isinstance(each, str) else dump(each)) for each in schema["enum"]]
    elif schema["type"] == "boolean":
        choices = [("true", _("Yes")), ("false", _("No"))]
    elif schema["type"] == "string":
        if pattern := DATE_PATTERNS.get(schema.get("format", "")):
            options["widget"] = forms.TextInput({"placeholder": pattern})
        return _Text(initial=schema.get("default"), **options)
    else:
        choices = []
    widget = forms.Select(choices=[("", ""), *choices]) if choices else forms.TextInput()
    return _Literal(widget=widget, initial=dump(schema["default"]) if "default" in schema else "", **options)
