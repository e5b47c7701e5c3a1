"""The admin's pages for API tokens."""

from typing import Any
from uuid import uuid4

from django import forms
from django.contrib import admin
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.utils import timezone
from django.utils.translation import gettext, ngettext
from django.utils.translation import gettext_lazy as _

from engine.admin.stale_forms import RefusesStaleForms
from engine.core.errors import InvalidInput
from engine.events.posting import check_event_name
from engine.models import Flow
from toolsnode_site.accounts import tokens
from toolsnode_site.models import Token, User


class TokenForm(forms.ModelForm):  # type: ignore[type-arg]
    def clean_expires_at(self) -> Any:
        expires_at = self.cleaned_data["expires_at"]
        if expires_at and expires_at <= timezone.now() and not self.instance.pk:
            raise forms.ValidationError(_("That time has passed."))
        return expires_at


class NewTokenForm(TokenForm):
    flows = forms.ModelMultipleChoiceField(
        Flow.objects.filter(current__isnull=False),
        label=_("Flows"),
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text=_("It can start these, upload files, and read or cancel the runs that it started."),
    )
    events = forms.CharField(
        label=_("Events"), required=False, help_text=_("The events that it can post, separated by spaces.")
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["form_key"] = forms.UUIDField(initial=uuid4, required=False, widget=forms.HiddenInput)

    def clean_user(self) -> User:
        # The lock also makes the second of two copies of this form wait, and so see the first one's token.
        user = User.objects.select_for_update(no_key=True).get(pk=self.cleaned_data["user"].pk)
        if not user.is_active:
            raise forms.ValidationError(_("This user is not active."))
        return user

    def clean_events(self) -> str:
        names = sorted(set(self.cleaned_data["events"].replace(",", " ").split()))
        for name in names:
            try:
                check_event_name(name)
            except InvalidInput:
                raise forms.ValidationError(_("“%s” cannot be the name of an event.") % name[:100]) from None
        return " ".join(names)

    def clean(self) -> dict[str, Any] | None:
        if not (key := self.cleaned_data.get("form_key")):
            raise forms.ValidationError(_("This form is out of date. Open the page again."))
        if made := Token.objects.filter(form_key=key).first():
            message = _(
                "This form has already made the token %(token)s, which cannot be shown again. "
                "If you did not copy it, revoke it and add another."
            )
            raise forms.ValidationError(message % {"token": made})
        self.instance.form_key = key
        return super().clean()


@admin.register(Token)
class TokenAdmin(RefusesStaleForms):
    list_display = ["__str__", "user", "label", "scope", "is_valid", "created_at", "expires_at", "revoked_at"]
    list_select_related = ["user"]
    search_fields = ["prefix", "label", "user__username"]
    actions = ["revoke"]

    @admin.display(boolean=True, description=_("valid"))
    def is_valid(self, token: Token) -> bool:
        return tokens.is_valid(token)

    @admin.display(description=_("scope"))
    def scope(self, token: Token) -> str:
        if (scope := tokens.scope_of(token)) is None:
            return gettext("All that its user may do")
        wording = {"flows": gettext("Starts %s"), "events": gettext("Posts %s")}
        parts = [wording[kind] % ", ".join(names) for kind, names in scope.items() if names]
        return " · ".join(parts) or gettext("Nothing: its flows were deleted")

    @admin.action(description=_("Revoke selected API tokens"), permissions=["change"])
    def revoke(self, request: HttpRequest, selected: QuerySet[Token]) -> None:
        count = tokens.revoke(selected, by=request.user)
        self.message_user(request, ngettext("Revoked %d token.", "Revoked %d tokens.", count) % count)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Token]:
        return super().get_queryset(request).prefetch_related("flows")

    def get_fieldsets(self, request: HttpRequest, obj: Token | None = None) -> Any:
        if obj:
            return [(None, {"fields": ["user", "scope", "label", "expires_at"]})]
        description = _(
            "With a flow or an event, the token can do that and nothing else, whatever its user's role. "
            "Without any, it can do all that its user may. This cannot be changed later."
        )
        return [
            (None, {"fields": ["user", "label", "expires_at"]}),
            (_("Scope"), {"fields": ["flows", "events"], "description": description}),
        ]

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        return super().get_form(request, obj, change, **kwargs, form=TokenForm if obj else NewTokenForm)

    def get_readonly_fields(self, request: HttpRequest, obj: Token | None = None) -> list[str]:
        return ["user", "scope"] if obj else []

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        if change:
            obj.save(update_fields=form.changed_data)
            if "expires_at" in form.changed_data:
                old, new = (at and at.isoformat() for at in (form.initial["expires_at"], obj.expires_at))
                tokens.record("token.changed", obj, request.user, expires={"from": old, "to": new})
        else:
            obj.secret = tokens.issue(obj, by=request.user, flows=form.cleaned_data["flows"])

    def delete_model(self, request: HttpRequest, obj: Token) -> None:
        self.delete_queryset(request, Token.objects.filter(pk=obj.pk))

    @transaction.atomic
    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Token]) -> None:
        tokens.revoke(queryset, by=request.user)
        super().delete_queryset(request, queryset)

    def response_add(
        self, request: HttpRequest, obj: Any, post_url_continue: str | None = None
    ) -> HttpResponse:
        # A page of its own: a message would carry the secret in a cookie or the session.
        context = {**self.admin_site.each_context(request), "title": _("New API token"), "token": obj}
        context["scope"] = self.scope(obj)
        return TemplateResponse(request, "toolsnode_site/new_token.html", context)
