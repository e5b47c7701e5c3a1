"""The parent process of `toolsnode worker`, which starts the workers, replaces them and stops them."""

import logging
import signal
import time
from typing import Any

from django.conf import settings
from rq.worker_pool import WorkerPool

from engine.runner.worker import WIND_UP_SECONDS

_KILL_AFTER_SECONDS = WIND_UP_SECONDS + 5
"""Counted from the end of the grace period. By then, a worker that can run any code has ended itself."""
_log = logging.getLogger("toolsnode.runner")


class BatchWorkerPool(WorkerPool):
    """RQ's pool signals each worker once, and then waits for ever. This one repeats the signal.

    A worker misses that one signal if it has just been forked: it still has the pool's handler, or the pool
    has not listed it yet.
    """

    _kill_at: float | None = None

    def start_workers(self, *args: Any, **options: Any) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):  # RQ does this only after it has started the workers.
            signal.signal(number, self.request_stop)
        super().start_workers(*args, **options)

    def all_workers_have_stopped(self) -> bool:
        """RQ asks this about once a second, from the stop signal on."""
        if super().all_workers_have_stopped():
            return True
        now = time.monotonic()
        self._kill_at = self._kill_at or now + settings.TOOLSNODE_GRACE_SECONDS + _KILL_AFTER_SECONDS
        for worker in list(self.worker_dict.values()):
            if now > self._kill_at:
                _log.error("The worker process %s has not stopped, and is killed.", worker.pid)
            self.stop_worker(worker, signal.SIGKILL if now > self._kill_at else signal.SIGTERM)
        return False
