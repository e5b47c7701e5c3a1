"""Child processes, which are only ever signalled by their own ids."""

import contextlib
import functools
import os
import random
import shutil
import signal
import socket
import subprocess
from tempfile import TemporaryFile

import pytest

from tests.support.signals import signal_tree
from tests.support.waiting import until


def free_port():
    """A port that nothing listens on, and that no other test process is given while this one lives.

    A port that the system picked could be picked again before its server starts, or during a restart. So
    these lie below the range that it picks from, and each is reserved by holding the UDP port of its number.
    """
    for port in random.SystemRandom().sample(range(20_000, 32_000), 1000):
        with contextlib.suppress(OSError), socket.socket(type=socket.SOCK_DGRAM) as reservation:
            reservation.bind(("127.0.0.1", port))
            socket.create_server(("127.0.0.1", port)).close()
            reservation.detach()
            return port
    raise RuntimeError("No port is free.")


def require(what, *names, path=None):
    """The path of the first of these programs that is installed. Without one, skips; in CI, fails."""
    for name in names:
        if found := shutil.which(name, path=path):
            return found
    return unavailable(f"{what} is not installed: no `{names[0]}` found")


def unavailable(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def run(command, stdin, *, popen, **options):
    """Like `subprocess.run` with text in and out, for a `popen` that takes only open files as streams."""
    reader, writer = os.pipe()
    with TemporaryFile("w+") as stdout, TemporaryFile("w+") as stderr:
        with open(reader, "rb") as pipe:
            process = popen(command, stdin=pipe, stdout=stdout, stderr=stderr, **options)
        try:
            with contextlib.suppress(BrokenPipeError), open(writer, "w") as pipe:
                pipe.write(stdin)
            process.wait(120)
        finally:
            process.send_signal(signal.SIGKILL)
            process.wait()
        stdout.seek(0)
        stderr.seek(0)
        return subprocess.CompletedProcess(command, process.returncode, stdout.read(), stderr.read())


class Process:
    """A program with its children. Both of its output streams go to the file `log`."""

    def __init__(self, command, log, *, popen=subprocess.Popen, **options):
        self.command, self.log = [str(part) for part in command], log
        self._launch = functools.partial(popen, self.command, **options)
        self.start()

    def start(self):
        """Starts it, or starts it again once it has ended."""
        with self.log.open("ab") as log, open(os.devnull, "rb") as nothing:
            self._popen = self._launch(stdin=nothing, stdout=log, stderr=log)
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
        if self.alive:
            signal_tree(self.pid, number)
