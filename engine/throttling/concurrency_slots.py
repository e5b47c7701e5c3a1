"""Takes, renews and gives back this process's slots under concurrency caps.

One thread does it for all the loops, so a slot outlasts a blocked loop and is freed after a closed one.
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
from engine.models import Slot
from engine.runtime import leases
from engine.runtime.locks import locked_gate

logger = logging.getLogger("toolsnode.layers")

_POLL_SECONDS = 0.1


@dataclass(eq=False)
class Claim:
    tool: str
    cap: int
    id: UUID = field(default_factory=uuid4)
    granted: Future[None] = field(default_factory=Future)
    calls: list[threading.Event] = field(default_factory=list)
    """The threads that the step started. One that was abandoned keeps the slot until it ends."""
    left: bool = False


class Keeper:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock, self._wake = threading.Lock(), threading.Event()
        self._waiting: dict[UUID, Claim] = {}
        self._held: dict[UUID, Claim] = {}
        self._running = False

    def enter(self, claim: Claim) -> None:
        """Queues the claim, first come first served. Always `leave` afterwards, granted or not."""
        with self._lock:
            self._waiting[claim.id] = claim
            if not self._running:
                threading.Thread(target=self._work, name="toolsnode-slots", daemon=True).start()
                self._running = True
        self._wake.set()

    def leave(self, claim: Claim) -> None:
        claim.left = True
        with self._lock:
            was_waiting = self._waiting.pop(claim.id, None)
        if not was_waiting:
            self._wake.set()

    def give_back_all(self) -> None:
        if held := list(self._held):
            with suppress(Exception):  # They expire anyway.
                Slot.objects.filter(id__in=held).delete()

    def _work(self) -> None:
        lease, renewed = leases.duration(), time.monotonic()
        while True:
            self._wake.clear()
            with self._lock:
                if not (self._waiting or self._held):
                    self._running = False
                    return
            try:
                if time.monotonic() > renewed + lease / 4:
                    Slot.objects.filter(id__in=list(self._held)).update(expires_at=leases.expiry())
                    renewed = time.monotonic()
                self._give_back()
                self._take()
            except Exception as error:
                logger.warning("Concurrency slots could not be updated: %s", error)
                time.sleep(min(1, lease / 4))
            with suppress(Exception):
                connections.close_all()
            self._wake.wait(_POLL_SECONDS)

    def _give_back(self) -> None:
        done = [key for key, c in self._held.items() if c.left and all(call.is_set() for call in c.calls)]
        for key in done:
            del self._held[key]  # First, so that a slot expires if it cannot be deleted.
        if done:
            Slot.objects.filter(id__in=done).delete()

    def _take(self) -> None:
        lines = defaultdict(list)
        with self._lock:
            for claim in self._waiting.values():
                lines[claim.tool, claim.cap].append(claim)
        for (tool, cap), claims in lines.items():
            for claim in _take_slots(tool, cap, claims):
                self._held[claim.id] = claim
                with self._lock:
                    self._waiting.pop(claim.id, None)
                if claim.granted.set_running_or_notify_cancel():
                    claim.granted.set_result(None)


def _take_slots(tool: str, cap: int, claims: list[Claim]) -> list[Claim]:
    key = digest(["slots", tool])
    slots = Slot.objects.filter(gate=key)
    if slots.filter(expires_at__gt=time.time()).count() >= cap:
        return []  # Polling a full gate takes no lock.
    with locked_gate(key) as gate:
        slots.filter(expires_at__lte=time.time()).delete()
        granted = claims[: max(0, cap - slots.count())]
        rows = [Slot(id=claim.id, gate=gate, expires_at=leases.expiry()) for claim in granted]
        Slot.objects.bulk_create(rows, ignore_conflicts=True)  # A commit may have succeeded unseen.
    return granted


keeper = Keeper()
atexit.register(keeper.give_back_all)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=keeper.reset)
