"""Batches on a thread of the server process."""

import threading

from engine import chores
from engine.runner.batch import LINGER_SECONDS, RunnerContext, execute_batch
from engine.runner.sweeper import sweep_until
from engine.tools.catalog import registry
from engine.transitions.leases import RunRange


class EmbeddedRunner:
    def __init__(self, only: RunRange | None = None) -> None:
        """With `only`, it executes those runs and does nothing else: chores act on everyone's work."""
        self._shift = RunnerContext()
        self._shift.linger, self._shift.only = LINGER_SECONDS, only
        sweep = (self._shift.stopping, lambda: execute_batch(self._shift), lambda: True, only)
        self._thread = threading.Thread(target=sweep_until, args=sweep, name="runner", daemon=True)
        self._thread.start()
        if only is None:
            chores.start(self._shift.stopping)

    def stop(self) -> None:
        """Lets steps finish for the grace period, and hands back the leases."""
        self._shift.stopping.set()
        self._thread.join()
        self._shift.close()


def start_embedded(only: RunRange | None = None) -> EmbeddedRunner:
    registry()
    return EmbeddedRunner(only)
