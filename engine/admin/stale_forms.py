"""An admin form sends every field back, so an old one would silently undo whatever changed meanwhile."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db import connection, models
from django.http import HttpRequest
from django.utils.crypto import salted_hmac
from django.utils.html import format_html
from django.utils.translation import gettext as _


class StampedForm(forms.BaseForm):
    """Carries a digest of what was stored when it was opened, and is refused if that has changed since."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # Keyed, because the state can hold a password's hash.
        stamp = salted_hmac("stale form", repr(self.stored_state()), algorithm="sha256").hexdigest()
        self.fields["stamp"] = forms.CharField(initial=stamp, required=False, widget=forms.HiddenInput)

    def stored_state(self) -> object:
        raise NotImplementedError

    def clean(self) -> dict[str, Any] | None:
        if self.cleaned_data.get("stamp") != self.fields["stamp"].initial:
            why = _("This was changed after you opened the form, so nothing was saved.")
            message = format_html('{} <a href="">{}</a>', why, _("Open it as it is now"))
            raise forms.ValidationError(message, code="stale")
        return super().clean()


class RefusesStaleForms(admin.ModelAdmin):  # type: ignore[type-arg]
    """For models that carry rights, such as users, queues and triggers."""

    change_form_template = "admin/stamped_change_form.html"

    def related_state(self, obj: Any) -> object:
        """What the form also saves, beyond the model's own fields."""
        return None

    def get_object(self, request: HttpRequest, object_id: str, from_field: str | None = None) -> Any:
        obj = super().get_object(request, object_id, from_field)
        if obj is None or request.method != "POST" or not connection.in_atomic_block:
            return obj
        # The row stays locked from the comparison to the save, so that of two racing forms one is refused.
        list(self.model._base_manager.select_for_update(no_key=True).filter(pk=obj.pk).values("pk"))
        return super().get_object(request, object_id, from_field)

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        form = super().get_form(request, obj, change=change, **kwargs)
        if obj is None:
            return form

        def stored_state(_form: StampedForm) -> object:
            values = forms.model_to_dict(obj, form.base_fields)
            return {name: _comparable(value) for name, value in values.items()}, self.related_state(obj)

        return type(form.__name__, (StampedForm, form), {"stored_state": stored_state})


def _comparable(value: Any) -> Any:
    is_relation = isinstance(value, list) and all(isinstance(each, models.Model) for each in value)
    return sorted(each.pk for each in value) if is_relation else value
