"""Notes tasks as they open, and gathers each channel's tasks, and its alerts, into one message at a time."""

import logging
from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet, Subquery

from engine.models import Message
from engine.runtime import clock
from review.models import Task, TaskStatus
from review.notices.alert_wording import alert_digest
from review.notices.alerts import note_task_alerts
from review.notices.models import Alert, Channel, Mention
from review.notices.notice import post
from review.notices.wording import digest

_GRACE = timedelta(seconds=2)
"""Lets `on_deadline` close a task before it is called overdue."""
_MOST_UNSENT = 3
_MOST_MENTIONS = 20_000
_log = logging.getLogger("toolsnode.notices")


def note_opened(tasks: Sequence[Task]) -> None:
    """Call it in the transaction that opens the tasks."""
    channels = Channel.objects.filter(queue__in={task.queue_id for task in tasks}, enabled=True)
    mentions = [
        mention
        for channel in channels
        for task in tasks
        if task.queue_id == channel.queue_id
        for mention in _mentions(channel, task)
    ]
    Mention.objects.bulk_create(mentions, ignore_conflicts=True)
    note_task_alerts(tasks)


def _mentions(channel: Channel, task: Task) -> Iterator[Mention]:
    if channel.on_overdue and task.deadline:
        yield Mention(channel=channel, task_id=task.pk, overdue=True, due_at=task.deadline + _GRACE)
    if channel.on_new:
        yield Mention(channel=channel, task_id=task.pk, overdue=False, due_at=task.created_at)


def gather() -> None:
    """Safe on all workers at once: a digest replaces its mentions under the lock of its channel."""
    now = clock.now_datetime()
    due = Mention.objects.filter(channel=OuterRef("id"), due_at__lte=now)
    _gather_each(Channel.objects.filter(Exists(due), quiet_until__lte=now), _gather_tasks)
    alerted = Channel.objects.filter(Exists(Alert.objects.filter(channel=OuterRef("id"))))
    _gather_each(alerted.exclude(alerts_quiet_until__gt=now), _gather_alerts)


def _gather_each(ready: QuerySet[Channel], gather_for: Callable[[Channel], None]) -> None:
    for channel in list(ready):
        # While a channel is down, its tasks pile up for one digest, and not as hundreds of messages.
        if Message.objects.filter(lane=channel.lane, due_at__isnull=False)[_MOST_UNSENT - 1 :].exists():
            continue
        try:
            with transaction.atomic():
                if locked := ready.select_for_update(skip_locked=True).filter(id=channel.pk).first():
                    gather_for(locked)
        except Exception:
            _log.exception("The digest for %s could not be written, and will be tried again.", channel)


def _gather_tasks(channel: Channel) -> None:
    now = clock.now_datetime()
    status = Subquery(Task.objects.filter(id=OuterRef("task_id")).values("status"))
    due = Mention.objects.filter(channel=channel, due_at__lte=now).order_by("due_at")
    found = list(
        due.annotate(status=status).values_list("id", "task_id", "overdue", "status")[:_MOST_MENTIONS]
    )
    Mention.objects.filter(id__in=[row[0] for row in found]).delete()
    still_open = [(task, overdue) for _, task, overdue, state in found if state == TaskStatus.OPEN]
    if still_open and channel.enabled:
        new = sorted(task for task, overdue in still_open if not overdue)
        late = [task for task, overdue in still_open if overdue]
        post([channel], digest(channel.queue_id, new, late), sources={"new": new, "overdue": late})
        channel.quiet_until = now + timedelta(seconds=channel.digest_seconds)
        channel.save(update_fields=["quiet_until"])


def _gather_alerts(channel: Channel) -> None:
    is_open = Exists(Task.objects.filter(id=OuterRef("task_id"), closed_at=None))
    waiting = Alert.objects.filter(channel=channel).annotate(is_open=is_open).order_by("id")
    found = list(waiting[:_MOST_MENTIONS])
    Alert.objects.filter(id__in=[alert.pk for alert in found]).delete()
    # A task can open twice before a digest, as when its deadline escalates it.
    open_tasks = {(alert.kind, alert.task_id): alert for alert in found if alert.is_open}
    alerts = [*open_tasks.values(), *(alert for alert in found if alert.task_id is None)]
    if alerts and channel.enabled:
        post([channel], alert_digest(alerts), sources={"alerts": [alert.facts() for alert in alerts]})
        channel.alerts_quiet_until = clock.now_datetime() + timedelta(seconds=channel.digest_seconds)
        channel.save(update_fields=["alerts_quiet_until"])
