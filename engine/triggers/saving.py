"""Saving a schedule, an inbound webhook or a callback that the admin or a folder has changed."""

from collections.abc import Collection, Sequence
from typing import Any

from django.db.models import Q

from engine import audit_log
from engine.actors import Actor
from engine.models import Attachment, Callback, InboundWebhook, Schedule
from engine.runtime import clock
from engine.transitions.rereading import reread_runs
from engine.triggers.schedules import hold_attachments, next_time

Trigger = Schedule | InboundWebhook | Callback


def save_trigger(
    trigger: Trigger, changed: Sequence[str], *, by: Actor, attachments: Collection[Attachment] = ()
) -> None:
    """`attachments` are those that were added to a schedule's input."""
    is_new = trigger.pk is None
    if isinstance(trigger, Schedule):
        _save_schedule(trigger, list(changed), attachments)
    else:
        trigger.save()
    if isinstance(trigger, Callback) and "flow" in changed:
        reread_runs(Q(flow=trigger.flow))  # A worker learns whether a flow has callbacks when it reads a run.
    if is_new:
        record_trigger("trigger.added", trigger, by)
    elif changed:
        record_trigger("trigger.changed", trigger, by, changed=changed)


def record_trigger(event: str, trigger: Trigger, by: Actor, **details: Any) -> None:
    owner = None if isinstance(trigger, Callback) else trigger.user.get_username()
    kind, flow = trigger._meta.model_name, trigger.flow.name if trigger.flow else ""
    audit_log.record(event, by, str(trigger), flow=flow, kind=kind, runs_as=owner, **details)


def _save_schedule(schedule: Schedule, changed: list[str], attachments: Collection[Attachment]) -> None:
    # Only what was edited is written: a worker may have moved the next time on since the row was read.
    if schedule.pk is None or {"cron", "time_zone", "enabled"} & set(changed):
        upcoming = next_time(schedule.cron, schedule.time_zone, clock.now_datetime())
        schedule.next_at = upcoming if schedule.enabled else None
        changed.append("next_at")
    schedule.save(update_fields=None if schedule.pk is None else changed)
    if "input" in changed:
        hold_attachments(schedule, attachments)
