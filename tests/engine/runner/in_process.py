"""A runner in the test's own process."""

import threading
from contextlib import closing

from django.db import connection

from engine.runner import execute_batch
from engine.runner.context import RunnerContext
from engine.tools.catalog import registry


class Runner:
    """A batch on a thread of the test's process. It goes on until the test ends."""

    def __init__(self, api, monkeypatch):
        self.api, self._monkeypatch = api, monkeypatch
        self.context = RunnerContext()
        self.context.linger_seconds = 3600
        self.over = threading.Event()
        """Set when the test ends. Tools that hang wait for it."""
        self._thread = threading.Thread(target=self._execute)

    def install(self, tool):
        self._monkeypatch.setitem(registry().tools, tool.name, tool)

    def start(self, name, nodes, input=None):
        run = self.api.start(self.api.publish({"name": name, "nodes": nodes}), input)
        self.begin()
        return run

    def begin(self):
        if not self._thread.ident:
            self._thread.start()

    def stop(self):
        self.context.stopping.set()
        if self._thread.ident:
            self._thread.join(60)
        assert not self._thread.is_alive()

    def close(self):
        self.over.set()
        self.stop()
        self.context.close()

    def _execute(self):
        with closing(connection):
            execute_batch(self.context)
