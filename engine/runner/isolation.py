"""Calls the tools of runs that keep losing their workers in child processes, one for each tool.

If a child dies, each half of its calls is repeated in a child of its own, until the one that kills
it is alone. That call fails, and the worker and the other runs never notice.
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

from engine.core.scheduling.outcomes import Call, Failed
from engine.core.values import load_optional
from engine.flows import versions
from engine.runner.tool_loop import Deliver, Execution
from engine.transitions.records import RunRecord

_IDLE_SECONDS = 3.0
_MOST_HALVES = 4
"""Tried at once. Each costs a process, but one at a time would all wait for any slow call."""
_CHILD = "import django; django.setup(); from engine.runner.isolated_process import serve; serve()"
_numbers = count()


@dataclass(slots=True)
class _IsolatedCall:
    execution: Execution
    number: int
    order: tuple[object, ...]


class Isolation:
    def __init__(self, deliver: Deliver) -> None:
        self._deliver = deliver
        self._lock = threading.Lock()
        self._queues: dict[str, deque[_IsolatedCall]] = {}
        self._wanted: set[Execution] = set()
        self._halves: list[deque[_IsolatedCall]] = []
        self._triers = 0

    def start(self, execution: Execution, record: RunRecord) -> None:
        call, pins = execution.call, load_optional(record.pins)
        use = [
            (each.flow, each.node, each.tool) for each in versions.plan_of(record.version_id, pins).uses
        ].index((call.use.flow, call.use.node, call.use.tool))
        values = {field.name: getattr(call, field.name) for field in fields(Call) if field.name != "use"}
        inmate = _IsolatedCall(execution, next(_numbers), (record.version_id, pins, use, values))
        with self._lock:
            self._wanted.add(execution)
            name = call.use.tool.name
            if name not in self._queues:
                self._queues[name] = deque()
                threading.Thread(target=self._keep_cell, args=(name,), name="quarantine", daemon=True).start()
            self._queues[name].append(inmate)

    def cancel(self, execution: Execution) -> None:
        self._wanted.discard(execution)

    def _keep_cell(self, tool: str) -> None:
        queue = self._queues[tool]
        while True:
            with self._lock:
                if not queue:
                    del self._queues[tool]
                    return
            self._try(queue, _IDLE_SECONDS)

    def _try_halves(self) -> None:
        while True:
            with self._lock:
                if not self._halves:
                    self._triers -= 1
                    return
                half = self._halves.pop()
            while any(each.execution in self._wanted for each in half):
                self._try(half, 0)

    def _try(self, queue: deque[_IsolatedCall], idle: float) -> None:
        inside: dict[int, _IsolatedCall] = {}
        status = self._run_child(queue, inside, idle)
        suspects = list(inside.values())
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
                    if self._triers < _MOST_HALVES:
                        self._triers += 1
                        threading.Thread(target=self._try_halves, name="quarantine", daemon=True).start()

    def _run_child(self, queue: deque[_IsolatedCall], inside: dict[int, _IsolatedCall], idle: float) -> int:
        """Feeds a child until it has been idle for so many seconds, or dies. Returns its exit status."""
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
                self._feed(pipe, queue, inside, idle)
            except (EOFError, OSError):
                child.kill()
        return child.wait()

    def _feed(
        self, pipe: Connection, queue: deque[_IsolatedCall], inside: dict[int, _IsolatedCall], idle: float
    ) -> None:
        busy_at = time.monotonic()
        while queue or inside or time.monotonic() < busy_at + idle:
            for number in [number for number, each in inside.items() if each.execution not in self._wanted]:
                del inside[number]
                pipe.send((number, None))
            while queue:
                inmate = queue.popleft()
                if inmate.execution in self._wanted:
                    inside[inmate.number] = inmate
                    pipe.send((inmate.number, inmate.order))
            if inside:
                busy_at = time.monotonic()
            while pipe.poll(0.01):
                number, outcome = pipe.recv()
                if number in inside:
                    execution = inside.pop(number).execution
                    self._wanted.discard(execution)
                    self._deliver([(execution, outcome)])
