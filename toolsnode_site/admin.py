"""The admin's pages for users and API tokens."""

from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth import admin as auth_admin
from django.contrib.auth.forms import AdminUserCreationForm, UserChangeForm
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext

from review.models import Queue
from toolsnode_site import tokens
from toolsnode_site.auditing import AuditsUsers
from toolsnode_site.models import Token, User
from toolsnode_site.roles import Role


def _queues_field() -> forms.Field:
    return forms.ModelMultipleChoiceField(
        Queue.objects.all(),
        label=_("Queues"),
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text=_("The queues that a reviewer works. With none ticked, it is “default”."),
    )


class NewUserForm(AdminUserCreationForm):  # type: ignore[type-arg,unused-ignore]
    queues = _queues_field()


class UserForm(UserChangeForm):  # type: ignore[type-arg,unused-ignore]
    queues = _queues_field()

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial["queues"] = list(self.instance.queues.all())

    def clean(self) -> dict[str, Any] | None:
        admins = User.objects.filter(role=Role.ADMIN, is_active=True)
        stays = self.cleaned_data.get("role") == Role.ADMIN and self.cleaned_data.get("is_active")
        if not stays and list(admins[:2]) == [self.instance]:
            raise forms.ValidationError(_("This is the only admin. Make another one first."))
        return super().clean()


@admin.register(User)
class UserAdmin(AuditsUsers, auth_admin.UserAdmin):  # type: ignore[type-arg,unused-ignore]
    form, add_form = UserForm, NewUserForm
    list_display = ["username", "role", "queue_names", "is_active", "last_login"]
    list_filter = ["role", "is_active"]
    readonly_fields = ["last_login", "date_joined"]
    add_fieldsets = [
        (None, {"fields": ["username", "role", "queues", "usable_password", "password1", "password2"]})
    ]
    fieldsets = [
        (None, {"fields": ["username", "password", "role", "queues", "is_active"]}),
        (_("Personal info"), {"fields": ["first_name", "last_name", "email"]}),
        (_("Permissions for tools"), {"fields": ["groups", "user_permissions"], "classes": ["collapse"]}),
        (_("Important dates"), {"fields": ["last_login", "date_joined"]}),
    ]

    @admin.display(description=_("queues"))
    def queue_names(self, user: User) -> str:
        return ", ".join(queue.name for queue in user.queues.all())

    def get_queryset(self, request: HttpRequest) -> QuerySet[User]:
        return super().get_queryset(request).prefetch_related("queues")

    def has_delete_permission(self, request: HttpRequest, obj: User | None = None) -> bool:
        """Admins cannot delete themselves, so there is always one."""
        return obj != request.user and super().has_delete_permission(request, obj)

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        form.instance.queues.set(form.cleaned_data["queues"])


class TokenForm(forms.ModelForm):  # type: ignore[type-arg]
    def clean_expires_at(self) -> Any:
        expires_at = self.cleaned_data["expires_at"]
        if expires_at and expires_at <= timezone.now() and not self.instance.pk:
            raise forms.ValidationError(_("That time has passed."))
        return expires_at


@admin.register(Token)
class TokenAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    form = TokenForm
    fields = ["user", "label", "expires_at"]
    list_display = ["__str__", "user", "label", "is_valid", "created_at", "expires_at", "revoked_at"]
    list_select_related = ["user"]
    search_fields = ["prefix", "label", "user__username"]
    actions = ["revoke"]

    @admin.display(boolean=True, description=_("valid"))
    def is_valid(self, token: Token) -> bool:
        return tokens.is_valid(token)

    @admin.action(description=_("Revoke selected API tokens"), permissions=["change"])
    def revoke(self, request: HttpRequest, selected: QuerySet[Token]) -> None:
        count = tokens.revoke(selected)
        self.message_user(request, ngettext("Revoked %d token.", "Revoked %d tokens.", count) % count)

    def get_readonly_fields(self, request: HttpRequest, obj: Token | None = None) -> list[str]:
        return ["user"] if obj else []

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        if change:
            obj.save(update_fields=form.changed_data)
        else:
            obj.secret = tokens.issue(obj)

    def response_add(
        self, request: HttpRequest, obj: Any, post_url_continue: str | None = None
    ) -> HttpResponse:
        # A page of its own: a message would carry the secret in a cookie or the session.
        context = {**self.admin_site.each_context(request), "title": _("New API token"), "token": obj}
        return TemplateResponse(request, "toolsnode_site/new_token.html", context)
