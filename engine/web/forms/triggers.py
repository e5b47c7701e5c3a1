"""The admin's forms of schedules and inbound webhooks."""

from collections.abc import Callable, Sequence
from typing import Any
from zoneinfo import available_timezones

from cronsim import CronSimError
from django import forms
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from engine import access
from engine.actors import Actor
from engine.attachments import admit_references
from engine.core.errors import ToolsNodeError
from engine.core.values import encode_object
from engine.events.posting import check_event_name
from engine.flows import versions
from engine.models import Attachment
from engine.triggers.inbound import body_expression
from engine.triggers.schedules import next_time
from engine.web.forms.destinations import SignedForm
from engine.web.forms.json_field import JsonObjectField


class TriggerForm(forms.ModelForm):  # type: ignore[type-arg]
    def clean_user(self) -> Any:
        user = self.cleaned_data["user"]
        if self["enabled"].data and not user.has_perm(access.OPERATE_RUNS):
            raise forms.ValidationError(_("This user may not start runs. Choose an operator or an admin."))
        return user


class InboundWebhookForm(TriggerForm, SignedForm):
    def clean_event(self) -> str:
        return self._checked("event", check_event_name)

    def clean_event_key(self) -> str:
        if self["event"].data and "{{" not in self.cleaned_data["event_key"]:
            raise forms.ValidationError(_("Give an expression for the key, such as {{ input.order }}."))
        return self._part_of_event("event_key")

    def clean_event_data(self) -> str:
        return self._part_of_event("event_data")

    def _part_of_event(self, field: str) -> str:
        if self.cleaned_data[field] and not self["event"].data:
            raise forms.ValidationError(_("It applies only to a webhook that posts an event."))
        return self._checked(field, body_expression)

    def _checked(self, field: str, check: Callable[[str], object]) -> str:
        text: str = self.cleaned_data[field]
        try:
            if text:
                check(text)
        except ToolsNodeError as error:
            raise forms.ValidationError(str(error)) from None
        return text


class ScheduleForm(TriggerForm):
    editor: Actor
    attachments: Sequence[Attachment] = ()
    """Those that the editor has added to the input."""

    time_zone = forms.ChoiceField(
        label=_("Time zone"),
        initial="UTC",
        choices=lambda: [(name, name) for name in sorted(available_timezones() - {"localtime"})],
    )
    input = JsonObjectField(label=_("Input"), initial=dict, help_text=_("The input of every run, as JSON."))

    def clean_cron(self) -> str:
        fields = self.cleaned_data["cron"].split()
        if len(fields) != 5:
            raise forms.ValidationError(_("Give five fields: minute, hour, day, month and weekday."))
        try:
            if next_time(" ".join(fields), "UTC", timezone.now()) is None:
                raise forms.ValidationError(_("No date matches this."))
        except CronSimError as error:
            raise forms.ValidationError(_("This is not a cron expression: %s.") % error) from None
        return " ".join(fields)

    def clean_input(self) -> Any:
        value, flow = self.cleaned_data["input"], self.cleaned_data.get("flow")
        try:
            encode_object(value)
            value, self.attachments = admit_references(self.editor, value, replacing=[self.instance.input])
            if flow and self["enabled"].data and (schema := versions.current_plan(flow.name).input_schema):
                schema.coerce(value)
        except ToolsNodeError as error:
            raise forms.ValidationError(str(error)) from None
        return value
