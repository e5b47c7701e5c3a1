"""Starts runs at cron times: once for each time, and once for all the times missed during downtime."""

import logging
import re
from collections.abc import Collection
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim
from django.db import transaction

from engine.attachments import lock_attachments
from engine.core.attachments import ids_in
from engine.core.errors import ToolsNodeError, Unreadable
from engine.hooks.schedules import skipped
from engine.models import Attachment, Run, Schedule, ScheduleAttachment
from engine.net.failures import excerpt
from engine.runtime import clock
from engine.transitions import start_run

_log = logging.getLogger("toolsnode.triggers")
_WEEKDAYS = {name: day for day, name in enumerate(["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"])}
_WEEKDAYS |= {str(day): day for day in range(8)}
_WEEKDAY_RANGE = re.compile(r"(\w+)-(\w+)(?:/([1-9]))?")


def next_time(cron: str, zone: str, after: datetime) -> datetime | None:
    *fields, weekdays = cron.upper().split()
    cron = " ".join([*fields, ",".join(map(_expand_wrapping_range, weekdays.split(",")))])
    times = (each.astimezone(UTC) for each in CronSim(cron, after.astimezone(ZoneInfo(zone))))
    # In an hour that the clocks repeat, the next time by the wall clock may have passed already.
    return next((each for each in times if each > after), None)


def _expand_wrapping_range(term: str) -> str:
    """Lists the days of a range such as SAT-SUN or FRI-MON, which cronsim takes to run backwards."""
    if (match := _WEEKDAY_RANGE.fullmatch(term)) and {match[1], match[2]} <= _WEEKDAYS.keys():
        first, last = _WEEKDAYS[match[1]], _WEEKDAYS[match[2]]
        if last < first:
            return ",".join(str(day % 7) for day in range(first, last + 8, int(match[3] or 1)))
    return term


def fire_due() -> None:
    """Starts a run for each due schedule.

    All workers may call this at once, because advancing a schedule and starting its run share one
    transaction.
    """
    now = clock.now_datetime()
    due = Schedule.objects.filter(enabled=True, next_at__lte=now)
    for key in list(due.order_by("next_at").values_list("id", flat=True)):
        try:
            with transaction.atomic():
                if schedule := due.select_for_update(skip_locked=True).filter(id=key).first():
                    _fire(schedule, now)
        except Exception:
            _log.exception("Schedule %s could not fire, and will be tried again.", key)


def _fire(schedule: Schedule, now: datetime) -> None:
    scheduled_for = schedule.next_at
    schedule.next_at = next_time(schedule.cron, schedule.time_zone, now)
    schedule.last_at, schedule.last_run, schedule.last_error = now, None, ""
    try:
        run, _ = start_run(
            schedule.flow.name, schedule.input, user=schedule.user, attachments=_attachments(schedule)
        )
        Run.objects.filter(id=run.id).update(scheduled_for=scheduled_for)
        schedule.last_run = run.id
    except Unreadable as error:  # The time stays due, for a worker that can read the flow.
        Schedule.objects.filter(id=schedule.pk).update(last_error=excerpt(error))
        return
    except ToolsNodeError as error:
        schedule.last_error = excerpt(error)
        _log.warning("The schedule '%s' started no run: %s", schedule.name, schedule.last_error)
        skipped.get()(schedule.name, schedule.flow.name, "refused")
    if (
        scheduled_for
        and (second := next_time(schedule.cron, schedule.time_zone, scheduled_for))
        and second <= now
    ):
        skipped.get()(schedule.name, schedule.flow.name, "missed")
    schedule.save(update_fields=["next_at", "last_at", "last_run", "last_error"])


def hold_attachments(schedule: Schedule, given: Collection[Attachment]) -> None:
    """After its input is saved: keeps the attachments that are still in it, and adds those just given."""
    ScheduleAttachment.objects.filter(schedule=schedule).exclude(
        attachment__pk__in=ids_in(schedule.input)
    ).delete()
    lock_attachments(given)
    rows = [ScheduleAttachment(schedule=schedule, attachment=each) for each in given]
    ScheduleAttachment.objects.bulk_create(rows, ignore_conflicts=True)


def _attachments(schedule: Schedule) -> list[Attachment]:
    links = ScheduleAttachment.objects.filter(schedule=schedule).select_related("attachment")
    return [link.attachment for link in links] if ids_in(schedule.input) else []
