"""The child process that `isolation` starts. It makes the calls that it is sent, and writes no run."""

import os
import threading
from functools import partial
from multiprocessing.connection import Connection
from queue import SimpleQueue

from engine.core.definition.plan import ToolUse
from engine.core.definition.usage import Usage
from engine.core.scheduling.outcomes import Call, Outcome
from engine.flows import versions
from engine.runner.executor import WATCH_SECONDS, Executor
from engine.runner.tool_loop import Execution, Results
from engine.runner.watchdog import end_process_when_stuck


def serve() -> None:
    end_process_when_stuck()
    pipe, executor = Connection(os.dup(0)), Executor()
    executions: dict[int, Execution] = {}
    news: SimpleQueue[tuple[int, Outcome | Usage]] = SimpleQueue()

    def deliver(number: int, results: Results) -> None:
        executions.pop(number, None)
        news.put((number, results[0][1]))

    def report(number: int, use: ToolUse, usage: Usage) -> None:
        news.put((number, usage))

    def send_forever() -> None:
        while True:
            pipe.send(news.get())

    threading.Thread(target=send_forever, daemon=True).start()
    try:
        while True:
            if not pipe.poll(WATCH_SECONDS):
                executor.watch()
                continue
            number, request = pipe.recv()
            if request:
                version_id, pins, use, values = request
                executions[number] = Execution(
                    Call(
                        use=versions.plan_of(version_id, pins).uses[use],
                        on_usage=partial(report, number),
                        **values,
                    )
                )
                executor.start([executions[number]], partial(deliver, number))
            elif cancelled := executions.pop(number, None):
                executor.cancel(cancelled)
    except (EOFError, OSError):
        # The worker has closed the pipe or died. Exit at once, even if a tool has left a thread running.
        os._exit(0)
