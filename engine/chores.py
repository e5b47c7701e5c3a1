"""Periodic jobs, which every worker and every embedded runner does beside its batches."""

import logging
import threading
import time
from collections.abc import Callable

from django.db import connections

_Job = Callable[[], object]

_chores: dict[_Job, float] = {}
_log = logging.getLogger("toolsnode.chores")


def every(seconds: float, function: _Job) -> None:
    """Has each runner call `function` when it starts, and every `seconds` from then on.

    Register in an app's `ready`, before any runner starts. Registering again changes the period.
    Each function has a thread to itself, so it may block, and it never overlaps itself in one runner.
    It must be safe to call on all workers at once, and to interrupt: a process that exits does not wait
    for it. What it raises is logged. Its database connection is given back after each call.
    """
    if not seconds > 0:
        raise ValueError(f"A periodic job's period must be more than 0 seconds, not {seconds}.")
    _chores[function] = seconds


def start(stopping: threading.Event) -> None:
    """Runs the registered jobs in the background, until `stopping` is set."""
    for function, seconds in _chores.items():
        threading.Thread(
            target=_repeat, args=(function, seconds, stopping), name="chore", daemon=True
        ).start()


def _repeat(function: _Job, seconds: float, stopping: threading.Event) -> None:
    while not stopping.is_set():
        began = time.monotonic()
        try:
            try:
                function()
            finally:
                connections.close_all()
        except (Exception, SystemExit):
            _log.exception("The chore %s failed, and will be tried again.", getattr(function, "__name__", ""))
        stopping.wait(began + seconds - time.monotonic())
