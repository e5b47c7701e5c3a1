"""Sends the messages that are due.

Each destination has a lane: a row that is leased while its messages are sent. Each lane gets its own thread,
so a slow destination delays only its own messages.
"""

import logging
import threading
from datetime import timedelta

from django.apps import apps
from django.db import connection, transaction
from django.db.models import Exists, OuterRef, QuerySet

from engine import audit_log
from engine.actors import SYSTEM
from engine.core.errors import ToolError
from engine.models import Lane, Message
from engine.models.outbox import Destination
from engine.net.failures import excerpt
from engine.outbox.hosts import HostIsBusy, sending_to
from engine.runtime import clock, leases

FIRST_DELAY = 5.0
LONGEST_DELAY = 600.0
GIVE_UP_AFTER = timedelta(hours=24)
_LONGEST_PAUSE = 60.0
_BUSY_HOST_PAUSE = 1.0

_log = logging.getLogger("toolsnode.outbox")
_active_tokens: set[int] = set()
"""The tokens of the leases under which this process is sending."""


def dispatch() -> list[threading.Thread]:
    """Renews this process's leases, and starts sending in each free lane that has something due."""
    now = clock.now()
    until = leases.expiry(at_least=5)
    if tokens := list(_active_tokens):
        Lane.objects.filter(lease__in=tokens).update(free_at=until)
    free = Lane.objects.filter(free_at__lte=now)
    due = Message.objects.filter(lane=OuterRef("name"), due_at__lte=clock.now_datetime())
    threads = []
    for name in list(free.filter(Exists(due)).values_list("name", flat=True)):
        lease = leases.new_token()
        if free.filter(name=name).update(lease=lease, free_at=until):
            threads.append(
                threading.Thread(target=_send_lane, args=(name, lease), name="outbox", daemon=True)
            )
            threads[-1].start()
    return threads


def _send_lane(name: str, lease: int) -> None:
    _active_tokens.add(lease)
    try:
        leased = Lane.objects.filter(name=name, lease=lease)
        waiting = Message.objects.filter(lane=name).defer("sources").order_by("due_at", "id")
        while (lane := leased.first()) and (
            message := waiting.filter(due_at__lte=clock.now_datetime()).first()
        ):
            try:
                error = _attempt(message)
            except HostIsBusy:
                leased.update(lease=None, free_at=clock.now() + _BUSY_HOST_PAUSE)
                return
            if error and error.retryable:  # Pause the lane, because its next message would probably fail too.
                pause = error.retry_after or min(2.0 ** min(lane.failures, 10), _LONGEST_PAUSE)
                free_at = clock.now() + min(pause, LONGEST_DELAY)
                leased.update(lease=None, free_at=free_at, failures=lane.failures + 1)
            elif lane.failures:
                leased.update(failures=0)
        leased.update(lease=None, free_at=0)
    except Exception:
        _log.exception("Sending to %s broke off, and goes on when its lease has expired.", name)
    finally:
        _active_tokens.discard(lease)
        connection.close()


def _attempt(message: Message) -> ToolError | None:
    from engine.outbox.transport import host_for  # It loads httpx.

    row = Message.objects.filter(id=message.pk).exclude(status=Message.Status.SENT)
    to = _destination(message.lane_id)
    if to is None or not to.enabled:
        row.update(status=Message.Status.FAILED, due_at=None, error="Its destination is off, or was deleted.")
        return None
    with sending_to(host_for(to)):
        return _deliver_and_record(to, message, row)


def _deliver_and_record(to: Destination, message: Message, row: QuerySet[Message]) -> ToolError | None:
    from engine.outbox.transport import Gone, deliver

    attempts = message.attempts + 1
    row.update(attempts=attempts)
    connection.close()  # A slow destination must not keep a connection from the pool.
    try:
        remark = deliver(to, message)
    except Exception as cause:
        error = cause if isinstance(cause, ToolError) else ToolError(repr(cause), retryable=False)
        now, error_text = clock.now_datetime(), excerpt(error)
        # The error may name a guest or quote the message, and erasure does not reach the log.
        _log.warning(
            "Attempt %s at message %s (%s) failed as %s. The admin's Outbox page has the reason.",
            attempts,
            message.key,
            message.to,
            error.kind,
        )
        if (isinstance(error, Gone) and _disable(to)) or now - message.queued_at > GIVE_UP_AFTER:
            row.update(status=Message.Status.FAILED, due_at=None, error=error_text)
        else:
            delay = timedelta(seconds=min(FIRST_DELAY * 2 ** min(attempts - 1, 20), LONGEST_DELAY))
            row.update(status=Message.Status.RETRYING, due_at=now + delay, error=error_text)
        return error
    row.update(status=Message.Status.SENT, due_at=None, error=remark, sources=None)
    return None


def _disable(to: Destination) -> bool:
    """Turns the destination off.

    Returns False if an admin has changed its address since the attempt began.
    """
    with transaction.atomic():
        if not type(to)._default_manager.filter(pk=to.pk, address=to.address).update(enabled=False):
            return False
        audit_log.record("destination.disabled", SYSTEM, str(to), kind=to._meta.model_name, by_receiver=True)
    return True


def _destination(lane: str) -> Destination | None:
    model, _, key = lane.partition(":")
    found: Destination | None = apps.get_model(model).objects.filter(pk=key).first()
    return found
