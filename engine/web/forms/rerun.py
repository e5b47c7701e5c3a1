"""The form that reruns a step, plainly or with a new output or input."""

from typing import Any

from django import forms
from django.http import QueryDict
from django.utils.translation import gettext as _

from engine.core.values import JsonObject
from engine.runs import StepView
from engine.web.forms.json_field import JsonObjectField


class RerunForm(forms.Form):
    """Always bound: before anything is typed, to the step's present value, so that it can be previewed."""

    def __init__(self, step: StepView | None, edit: str | None, data: QueryDict) -> None:
        editable = {"output": step.output or step.proposal, "input": step.input} if step else {}
        self.edit = edit if edit in editable else None
        self.before = editable.get(edit or "") or {}
        field = JsonObjectField(label=_("New output") if edit == "output" else _("New input"))
        super().__init__({"value": data.get("value", field.prepare_value(self.before))})
        if self.edit:
            self.fields["value"] = field

    def changes(self) -> dict[str, Any]:
        """The keyword arguments of `rerun_step`."""
        value: JsonObject | None = self.cleaned_data.get("value")
        return {self.edit: value} if self.edit else {}
