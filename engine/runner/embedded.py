"""The runner of embedded mode, which executes batches on a thread of the server process."""

import logging
import threading

from django.db import connection

from engine import chores
from engine.runner.batch import execute_batch
from engine.runner.context import LINGER_SECONDS, RunnerContext
from engine.sql.leases import RunRange
from engine.tools.catalog import registry

_log = logging.getLogger("toolsnode.runner")


class EmbeddedRunner:
    def __init__(self, only: RunRange | None = None) -> None:
        """With `only`, it executes just those runs, and starts no periodic jobs: they act on all runs."""
        self._context = RunnerContext()
        self._context.linger_seconds, self._context.only = LINGER_SECONDS, only
        self._thread = threading.Thread(target=self._execute_batches, name="runner", daemon=True)
        self._thread.start()
        if only is None:
            chores.start(self._context.stopping)

    def stop(self) -> None:
        """Gives running steps the grace period to finish, and releases the leases."""
        self._context.stopping.set()
        self._thread.join()
        self._context.close()

    def _execute_batches(self) -> None:
        while not self._context.stopping.is_set():
            try:
                execute_batch(self._context)
            except Exception:
                _log.exception("A batch failed. Another will start.")
                self._context.stopping.wait(0.5)
            finally:
                connection.close()


def start_embedded(only: RunRange | None = None) -> EmbeddedRunner:
    registry()
    return EmbeddedRunner(only)
