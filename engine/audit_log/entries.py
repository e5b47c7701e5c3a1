"""Writing to the audit log. Call these inside the transaction that makes the change."""

from typing import Any
from uuid import UUID

from django.utils.translation import gettext_lazy as _

from engine.actors import Actor
from engine.models import AuditEntry
from engine.runtime import clock

EVENTS = {
    "task.decided": _("Task decided"),
    "task.undone": _("Decision undone"),
    "task.effects_confirmed": _("Repeat of a side effect confirmed"),
    "task.assigned": _("Task assigned"),
    "task.unassigned": _("Assignment ended"),
    "task.guest_invited": _("Guest invited"),
    "run.rerun": _("Run rerun"),
    "run.moved": _("Run moved to another version"),
    "run.erased": _("Run erased"),
    "run.cancelled": _("Run cancelled"),
    "run.released": _("Run released after a restore"),
    "database.restored": _("Database restored"),
    "event.posted": _("Event posted"),
    "flow.published": _("Flow published"),
    "flow.paused": _("Flow paused"),
    "flow.resumed": _("Flow resumed"),
    "folder.applied": _("Folder applied"),
    "flow.deleted": _("Flow deleted"),
    "threshold.restored": _("Withdrawn threshold published again"),
    "model.promoted": _("Model promoted"),
    "decision.revoked": _("Decision revoked"),
    "user.added": _("User added"),
    "user.changed": _("Role or access changed"),
    "user.deleted": _("User deleted"),
    "password.changed": _("Password changed"),
    "group.changed": _("Group's permissions changed"),
    "token.created": _("Token created"),
    "token.changed": _("Token's expiry changed"),
    "token.revoked": _("Token revoked"),
    "trigger.added": _("Trigger added"),
    "trigger.changed": _("Trigger changed"),
    "trigger.deleted": _("Trigger deleted"),
    "destination.disabled": _("Channel or callback disabled"),
}


def entry(
    event: str, by: Actor, subject: str = "", *, flow: str = "", run: UUID | str | None = None, **details: Any
) -> AuditEntry:
    """An unsaved entry. Details that are None or empty text are left out."""
    return AuditEntry(
        at=clock.now_datetime(),
        event=event,
        actor=by.get_username(),
        subject=subject,
        flow=flow,
        run=run,
        details={key: value for key, value in details.items() if value not in (None, "")},
    )


def record(event: str, by: Actor, subject: str = "", **facts: Any) -> None:
    entry(event, by, subject, **facts).save()
