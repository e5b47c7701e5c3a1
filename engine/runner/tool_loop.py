"""An event loop on a thread of its own, on which tools are called."""

import asyncio
import ctypes
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

import uvloop

from engine.attachments.outcomes import may_misname, with_true_references
from engine.attachments.run_store import STORED_ATTACHMENTS
from engine.core.definition.context import ExecutionContext
from engine.core.scheduling.attempt import attempt, context_for
from engine.core.scheduling.outcomes import Call, Failed, Outcome
from engine.middleware.stack import build_handler
from engine.runtime.permits import StartPermit, start_permit
from engine.runtime.threads import DaemonExecutor

_handler_for = lru_cache(maxsize=20_000)(build_handler)


@dataclass(slots=True, eq=False)
class Execution:
    """A call that has been handed over for execution, with the loop and the task that execute it."""

    call: Call
    permit: StartPermit | None = None
    """This is None for a call in a child process, which counts as begun from the start."""
    context: ExecutionContext | None = None
    task: asyncio.Task[None] | None = None
    tool_loop: "ToolLoop | None" = None

    def withdraw(self) -> bool:
        """Ends the call if it has not begun, and says whether it did so. Nothing is then delivered for it."""
        if not (self.permit and self.permit.withdraw()):
            return False
        if self.tool_loop:
            self.tool_loop.drop(self)
        return True


Results = list[tuple[Execution, Outcome]]
Deliver = Callable[[Results], None]


class Abandoned(BaseException):
    """Raised inside a tool that has blocked its loop past its timeout."""


class ToolLoop:
    """Only `_run`, `_begin` and what they call run on the loop's thread.

    The batch's thread calls the rest.
    """

    def __init__(self) -> None:
        self.loop = uvloop.new_event_loop()
        self.loop.set_default_executor(DaemonExecutor())
        self.unstarted: dict[Execution, Deliver] = {}
        """Whichever thread pops an execution from here owns it."""
        self.started: dict[Execution, Deliver] = {}
        self._results: dict[Deliver, Results] = {}
        self._closed = False
        self._thread = threading.Thread(target=self._run, name="tools", daemon=True)
        self._thread.start()

    def __len__(self) -> int:
        return len(self.unstarted) + len(self.started)

    def start(self, executions: list[Execution], deliver: Deliver) -> None:
        for execution in executions:
            execution.tool_loop = self
            self.unstarted[execution] = deliver
        self.loop.call_soon_threadsafe(self._begin, executions)

    def drop(self, execution: Execution) -> Deliver | None:
        """Cancels an execution. Unless it had just ended, nothing will be delivered for it."""
        deliver = self.unstarted.pop(execution, None) or self.started.pop(execution, None)
        if deliver and (task := execution.task):
            self.loop.call_soon_threadsafe(task.cancel)
        return deliver

    def running_task(self) -> asyncio.Task[object] | None:
        return asyncio.current_task(self.loop)

    def interrupt(self) -> None:
        """Breaks out of whatever Python code blocks the loop. A spinning thread would slow all others."""
        ctypes.pythonapi.PyThreadState_SetAsyncExc(
            ctypes.c_ulong(self._thread.ident or 0), ctypes.py_object(Abandoned)
        )

    def close(self, wait: float = 0) -> None:
        self.loop.call_soon_threadsafe(self._stop)
        self._thread.join(wait)

    def _run(self) -> None:
        while True:
            with suppress(BaseException):  # A SystemExit in a task that a tool spawned comes out here.
                self.loop.run_forever()
                if self._closed:
                    break
        with suppress(BaseException), asyncio.Runner(loop_factory=lambda: self.loop) as runner:
            runner.get_loop()  # Leaving the runner cancels what tools left behind, and closes the loop.

    def _stop(self) -> None:
        self._closed = True
        self.loop.stop()

    def _begin(self, executions: list[Execution]) -> None:
        for execution in executions:
            execution.task = self.loop.create_task(self._execute(execution))

    async def _execute(self, execution: Execution) -> None:
        deliver = self.unstarted.pop(execution, None) if execution.tool_loop is self else None
        if deliver is None:
            return
        self.started[execution] = deliver
        execution.task, call = asyncio.current_task(self.loop), execution.call
        outcome: Outcome
        try:
            context = execution.context = context_for(call, STORED_ATTACHMENTS)
            start_permit.set(execution.permit)
            outcome = await attempt(call, _handler_for(call.use), context)
            if may_misname(outcome):
                outcome = await with_true_references(outcome, call.run_id)
        except (Exception, asyncio.CancelledError) as error:
            outcome = Failed.by(error)
        if execution.permit and not execution.permit.begun:
            # A thread may have been given the call without having begun it. It must not begin it now.
            execution.permit.withdraw()
        # Free these now, because the batch keeps the execution for a while.
        execution.task = execution.context = None
        if self.started.pop(execution, None):
            if not self._results:
                self.loop.call_soon(self.flush)
            self._results.setdefault(deliver, []).append((execution, outcome))

    def flush(self) -> None:
        """Delivers all the results of one iteration of the loop together, so that they can share a commit."""
        results, self._results = self._results, {}
        for deliver, ended in results.items():
            deliver(ended)
