"""Batches on a thread of the server process."""

import threading

from engine import chores
from engine.catalog import registry
from engine.runner.batch import LINGER_SECONDS, Shift, execute_batch
from engine.runner.sweeper import sweep_until


class EmbeddedRunner:
    def __init__(self) -> None:
        self._shift = Shift()
        self._shift.linger = LINGER_SECONDS
        sweep = (self._shift.stopping, lambda: execute_batch(self._shift), lambda: True)
        self._thread = threading.Thread(target=sweep_until, args=sweep, name="runner", daemon=True)
        self._thread.start()
        chores.start(self._shift.stopping)

    def stop(self) -> None:
        """Lets steps finish for the grace period, and hands back the leases."""
        self._shift.stopping.set()
        self._thread.join()
        self._shift.close()


def start_embedded() -> EmbeddedRunner:
    registry()
    return EmbeddedRunner()
