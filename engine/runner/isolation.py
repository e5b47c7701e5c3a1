"""Isolates tools that may be crashing workers, by calling them in child processes, one for each tool.

This applies to runs whose lease has expired several times. If a child dies, each half of its calls is
repeated in a new child, until the call that crashes it is alone. That call fails, and neither the worker nor
the other runs are affected.
"""

import os
import socket
import subprocess
import sys
import threading
import time
from collections import deque
from dataclasses import dataclass, fields
from itertools import count
from multiprocessing.connection import Connection

from engine.core.definition.usage import Usage
from engine.core.scheduling.outcomes import Call, Failed
from engine.core.values import load_optional
from engine.flows import versions
from engine.runner.tool_loop import Deliver, Execution
from engine.transitions.records import RunRecord

_IDLE_SECONDS = 3.0
_MOST_HALVES = 4
"""How many halves are retried in parallel.

Each costs a process, but in series one slow call would delay all the rest.
"""
_CHILD = "import django; django.setup(); from engine.runner.isolated_process import serve; serve()"
_numbers = count()


@dataclass(slots=True)
class _IsolatedCall:
    execution: Execution
    number: int
    request: tuple[object, ...]


class Isolation:
    def __init__(self, deliver: Deliver) -> None:
        self._deliver = deliver
        self._lock = threading.Lock()
        self._queues: dict[str, deque[_IsolatedCall]] = {}
        self._wanted: set[Execution] = set()
        self._halves: list[deque[_IsolatedCall]] = []
        self._retry_threads = 0

    def start(self, execution: Execution, record: RunRecord) -> None:
        call, pins = execution.call, load_optional(record.pins)
        use = [
            (each.flow, each.node, each.tool) for each in versions.plan_of(record.version_id, pins).uses
        ].index((call.use.flow, call.use.node, call.use.tool))
        values = {f.name: getattr(call, f.name) for f in fields(Call) if f.name not in ("use", "on_usage")}
        isolated = _IsolatedCall(execution, next(_numbers), (record.version_id, pins, use, values))
        with self._lock:
            self._wanted.add(execution)
            name = call.use.tool.name
            if name not in self._queues:
                self._queues[name] = deque()
                threading.Thread(target=self._serve_tool, args=(name,), name="isolation", daemon=True).start()
            self._queues[name].append(isolated)

    def cancel(self, execution: Execution) -> None:
        self._wanted.discard(execution)

    def _serve_tool(self, tool: str) -> None:
        queue = self._queues[tool]
        while True:
            with self._lock:
                if not queue:
                    del self._queues[tool]
                    return
            self._run_and_bisect(queue, _IDLE_SECONDS)

    def _retry_halves(self) -> None:
        while True:
            with self._lock:
                if not self._halves:
                    self._retry_threads -= 1
                    return
                half = self._halves.pop()
            while any(each.execution in self._wanted for each in half):
                self._run_and_bisect(half, 0)

    def _run_and_bisect(self, queue: deque[_IsolatedCall], idle: float) -> None:
        """Runs one child. If it dies, a lone unfinished call fails, and several are retried in halves."""
        unfinished: dict[int, _IsolatedCall] = {}
        status = self._run_child(queue, unfinished, idle)
        suspects = list(unfinished.values())
        if len(suspects) == 1:
            execution = suspects[0].execution
            how = f"signal {-status}" if status < 0 else f"exit status {status}"
            message = f"The tool '{execution.call.use.tool.name}' ended the process that called it ({how})."
            self._wanted.discard(execution)
            self._deliver([(execution, Failed("crashed", message))])
        elif suspects:
            with self._lock:
                for half in (suspects[::2], suspects[1::2]):
                    self._halves.append(deque(half))
                    if self._retry_threads < _MOST_HALVES:
                        self._retry_threads += 1
                        threading.Thread(target=self._retry_halves, name="isolation", daemon=True).start()

    def _run_child(
        self, queue: deque[_IsolatedCall], unfinished: dict[int, _IsolatedCall], idle: float
    ) -> int:
        """Sends calls to a new child until it dies or has been idle for `idle` seconds.

        Returns its exit status.
        """
        ours, theirs = socket.socketpair()
        with theirs:
            child = subprocess.Popen(
                [sys.executable, "-c", _CHILD],
                stdin=theirs.fileno(),
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                start_new_session=True,
            )
        with Connection(ours.detach()) as pipe:
            try:
                self._exchange_calls(pipe, queue, unfinished, idle)
            except (EOFError, OSError):
                child.kill()
        return child.wait()

    def _exchange_calls(
        self, pipe: Connection, queue: deque[_IsolatedCall], unfinished: dict[int, _IsolatedCall], idle: float
    ) -> None:
        busy_at = time.monotonic()
        while queue or unfinished or time.monotonic() < busy_at + idle:
            for number in [
                number for number, each in unfinished.items() if each.execution not in self._wanted
            ]:
                del unfinished[number]
                pipe.send((number, None))
            while queue:
                isolated = queue.popleft()
                if isolated.execution in self._wanted:
                    unfinished[isolated.number] = isolated
                    pipe.send((isolated.number, isolated.request))
            if unfinished:
                busy_at = time.monotonic()
            while pipe.poll(0.01):
                number, news = pipe.recv()
                if number not in unfinished:
                    continue
                if isinstance(news, Usage):
                    call = unfinished[number].execution.call
                    call.on_usage(call.use, news)
                else:
                    execution = unfinished.pop(number).execution
                    self._wanted.discard(execution)
                    self._deliver([(execution, news)])
