"""The sweep: it finds due runs whatever became of their wake-ups, and asks for a batch."""

import logging
import threading
import time
from collections.abc import Callable

from django.conf import settings
from django.db import connection

from engine.runtime import wakeups
from engine.transitions.leases import RunRange, due_flows

_SWEEP_SECONDS = 0.5
_log = logging.getLogger("toolsnode.runner")


def sweep_until(
    stopping: threading.Event,
    ask_for_batch: Callable[[], None],
    idle: Callable[[], bool],
    only: RunRange | None = None,
) -> None:
    """Back-offs, deadlines and expired leases are all due times, so this one look serves them all.

    A batch that is under way looks for itself.
    """
    rung = threading.Event()

    def listener(run_id: str) -> None:
        if not run_id:
            rung.set()

    wakeups.listeners.append(listener)
    wait = 0.0
    try:
        while True:
            woken = rung.wait(wait)
            rung.clear()
            if stopping.is_set():
                return
            wait = _SWEEP_SECONDS
            if not idle():
                wait = _SWEEP_SECONDS / 10  # The batch may be on its way out, and no longer listening.
                continue
            try:
                due_in = (
                    0 if woken else min((flow.due_at for flow in due_flows(only)), default=1e18) - time.time()
                )
                if settings.TOOLSNODE_CLUSTER:
                    connection.close()  # The pool replaces one that a failover has left with the old server.
                if due_in <= 0:
                    ask_for_batch()
                else:
                    wait = min(wait, due_in)
            except Exception as error:
                _log.warning("The sweep failed, and will be tried again: %s", str(error).strip())
                connection.close()
    finally:
        wakeups.listeners.remove(listener)
        connection.close()
