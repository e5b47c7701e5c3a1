"""Acquires, renews and releases this process's slots. A slot is a lease on one of a tool's concurrent calls.

One thread does this for all event loops, so a slot is still renewed while its loop is blocked, and is
released after its loop has closed.
"""

import atexit
import logging
import os
import threading
import time
from collections import defaultdict
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from uuid import UUID, uuid4

from django.db import connections

from engine.core.values import digest
from engine.models import Slot as ConcurrencySlot
from engine.runtime import clock, leases
from engine.runtime.locks import lock_row

logger = logging.getLogger("toolsnode.layers")

_POLL_SECONDS = 0.1


@dataclass(eq=False)
class SlotRequest:
    """One attempt's request for a slot."""

    tool: str
    cap: int
    id: UUID = field(default_factory=uuid4)
    granted: Future[None] = field(default_factory=Future)
    calls: list[threading.Event] = field(default_factory=list)
    """One event for each thread that the step started.

    The slot is kept until they all end, even after a timeout.
    """
    released: bool = False


class SlotManager:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock, self._wake = threading.Lock(), threading.Event()
        self._waiting: dict[UUID, SlotRequest] = {}
        self._granted: dict[UUID, SlotRequest] = {}
        self._running = False

    def acquire(self, request: SlotRequest) -> None:
        """Queues the request, first come first served. Always `release` it afterwards, granted or not."""
        with self._lock:
            self._waiting[request.id] = request
            if not self._running:
                threading.Thread(target=self._work, name="toolsnode-slots", daemon=True).start()
                self._running = True
        self._wake.set()

    def release(self, request: SlotRequest) -> None:
        request.released = True
        with self._lock:
            was_waiting = self._waiting.pop(request.id, None)
        if not was_waiting:
            self._wake.set()

    def release_all(self) -> None:
        if granted := list(self._granted):
            with suppress(Exception):  # They expire anyway.
                ConcurrencySlot.objects.filter(id__in=granted).delete()

    def _work(self) -> None:
        lease, renewed = leases.duration(), time.monotonic()
        while True:
            self._wake.clear()
            with self._lock:
                if not (self._waiting or self._granted):
                    self._running = False
                    return
            try:
                if time.monotonic() > renewed + lease / 4:
                    ConcurrencySlot.objects.filter(id__in=list(self._granted)).update(
                        expires_at=clock.now() + lease
                    )
                    renewed = time.monotonic()
                self._delete_finished()
                self._grant_waiting(lease)
            except Exception as error:
                logger.warning("Concurrency slots could not be updated: %s", error)
                time.sleep(min(1, lease / 4))
            with suppress(Exception):
                connections.close_all()
            self._wake.wait(_POLL_SECONDS)

    def _delete_finished(self) -> None:
        done = [
            key
            for key, each in self._granted.items()
            if each.released and all(call.is_set() for call in each.calls)
        ]
        for key in done:
            del self._granted[key]  # This stops its renewal, so the slot expires even if the delete fails.
        if done:
            ConcurrencySlot.objects.filter(id__in=done).delete()

    def _grant_waiting(self, lease: float) -> None:
        queues = defaultdict(list)
        with self._lock:
            for request in self._waiting.values():
                queues[request.tool, request.cap].append(request)
        for (tool, cap), requests in queues.items():
            for request in _take_slots(tool, cap, requests, lease):
                self._granted[request.id] = request
                with self._lock:
                    self._waiting.pop(request.id, None)
                if request.granted.set_running_or_notify_cancel():
                    request.granted.set_result(None)


def _take_slots(tool: str, cap: int, requests: list[SlotRequest], lease: float) -> list[SlotRequest]:
    key = digest(["slots", tool])
    slots = ConcurrencySlot.objects.filter(gate=key)
    if slots.filter(expires_at__gt=clock.now()).count() >= cap:
        return []  # While all slots are taken, polling needs no lock.
    with lock_row(key) as gate:
        now = clock.now()
        slots.filter(expires_at__lte=now).delete()
        granted = requests[: max(0, cap - slots.count())]
        rows = [ConcurrencySlot(id=request.id, gate=gate, expires_at=now + lease) for request in granted]
        # The rows may exist already, if an earlier commit succeeded but its reply was lost.
        ConcurrencySlot.objects.bulk_create(rows, ignore_conflicts=True)
    return granted


slot_manager = SlotManager()
atexit.register(slot_manager.release_all)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=slot_manager.reset)
