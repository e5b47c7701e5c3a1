"""Sends a task's guest their link: when the task opens, and again when an operator asks."""

from collections.abc import Iterable
from datetime import timedelta
from typing import cast
from uuid import UUID, uuid4

from django.conf import settings
from django.utils.translation import gettext as _

from engine import audit_log, outbox
from engine.actors import Actor
from engine.core.errors import Conflict, Forbidden
from engine.models import AuditEntry, Flow
from engine.runtime import clock
from engine.transitions import locked_run
from review.guests.models import GuestLink, GuestMail
from review.models import Task
from review.tasks import access

_EVENT = "task.guest_invited"
_LONGEST_DAYS = 3650


def invite(tasks: Iterable[Task], by: Actor) -> None:
    """Call it in the transaction that opens the tasks. It makes no query unless one has a guest."""
    if not (asked := [task for task in tasks if task.guest and task.is_open]):
        return
    [mail] = GuestMail.objects.bulk_create([GuestMail(pk=1)], ignore_conflicts=True)
    runs = [cast(UUID, task.run_id) for task in asked]
    messages = outbox.enqueue([(mail, _EVENT, {})] * len(asked), runs=runs)
    now = clock.now_datetime()
    until = now + timedelta(days=min(settings.TOOLSNODE_GUEST_LINK_DAYS, _LONGEST_DAYS))
    GuestLink.objects.bulk_create(
        (
            GuestLink(task=task, key=uuid4(), message_id=message.pk, created_at=now, expires_at=until)
            for task, message in zip(asked, messages, strict=True)
        ),
        update_conflicts=True,
        unique_fields=["task"],
        update_fields=["key", "message_id", "created_at", "expires_at"],
    )
    flows = dict(Flow.objects.filter(id__in={task.flow_id for task in asked}).values_list("id", "name"))
    AuditEntry.objects.bulk_create(
        audit_log.entry(
            _EVENT,
            by,
            f"task {task.pk}",
            flow=flows[task.flow_id],
            run=task.run_id,
            step=task.step,
            guest=task.guest,
        )
        for task in asked
    )


def invite_again(task_id: int, *, replacing: str, user: Actor) -> None:
    """`replacing` is the `message_id` of the link that the user saw, so a second click ends no new link."""
    task = access.decidable_task(user, task_id, brief=True)
    if not access.manages(user):
        raise Forbidden(_("Only an operator may send a new link."))
    _require_guest(task)  # A task whose run is gone has nothing to lock.
    with locked_run(str(task.run_id)):
        task.refresh_from_db(fields=["status", "guest"])
        _require_guest(task)
        link = GuestLink.objects.filter(task=task).first()
        if link and str(link.message_id) != replacing:
            raise Conflict(_("A new link has been sent since you opened this page."))
        invite([task], user)


def _require_guest(task: Task) -> None:
    if not (task.is_open and task.guest):
        raise Conflict(_("This task does not wait for a guest."))
