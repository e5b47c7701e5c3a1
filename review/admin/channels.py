"""A queue's channels, on the queue's page in the admin."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib import admin
from django.utils.translation import gettext_lazy as _

from engine.credentials import credential
from engine.models import Flow
from engine.web.forms.destinations import DestinationForm, signing_secret
from review.notices.models import Channel
from review.notices.notice import Notice, post


class ChannelForm(DestinationForm):
    send_test = forms.BooleanField(
        label=_("Send a test notice"), required=False, help_text=_("The outbox shows what became of it.")
    )

    class Meta:
        help_texts = {
            "address": _(
                "Email addresses, separated by commas, or a URL. "
                "If the URL is itself a secret, as Slack's are, write credential:NAME."
            )
        }

    def check_email(self, addresses: list[str]) -> None:
        super().check_email(addresses)
        if self["enabled"].data:
            credential("smtp")
            if not settings.TOOLSNODE_EMAIL_FROM:
                raise forms.ValidationError(_("There is no sender. Set TOOLSNODE_EMAIL_FROM."))

    def clean_enabled(self) -> Any:
        if self.cleaned_data["enabled"] and not settings.TOOLSNODE_BASE_URL:
            raise forms.ValidationError(
                _("Notices link to this site. Set TOOLSNODE_BASE_URL to its address.")
            )
        return self.cleaned_data["enabled"]

    def clean_alert_flows(self) -> Any:
        """A misspelt name would silently cost that flow its alerts."""
        names = Channel(alert_flows=self.cleaned_data["alert_flows"]).alert_flow_names
        known = Flow.objects.filter(name__in=names).values_list("name", flat=True)
        if unknown := set(names) - set(known):
            raise forms.ValidationError(_("There is no flow named %s.") % min(unknown))
        return self.cleaned_data["alert_flows"]

    def save(self, commit: bool = True) -> Any:
        channel = super().save(commit)
        if commit and self.cleaned_data["send_test"]:
            post([channel], Notice(event="test", title=_("A test of the notices of %s") % channel.queue_id))
        return channel


class ChannelInline(admin.StackedInline):  # type: ignore[type-arg]
    model = Channel
    form = ChannelForm
    extra = 0
    fields = [
        *("kind", "address", "enabled", "on_new", "on_overdue"),
        *("on_failed_run", "on_unknown_outcome", "on_undecidable_task", "on_skipped_schedule"),
        *("alert_flows", "digest_seconds"),
        *(signing_secret, "secret_credential", "replace_secret", "send_test"),  # type: ignore[list-item]
    ]
    readonly_fields = [signing_secret]  # type: ignore[list-item]
