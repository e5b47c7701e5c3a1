"""What the admin's forms of channels, callbacks and inbound webhooks share."""

from typing import Any

from django import forms
from django.contrib import admin
from django.core.validators import validate_email
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from engine.core.errors import ToolError
from engine.models.outbox import Signed, new_secret
from engine.outbox.signing import signer


class SignedForm(forms.ModelForm):  # type: ignore[type-arg]
    replace_secret = forms.BooleanField(
        label=_("Generate a new secret"), required=False, help_text=_("The old one stops working at once.")
    )

    def clean_secret_credential(self) -> str:
        name: str = self.cleaned_data["secret_credential"]
        self.instance.secret_credential = name
        try:
            signer(self.instance)
        except ToolError as error:
            raise forms.ValidationError(str(error)) from None
        return name

    def save(self, commit: bool = True) -> Any:
        if self.cleaned_data["replace_secret"]:
            self.instance.secret = new_secret()
        return super().save(commit)


class DestinationForm(SignedForm):
    def check_email(self, addresses: list[str]) -> None:
        for address in addresses or [""]:
            validate_email(address)

    def clean_address(self) -> str:
        from engine.outbox.transport import recipients, url_of  # Imported late: it loads httpx.

        address: str = self.cleaned_data["address"]
        try:
            if self.cleaned_data.get("kind") == "email":
                self.check_email(recipients(address))
            else:
                url_of(address)
        except ToolError as error:
            raise forms.ValidationError(str(error)) from None
        return address


@admin.display(description=_("signing secret"))
def signing_secret(owner: Signed) -> Any:
    if owner.pk is None:
        return _("It is generated when you save.")
    if owner.secret_credential:
        return _("The credential holds it.")
    return format_html("<details><summary>{}</summary><code>{}</code></details>", _("Show"), owner.secret)
