"""Several web processes on one port, under a parent that replaces any that dies."""

import logging
import multiprocessing
import os
import signal
import socket
import threading
import time
from collections.abc import Callable
from importlib import import_module
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess

from django.core.management import CommandError
from django.db import connection
from django.urls import get_resolver

from toolsnode_site.server import serve

_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
_CHECK_SECONDS = 0.2
_REPLACE_SECONDS = 1.0
"""The least time between replacements, so that a process that keeps dying cannot take up the machine."""
_STOP_SECONDS = 20
_log = logging.getLogger("toolsnode.server")


class ServerPool:
    """The processes all accept from one socket, so a new connection never waits for a dead process."""

    def __init__(self, listener: socket.socket, size: int) -> None:
        self._listener, self._size = listener, size
        self._forks = multiprocessing.get_context("fork")
        self._ready_reader, self._ready_writer = self._forks.Pipe(duplex=False)
        self._children: list[BaseProcess] = []
        self._pid = os.getpid()
        self._stopping = False

    def run(self, ready: Callable[[], None]) -> None:
        """Calls `ready` once every process serves, and returns after SIGTERM or Ctrl-C has stopped them."""
        # Loaded before forking, so that the processes share the memory, and a replacement is quick.
        import_module("toolsnode_site.asgi")
        get_resolver().url_patterns  # noqa: B018
        connection.close()
        connection.close_pool()  # type: ignore[attr-defined]
        for number in _STOP_SIGNALS:
            signal.signal(number, self._ask_to_stop)
        try:
            self._start_missing()
            if self._await_ready():
                ready()
                self._replace_the_dead()
        finally:
            self._stop()

    def _ask_to_stop(self, number: int, frame: object) -> None:
        self._stopping = True

    def _start_missing(self) -> None:
        # A new process has this one's handlers until it sets its own, and would lose a signal meanwhile.
        signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
        try:
            while len(self._children) < self._size:
                child = self._forks.Process(target=self._serve)
                child.start()
                self._children.append(child)
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)

    def _await_ready(self) -> bool:
        serving = 0
        while serving < self._size and not self._stopping:
            if self._ready_reader.poll(_CHECK_SECONDS):
                self._ready_reader.recv_bytes()
                serving += 1
            elif not all(child.is_alive() for child in self._children) and not self._stopping:
                raise CommandError("A web process ended as it started. The lines above have the cause.")
        self._ready_reader.close()
        return not self._stopping

    def _replace_the_dead(self) -> None:
        replace_at = 0.0
        while not self._stopping:
            for child in [each for each in self._children if not each.is_alive()]:
                _log.warning("The web process %s ended (%s), and is replaced.", child.pid, child.exitcode)
                self._children.remove(child)
                child.close()
            if len(self._children) < self._size and time.monotonic() >= replace_at:
                replace_at = time.monotonic() + _REPLACE_SECONDS
                try:
                    self._start_missing()
                except OSError as error:
                    _log.error("A web process cannot be started; trying again: %s", error)
            wait([child.sentinel for child in self._children], _CHECK_SECONDS)

    def _stop(self) -> None:
        self._listener.close()
        for child in self._children:
            child.terminate()
        give_up_at = time.monotonic() + _STOP_SECONDS
        for child in self._children:
            child.join(max(give_up_at - time.monotonic(), 0))
            if child.is_alive():
                _log.warning("The web process %s did not stop, and is killed.", child.pid)
                child.kill()
                child.join()

    def _serve(self) -> None:
        """Runs in each new process."""
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        # Ctrl-C reaches every process of the terminal. The parent passes it on as SIGTERM.
        signal.signal(signal.SIGINT, lambda number, frame: None)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)
        threading.Thread(target=self._end_with_parent, name="parent-watch", daemon=True).start()
        is_awaited = not self._ready_reader.closed
        serve(self._listener, lambda: self._ready_writer.send_bytes(b"") if is_awaited else None)

    def _end_with_parent(self) -> None:
        """A process that outlived a killed parent would keep the port from the next `serve`."""
        while os.getppid() == self._pid:
            time.sleep(_CHECK_SECONDS)
        os.kill(os.getpid(), signal.SIGTERM)
