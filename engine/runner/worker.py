"""The worker process of cluster mode. It always has one batch under way, even while there are no runs.

A batch is an RQ job, on a thread of its own. If no job comes, because Redis is down, full or hangs, the main
thread executes the batch itself. That thread never calls Redis and never waits long, so it always notices a
signal: Python runs signal handlers only there.
"""

import logging
import math
import os
import signal
import threading
import time
from contextlib import suppress
from typing import Any

from django.conf import settings
from django.db import connection as database

from engine import chores
from engine.restores.detection import notice_restore
from engine.runner.batch import execute_batch
from engine.runner.context import LINGER_SECONDS, RunnerContext, process_context
from engine.runner.gc_tuning import tune_gc
from engine.runner.rq_jobs import JobWorker
from engine.runner.watchdog import end_process_after, end_process_when_stuck, end_process_within
from engine.runtime import wakeups
from engine.runtime.database_errors import DATABASE_OUTAGE

WIND_UP_SECONDS = 20
"""After the grace period, how long a stopping worker has to store its results and hand back its leases."""
_JOB_WAIT_SECONDS = 0.25
"""How long the worker may be without a batch before it executes one that is not a job."""
_LEAVE_DASHBOARD_SECONDS = 3
_log = logging.getLogger("toolsnode.runner")


class BatchWorker(JobWorker):
    _stop_asked_at = math.inf

    def work(self, *args: Any, **kwargs: Any) -> bool:
        # This is enough for a worker full of runs, which leave no reference cycles to collect.
        tune_gc(young_objects=200_000)
        context, parent = process_context(), os.getppid()
        context.linger_seconds = LINGER_SECONDS
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._on_signal)
        end_process_when_stuck()
        end_process_after(context.stopping, settings.TOOLSNODE_GRACE_SECONDS + WIND_UP_SECONDS)
        threading.Thread(target=_stop_with_parent, args=(parent,), daemon=True).start()
        try:
            _check_database(context.stopping)
            chores.start(context.stopping)
            threading.Thread(target=wakeups.relay_forever, name="wake-ups", daemon=True).start()
            jobs = threading.Thread(
                target=self.perform_jobs, args=(execute_batch, context.stopping), name="rq", daemon=True
            )
            jobs.start()
            _execute_batches_without_jobs(context)
            while context.batch_lock.locked():
                time.sleep(0.05)
            jobs.join(_LEAVE_DASHBOARD_SECONDS)
            return True
        finally:
            end_process_within(5)
            context.close()

    def has_runs(self) -> bool:
        return process_context().has_runs

    def _on_signal(self, number: int, frame: object) -> None:
        """Stops the worker after its grace period, or at once on a second Ctrl-C.

        It raises nothing, because the code that it interrupts could swallow the exception. One Ctrl-C comes
        twice within a moment: from the terminal, and from the pool.
        """
        if number == signal.SIGINT and time.monotonic() > self._stop_asked_at + 1:
            os._exit(1)
        if self._stop_asked_at == math.inf:
            self._stop_asked_at = time.monotonic()
            if not (stopping := process_context().stopping).is_set():
                stopping.set()
            with suppress(OSError):
                os.write(2, b"Stopping.\n")


def _execute_batches_without_jobs(context: RunnerContext) -> None:
    # `stopping.wait` would hold a lock that the signal handler, which runs on this thread, needs too.
    was_free = False
    while not context.stopping.is_set():
        if was_free and not context.batch_lock.locked():
            try:
                execute_batch()
            except Exception:
                _log.exception("A batch failed. Another will start.")
            finally:
                database.close()
        was_free = not context.batch_lock.locked()
        time.sleep(_JOB_WAIT_SECONDS)


def _check_database(stopping: threading.Event) -> None:
    """Waits for the database, and checks whether it was restored from a backup meanwhile."""
    while not stopping.is_set():
        try:
            return notice_restore()
        except DATABASE_OUTAGE as error:
            _log.warning("Waiting for the database: %s", str(error).strip())
            time.sleep(1)
        finally:
            database.close()
    raise SystemExit(0)


def _stop_with_parent(parent: int) -> None:
    """If the pool is killed, nobody else will stop this process."""
    while os.getppid() == parent:
        time.sleep(1)
    os.kill(os.getpid(), signal.SIGTERM)
