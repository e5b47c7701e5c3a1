"""Child processes, which are only ever signalled by their own ids."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess

import psutil
import pytest

from tests.support.waiting import until


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def require(what, *names, path=None):
    """The path of the first of these programs that is installed. Without one, skips; in CI, fails."""
    for name in names:
        if found := shutil.which(name, path=path):
            return found
    give_up = pytest.fail if os.environ.get("CI") else pytest.skip
    return give_up(f"{what} is not installed: no `{names[0]}` found")


class Process:
    """A program with its children. Both of its output streams go to the file `log`."""

    def __init__(self, command, log, **options):
        self.command, self.log, self._options = [str(part) for part in command], log, options
        self.start()

    def start(self):
        """Starts it, or starts it again once it has ended."""
        with self.log.open("ab") as log:
            self._popen = subprocess.Popen(
                self.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **self._options
            )
        self.pid = self._popen.pid

    @property
    def alive(self):
        return self._popen.poll() is None

    @property
    def output(self):
        return self.log.read_text(errors="replace")

    def wait_until(self, ready):
        until(lambda: not self.alive or ready(), f"{self.log.stem} to start", timeout=90)
        assert self.alive, f"{' '.join(self.command)} ended:\n{self.output}"

    def stop(self, number=signal.SIGTERM):
        """Signals the parent alone, as a supervisor would, and returns its exit status."""
        self._popen.send_signal(number)
        return self.wait()

    def wait(self):
        return self._popen.wait(120)

    def kill(self):
        self._signal_all(signal.SIGKILL)
        self._popen.wait()

    def freeze(self):
        self._signal_all(signal.SIGSTOP)

    def thaw(self):
        self._signal_all(signal.SIGCONT)

    def _signal_all(self, number):
        if not self.alive:
            return
        parent = psutil.Process(self.pid)
        # Stopped first, so that it cannot replace a child meanwhile.
        parent.suspend()
        for process in [*parent.children(recursive=True), parent]:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.send_signal(number)
