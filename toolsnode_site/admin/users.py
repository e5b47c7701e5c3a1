"""The admin's pages for users and groups."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib import admin
from django.contrib.admin.utils import unquote
from django.contrib.auth import admin as auth_admin
from django.contrib.auth.forms import AdminPasswordChangeForm, AdminUserCreationForm, UserChangeForm
from django.contrib.auth.models import Group
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from engine.admin.stale_forms import RefusesStaleForms, StampedForm
from review.admin.queues import warn_if_in_no_queue
from review.models import Queue
from review.tasks.membership import free_lost_tasks
from toolsnode_site.accounts.audit_log import LogsGroupChanges, LogsUserChanges, record_password
from toolsnode_site.accounts.changes import end_sessions_and_tokens, why_no_password
from toolsnode_site.models import Role, User
from toolsnode_site.web.signing_in import no_password_page


def _queues_field() -> forms.Field:
    return forms.ModelMultipleChoiceField(
        Queue.objects.all(),
        label=_("Queues"),
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text=_("The queues that a reviewer works. With none ticked, they get no tasks."),
    )


class NewUserForm(AdminUserCreationForm):  # type: ignore[type-arg,unused-ignore]
    queues = _queues_field()


class NewTokenUserForm(forms.ModelForm):  # type: ignore[type-arg]
    """Where passwords are off, a user whom an admin adds can only use API tokens."""

    queues = _queues_field()

    def save(self, commit: bool = True) -> Any:
        self.instance.set_unusable_password()
        return super().save(commit)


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


class PasswordResetForm(StampedForm, AdminPasswordChangeForm):  # type: ignore[type-arg,unused-ignore]
    def stored_state(self) -> object:
        return self.user.password


@admin.register(User)
class UserAdmin(LogsUserChanges, RefusesStaleForms, auth_admin.UserAdmin):  # type: ignore[type-arg,unused-ignore]
    form, add_form = UserForm, NewUserForm
    change_password_form = PasswordResetForm
    change_user_password_template = "admin/stamped_password_form.html"
    list_display = ["username", "role", "queue_names", "is_active", "last_login"]
    list_filter = ["role", "is_active"]
    readonly_fields = ["single_sign_on", "last_login", "date_joined"]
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
        names = ", ".join(queue.name for queue in user.queues.all())
        if names or user.role != Role.REVIEWER:
            return names
        return format_html('<span class="badge tone-warn">{}</span>', _("No queue"))

    @admin.display(description=_("Single sign-on"))
    def single_sign_on(self, user: Any) -> str:
        note = _("Each sign-in sets the role and the queues from this person's groups.")
        return format_html("{}<br>{}", user.identity, note)

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        if obj is None and not settings.TOOLSNODE_PASSWORDS:
            kwargs["form"] = NewTokenUserForm
        return super().get_form(request, obj, change=change, **kwargs)

    def get_fieldsets(self, request: HttpRequest, obj: User | None = None) -> Any:
        if not why_no_password(obj):
            return super().get_fieldsets(request, obj)
        if obj is None:
            return [(None, {"fields": ["username", "role", "queues"]})]
        identity = ["single_sign_on"] if hasattr(obj, "identity") else []
        return [
            (None, {"fields": ["username", *identity, "role", "queues", "is_active"]}),
            *self.fieldsets[1:],
        ]

    def related_state(self, obj: User) -> object:
        return [queue.name for queue in obj.queues.all()]

    def get_queryset(self, request: HttpRequest) -> QuerySet[User]:
        return super().get_queryset(request).prefetch_related("queues")

    def has_delete_permission(self, request: HttpRequest, obj: User | None = None) -> bool:
        """Admins cannot delete themselves, so there is always one."""
        return obj != request.user and super().has_delete_permission(request, obj)

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        user = form.instance
        user.queues.set(form.cleaned_data["queues"])
        # Also on reactivation, for a user who was deactivated by other means than this form.
        if change and "is_active" in form.changed_data:
            end_sessions_and_tokens(user, by=request.user)
        free_lost_tasks(user, by=request.user)
        warn_if_in_no_queue(request, user)

    def user_change_password(self, request: HttpRequest, id: str, form_url: str = "") -> HttpResponse:
        if why := why_no_password(self.get_object(request, unquote(id))):
            return no_password_page(request, why)
        if request.method != "POST":
            return super().user_change_password(request, id, form_url)
        with transaction.atomic():  # In a transaction, `get_object` locks the user.
            return super().user_change_password(request, id, form_url)

    def construct_change_message(
        self, request: HttpRequest, form: Any, formsets: Any, add: bool = False
    ) -> Any:
        """The one hook that the password page calls with its saved form."""
        if isinstance(form, PasswordResetForm):
            record_password(form.user, request.user)
        return super().construct_change_message(request, form, formsets, add)


admin.site.unregister(Group)


@admin.register(Group)
class GroupAdmin(LogsGroupChanges, RefusesStaleForms, auth_admin.GroupAdmin):
    pass
