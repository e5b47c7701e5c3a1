"""Ends a process in which no Python code can run any more."""

import faulthandler
import os
import threading
import time

from django.conf import settings

_LEASES = 5


def end_process_when_stuck() -> None:
    """A tool that keeps the interpreter's lock, as a runaway regular expression does, stops every thread.

    Only faulthandler's own thread runs without that lock. It prints where each thread is, and exits.
    """
    patience = max(_LEASES * settings.TOOLSNODE_LEASE_SECONDS, 5)

    def postpone_forever() -> None:
        while True:
            faulthandler.dump_traceback_later(patience, exit=True, file=2)
            time.sleep(patience / 10)

    threading.Thread(target=postpone_forever, name="watchdog", daemon=True).start()


def end_process_within(seconds: float) -> None:
    """Python waits at exit for any thread that a tool has left hanging, unless it is a daemon."""
    timer = threading.Timer(seconds, os._exit, [0])
    timer.daemon = True
    timer.start()
