"""Writes changes of users' roles and access to the audit log."""

from typing import Any

from django.contrib import admin
from django.db import transaction
from django.http import HttpRequest

from engine import audit_log
from engine.actors import Actor


def record_password(user: Any, by: Actor) -> None:
    audit_log.record(
        "password.changed", by, user.get_username(), removed=not user.has_usable_password() or None
    )


def changes_of_access(before: dict[str, Any], user: Any) -> dict[str, Any]:
    """How the user's `access_summary` differs from an earlier one."""
    now = user.access_summary()
    return {key: {"from": old, "to": now[key]} for key, old in before.items() if old != now[key]}


class LogsUserChanges(admin.ModelAdmin):  # type: ignore[type-arg]
    """Writes the admin's changes of users to the audit log.

    It uses the admin's `log_` methods, which run in the form's transaction after the queues are saved.
    """

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        if change:
            stored = self.model.objects.select_for_update(no_key=True).get(pk=obj.pk)
            obj.access_before = stored.access_summary()
        super().save_model(request, obj, form, change)

    def log_addition(self, request: HttpRequest, obj: Any, message: Any) -> Any:
        obj.record_event("user.added", request.user)
        return super().log_addition(request, obj, message)

    def log_change(self, request: HttpRequest, obj: Any, message: Any) -> Any:
        if changes := changes_of_access(getattr(obj, "access_before", {}), obj):
            audit_log.record("user.changed", request.user, obj.get_username(), **changes)
        return super().log_change(request, obj, message)

    def delete_model(self, request: HttpRequest, obj: Any) -> None:
        obj.record_event("user.deleted", request.user)
        super().delete_model(request, obj)

    @transaction.atomic
    def delete_queryset(self, request: HttpRequest, queryset: Any) -> None:
        for user in queryset:
            self.delete_model(request, user)


class LogsGroupChanges(admin.ModelAdmin):  # type: ignore[type-arg]
    """Writes changes of a group's permissions to the audit log, since they change its members' access."""

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        before = _permissions(form.instance)
        super().save_related(request, form, formsets, change)
        _record_group(form.instance, request.user, before, _permissions(form.instance))

    def delete_model(self, request: HttpRequest, obj: Any) -> None:
        _record_group(obj, request.user, _permissions(obj), [])
        super().delete_model(request, obj)

    @transaction.atomic
    def delete_queryset(self, request: HttpRequest, queryset: Any) -> None:
        for group in queryset:
            self.delete_model(request, group)


def _permissions(group: Any) -> list[str]:
    return sorted(group.permissions.values_list("codename", flat=True))


def _record_group(group: Any, by: Actor, before: list[str], now: list[str]) -> None:
    if before != now:
        audit_log.record("group.changed", by, group.name, permissions={"from": before, "to": now})
