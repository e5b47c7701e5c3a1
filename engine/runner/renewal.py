"""Keeps a batch's leases from expiring while its own thread is busy."""

import logging
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from django.db import Error as DatabaseError
from django.db import connection

from engine.runtime import clock, leases
from engine.transitions.lease_upkeep import renew_unlocked
from engine.transitions.leases import check_leases

STUCK_SECONDS = 10.0
"""A batch is stuck once one round of its loop has lasted this long, and at least one lease period."""
_LOOKS_PER_LEASE = 12
_log = logging.getLogger("toolsnode.runner")


class Renewal:
    """The batch renews its leases between rounds. When it is late, a standby thread does so in its place.

    The standby does not renew for a batch that is stuck, so that other workers can take over its runs.
    """

    def __init__(self, token: int, leased: Collection[str]) -> None:
        self._token, self._leased = token, leased
        self.just_leased: Collection[str] = ()
        """The runs of the latest lease, which may not be among `leased` yet."""
        self.due_at = 0.0
        self._round_began = time.monotonic()

    def note_round(self) -> None:
        self._round_began, self.just_leased = time.monotonic(), ()

    def check(self, now: float) -> dict[str, int]:
        """Renews the leases if that is due. Returns the revision of each run that is still the batch's."""
        until = now + leases.duration() if now >= self.due_at else None
        revisions = check_leases(self._leased, self._token, renew_until=until) if self._leased else {}
        if until:
            self.due_at = now + leases.duration() / 3
        return revisions

    @contextmanager
    def standby(self) -> Iterator[None]:
        done = threading.Event()
        threading.Thread(target=self._stand_by, args=(done,), name="lease-renewal", daemon=True).start()
        try:
            yield
        finally:
            done.set()

    def _stand_by(self, done: threading.Event) -> None:
        while not done.wait(pause := leases.duration() / _LOOKS_PER_LEASE):
            is_late = clock.now() > self.due_at + pause
            is_stuck = time.monotonic() > self._round_began + max(STUCK_SECONDS, leases.duration())
            if is_late and not is_stuck and (run_ids := [*self._leased, *self.just_leased]):
                try:
                    renew_unlocked(run_ids, self._token, until=clock.now() + leases.duration())
                except DatabaseError as error:
                    _log.warning("The leases could not be renewed: %s", str(error).strip())
                finally:
                    connection.close()
