"""A few child processes, which callers take in turns, for one page at a time."""

import atexit
import math
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from engine.core.values import JsonObject
from engine.documents.child_process import ChildProcess, Reply
from engine.documents.errors import Abandoned
from engine.documents.limits import limit

IDLE_SECONDS = 30
_CHECK_SECONDS = 0.1
_HARMLESS = (None, "type", "no bytes", "encrypted", "pages", "pixels")
"""The refusals after which a child is used again. Any other may have left its memory in a bad state."""


@dataclass
class Caller:
    share: str = ""
    """Whose turn it uses: a flow's, or a user's."""
    wait_until: float = math.inf
    """When it stops waiting for a turn, on the clock of `time.monotonic`."""
    cancelled: threading.Event = field(default_factory=threading.Event)
    """Setting it ends the wait, or kills the child that works for this caller."""
    before_wait: Callable[[], None] = lambda: None


class Pool:
    def __init__(self, time_setting: str) -> None:
        self._time_setting = time_setting
        self._lock = threading.Lock()
        self._busy = 0
        self._waiting: dict[str, deque[threading.Event]] = {}
        self._idle: dict[ChildProcess, threading.Timer] = {}
        atexit.register(self.end_idle)

    def ask(self, request: JsonObject, caller: Caller) -> Reply:
        caller.before_wait()
        self._await_turn(caller)
        child, reusable = None, False
        try:
            child = self._take_child()
            reply = child.ask(request, self._time_setting, caller.cancelled.is_set)
            reusable = reply[0].get("refused") in _HARMLESS
            return reply
        finally:
            if child and reusable:
                self._keep(child)
            elif child:
                child.kill()
            with self._lock:
                self._busy -= 1
                self._give_turns()

    def end_idle(self) -> None:
        for child in list(self._idle):
            self._end_if_idle(child)

    def _await_turn(self, caller: Caller) -> None:
        if caller.cancelled.is_set():
            raise Abandoned
        turn = threading.Event()
        with self._lock:
            self._waiting.setdefault(caller.share, deque()).append(turn)
            self._give_turns()
        while not turn.wait(_CHECK_SECONDS):
            with self._lock:
                if not turn.is_set() and (caller.cancelled.is_set() or time.monotonic() > caller.wait_until):
                    self._waiting[caller.share].remove(turn)
                    if not self._waiting[caller.share]:
                        del self._waiting[caller.share]
                    raise Abandoned

    def _give_turns(self) -> None:
        """Serves the shares in rotation, so that one with many callers gets no more turns than another."""
        while self._waiting and self._busy < max(1, limit("TOOLSNODE_DOCUMENT_PROCESSES")):
            share = next(iter(self._waiting))
            turns = self._waiting.pop(share)
            self._busy += 1
            turns.popleft().set()
            if turns:
                self._waiting[share] = turns

    def _take_child(self) -> ChildProcess:
        """The one that was used last, so that the others can end."""
        with self._lock:
            while self._idle:
                child, timer = self._idle.popitem()
                timer.cancel()
                if child.is_alive:
                    return child
                child.kill()
        return ChildProcess()

    def _keep(self, child: ChildProcess) -> None:
        timer = threading.Timer(IDLE_SECONDS, self._end_if_idle, [child])
        timer.daemon = True
        with self._lock:
            self._idle[child] = timer
            timer.start()

    def _end_if_idle(self, child: ChildProcess) -> None:
        with self._lock:
            timer = self._idle.pop(child, None)
        if timer:
            timer.cancel()
            child.kill()


READING = Pool("TOOLSNODE_DOCUMENT_PAGE_SECONDS")
"""For steps, and for all OCR."""
VIEWING = Pool("TOOLSNODE_DOCUMENT_VIEW_SECONDS")
"""For what a person waits to see, which must not queue behind OCR."""
