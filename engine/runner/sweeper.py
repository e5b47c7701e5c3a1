"""Polls the database for due runs and asks for a batch, so that a lost wake-up only causes a short delay."""

import logging
import threading
from collections.abc import Callable

from django.conf import settings
from django.db import connection

from engine.runtime import clock, wakeups
from engine.sql.leases import RunRange
from engine.transitions.leases import due_flows

_SWEEP_SECONDS = 0.5
_log = logging.getLogger("toolsnode.runner")


def sweep_until(
    stopping: threading.Event,
    ask_for_batch: Callable[[], None],
    idle: Callable[[], bool],
    only: RunRange | None = None,
) -> None:
    """Calls `ask_for_batch` whenever the runner is idle and a run is due, until `stopping` is set.

    Retry delays, deadlines and lease expiries are all stored as due times, so one query finds them all. A
    batch that is under way does its own polling.
    """
    wake_up = threading.Event()

    def listener(run_id: str) -> None:
        if not run_id:
            wake_up.set()

    wakeups.listeners.append(listener)
    wait = 0.0
    try:
        while True:
            woken = wake_up.wait(wait)
            wake_up.clear()
            if stopping.is_set():
                return
            wait = _SWEEP_SECONDS
            if not idle():
                # Check again soon, because the batch may be ending and no longer polling.
                wait = _SWEEP_SECONDS / 10
                continue
            try:
                due_in = (
                    0 if woken else min((flow.due_at for flow in due_flows(only)), default=1e18) - clock.now()
                )
                if settings.TOOLSNODE_CLUSTER:
                    # After a failover, the pool replaces a connection that still leads to the old server.
                    connection.close()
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
