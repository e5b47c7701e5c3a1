"""Which days the usage page sums, and by what."""

from datetime import timedelta
from typing import Any

from django import forms
from django.http import QueryDict
from django.utils.translation import gettext_lazy as _

from engine.metrics.tallies import today

GROUPS = {"flow": ["flow"], "node": ["flow", "node", "model"], "model": ["model"]}
"""The labels that each view of the page sums by."""
_USUAL_DAYS = 30


class UsageForm(forms.Form):
    first = forms.DateField(label=_("First day"), widget=forms.DateInput({"type": "date"}))
    last = forms.DateField(label=_("Last day"), widget=forms.DateInput({"type": "date"}))
    by = forms.ChoiceField(
        choices=[("flow", _("By flow")), ("node", _("By node")), ("model", _("By model"))],
        widget=forms.HiddenInput,
    )

    def __init__(self, query: QueryDict) -> None:
        last = today()
        usual = {"first": str(last - timedelta(_USUAL_DAYS - 1)), "last": str(last), "by": "flow"}
        super().__init__({name: query.get(name) or value for name, value in usual.items()})

    def clean(self) -> dict[str, Any]:
        given = self.cleaned_data
        if not self.errors and given["last"] < given["first"]:
            self.add_error("last", _("It is before the first day."))
        return given
