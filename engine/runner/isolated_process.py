"""The child process of a quarantine: it makes the calls that it is sent, and touches no run."""

import os
import threading
from functools import partial
from multiprocessing.connection import Connection
from queue import SimpleQueue

from engine.core.scheduling.outcomes import Call, Outcome
from engine.flows import versions
from engine.runner.executor import WATCH_SECONDS, Executor
from engine.runner.tool_loop import Execution, Results
from engine.runner.watchdog import end_process_when_stuck


def serve() -> None:
    end_process_when_stuck()
    pipe, executor = Connection(os.dup(0)), Executor()
    executions: dict[int, Execution] = {}
    outbox: SimpleQueue[tuple[int, Outcome]] = SimpleQueue()

    def deliver(number: int, results: Results) -> None:
        executions.pop(number, None)
        outbox.put((number, results[0][1]))

    def send_forever() -> None:
        while True:
            pipe.send(outbox.get())

    threading.Thread(target=send_forever, daemon=True).start()
    try:
        while True:
            if not pipe.poll(WATCH_SECONDS):
                executor.watch()
                continue
            number, order = pipe.recv()
            if order:
                version_id, pins, use, values = order
                executions[number] = Execution(
                    Call(use=versions.plan_of(version_id, pins).uses[use], **values)
                )
                executor.start([executions[number]], partial(deliver, number))
            elif cancelled := executions.pop(number, None):
                executor.cancel(cancelled)
    except (EOFError, OSError):
        os._exit(0)  # The worker has no more for it, or is gone. No tool's thread may keep it alive.
