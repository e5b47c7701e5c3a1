"""Calls the tools of runs that keep losing their workers in child processes, one for each tool.

If a child dies, the calls that it had are repeated in ever smaller company, until the one that kills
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

from engine import flows
from engine.core.outcomes import Call, Failed
from engine.core.values import load_optional
from engine.runner.lanes import Deliver, Execution
from engine.transitions.records import RunRecord

_IDLE_SECONDS = 3.0
_CHILD = "import django; django.setup(); from engine.runner.cell import serve; serve()"
_numbers = count()


@dataclass(slots=True)
class _Inmate:
    execution: Execution
    number: int
    order: tuple[object, ...]
    company: int = sys.maxsize
    """The most calls that may be under way in the child together with this one, itself included."""


class Quarantine:
    def __init__(self, deliver: Deliver) -> None:
        self._deliver = deliver
        self._lock = threading.Lock()
        self._queues: dict[str, deque[_Inmate]] = {}
        self._wanted: set[Execution] = set()

    def start(self, execution: Execution, record: RunRecord) -> None:
        call, pins = execution.call, load_optional(record.pins)
        use = [
            (each.flow, each.node, each.tool) for each in flows.plan_of(record.version_id, pins).uses
        ].index((call.use.flow, call.use.node, call.use.tool))
        values = {field.name: getattr(call, field.name) for field in fields(Call) if field.name != "use"}
        inmate = _Inmate(execution, next(_numbers), (record.version_id, pins, use, values))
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
            inside: dict[int, _Inmate] = {}
            status = self._run_child(queue, inside)
            if len(inside) == 1:
                (inmate,) = inside.values()
                how = f"signal {-status}" if status < 0 else f"exit status {status}"
                failure = Failed("crashed", f"The tool '{tool}' ended the process that called it ({how}).")
                self._wanted.discard(inmate.execution)
                self._deliver([(inmate.execution, failure)])
            else:
                for inmate in reversed(inside.values()):
                    inmate.company = len(inside) // 2
                    queue.appendleft(inmate)

    def _run_child(self, queue: deque[_Inmate], inside: dict[int, _Inmate]) -> int:
        """Feeds a child until it has been idle for a while, or dies. Returns its exit status."""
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
                self._feed(pipe, queue, inside)
            except (EOFError, OSError):
                child.kill()
        return child.wait()

    def _feed(self, pipe: Connection, queue: deque[_Inmate], inside: dict[int, _Inmate]) -> None:
        busy_at = time.monotonic()
        while time.monotonic() < busy_at + _IDLE_SECONDS:
            for number in [number for number, each in inside.items() if each.execution not in self._wanted]:
                del inside[number]
                pipe.send((number, None))
            room = min((each.company for each in inside.values()), default=sys.maxsize)
            while queue and len(inside) < (room := min(room, queue[0].company)):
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
