"""What a runner keeps from one batch to the next."""

import threading
from functools import cache

from engine.runner.executor import Executor
from engine.sql.leases import RunRange
from engine.transitions.ended_runs import save_ended_runs

LINGER_SECONDS = 60.0
"""How long a runner's batch waits for more runs. The next starts at once, so a worker is always ready."""


class RunnerContext:
    """The state that all batches of one runner share: the tools' event loop, and the signal to stop."""

    def __init__(self) -> None:
        self.linger_seconds = 0.0
        """For how many seconds a batch with no runs waits for more."""
        self.only: RunRange | None = None
        """If this is set, the runner's batches lease no other runs."""
        self.has_runs = False
        """Whether the current batch has any run leased."""
        self.executor = Executor()
        self.batch_lock = threading.Lock()
        """Makes the batches take turns, because the executor is not thread-safe."""
        self.stopping = threading.Event()

    def close(self) -> None:
        self.stopping.set()
        self.executor.close()
        save_ended_runs()


@cache
def process_context() -> RunnerContext:
    return RunnerContext()
