"""Holds a cluster's ToolsNode processes to caps on memory and open files, as a container would."""

import resource
import signal
import threading
from collections import defaultdict
from contextlib import contextmanager, suppress

import psutil

_SAMPLE_SECONDS = 0.1


class Caps:
    """While it is entered, a process that outgrows the cap on memory is killed and listed in `killed`."""

    def __init__(self, site, megabytes, open_files):
        self._site, self._megabytes, self._open_files = site, megabytes, open_files
        self._peaks, self._done = defaultdict(float), threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self.killed = []

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *error):
        self._done.set()
        self._thread.join()

    def peak_megabytes(self, process):
        """The most memory that `site.server` or a worker, or any one child of it, has had in this case."""
        self._sample()
        return self._peaks[process.pid]

    def _watch(self):
        while not self._done.wait(_SAMPLE_SECONDS):
            self._sample()

    def _sample(self):
        for process in list(self._site.processes):
            for member in family(process):
                with suppress(psutil.Error, OSError):
                    member.rlimit(resource.RLIMIT_NOFILE, (self._open_files, self._open_files))
                    peak = _peak_megabytes(member)
                    self._peaks[process.pid] = max(self._peaks[process.pid], peak)
                    if peak > self._megabytes:
                        member.kill()
                        self.killed.append(f"{process.log.stem} reached {peak:,.0f} MB and was killed")


def family(process):
    """One of a cluster's processes and its children, as psutil's processes."""
    with suppress(psutil.Error):
        if process.alive:
            parent = psutil.Process(process.pid)
            return [parent, *parent.children(recursive=True)]
    return []


def _peak_megabytes(member):
    # The kernel's high-water mark also covers the time between two samples.
    with open(f"/proc/{member.pid}/status") as status:
        return next((int(line.split()[1]) * 1024 / 1e6 for line in status if line.startswith("VmHWM")), 0)


class OutOfTime(BaseException):
    """It is not an `Exception`, so that a case that counts its errors does not catch it."""


@contextmanager
def time_cap(seconds):
    def expire(*_):
        raise OutOfTime(f"not done within {seconds} s")

    signal.signal(signal.SIGALRM, expire)
    signal.alarm(seconds)
    try:
        yield
    finally:
        signal.alarm(0)
