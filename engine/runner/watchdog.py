"""Ends a process that is stuck: no Python code can run in it, or it fails to stop when asked."""

import faulthandler
import os
import threading
import time

from django.conf import settings

_LEASE_PERIODS = 5


def end_process_when_stuck() -> None:
    """Makes the process exit if no Python thread has been able to run for several lease periods.

    A tool that keeps the GIL, as a runaway regular expression does, stops every thread. Only faulthandler's
    own thread runs without the GIL. It prints each thread's stack, and exits.
    """
    timeout = max(_LEASE_PERIODS * settings.TOOLSNODE_LEASE_SECONDS, 5)

    def postpone_forever() -> None:
        while True:
            faulthandler.dump_traceback_later(timeout, exit=True, file=2)
            time.sleep(timeout / 10)

    threading.Thread(target=postpone_forever, name="watchdog", daemon=True).start()


def end_process_after(stopping: threading.Event, seconds: float) -> None:
    """Prints each thread's stack and exits, if the process is still there so long after `stopping` is set.

    A batch can be held up for ever by a database that has stopped answering.
    """

    def wait() -> None:
        stopping.wait()
        time.sleep(seconds)
        faulthandler.dump_traceback(file=2)
        os._exit(0)

    threading.Thread(target=wait, name="stop-deadline", daemon=True).start()


def end_process_within(seconds: float) -> None:
    """Forces an exit after `seconds`.

    Otherwise Python would wait for any non-daemon thread that a tool left.
    """
    timer = threading.Timer(seconds, os._exit, [0])
    timer.daemon = True
    timer.start()
