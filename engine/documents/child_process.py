"""Starts the program in `child/`, and exchanges messages with it."""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from multiprocessing import Pipe
from pathlib import Path

from engine.core.values import JsonObject
from engine.documents.errors import Abandoned
from engine.documents.limits import describe, limit

Reply = tuple[JsonObject, bytes]

_CHECK_SECONDS = 0.05
# The child parses files from anyone, so it is given none of the site's secrets.
_INHERITED = ("PATH", "HOME", "LANG", "LC_ALL", "TMPDIR", "LD_LIBRARY_PATH", "PYTHONPATH", "PYTHONHOME")
_ENVIRONMENT = {
    "ORT_DISABLE_TELEMETRY": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
    # glibc then returns large freed blocks to the system, which lowers the peak of OCR by 100 MB.
    "MALLOC_MMAP_THRESHOLD_": str(1024 * 1024),
    "MALLOC_TRIM_THRESHOLD_": str(4 * 1024 * 1024),
}


class ChildProcess:
    def __init__(self) -> None:
        self._socket, theirs = Pipe()
        memory = limit("TOOLSNODE_DOCUMENT_MEMORY_BYTES")
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-m", "child", str(theirs.fileno()), str(memory)],
                cwd=Path(__file__).parent,
                env={name: os.environ[name] for name in _INHERITED if name in os.environ} | _ENVIRONMENT,
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                process_group=0,  # Ctrl-C must not end it while its worker finishes the steps under way.
            )

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def ask(self, request: JsonObject, time_setting: str, is_abandoned: Callable[[], bool]) -> Reply:
        """The child's reply. A crash, or the end of the time for a page, is given as a refusal."""
        seconds = limit(time_setting)
        deadline = time.monotonic() + seconds
        try:
            self._socket.send_bytes(json.dumps(request | {"seconds": seconds}).encode())
            while not self._socket.poll(_CHECK_SECONDS):
                if is_abandoned():
                    raise Abandoned
                if time.monotonic() > deadline:
                    return {"refused": "time", "detail": describe(time_setting)}, b""
            return json.loads(self._socket.recv_bytes()), self._socket.recv_bytes()
        except (EOFError, OSError):
            self.kill()
            code = self._process.returncode
            return {
                "refused": "crash",
                "detail": signal.strsignal(-code) if code < 0 else f"exit {code}",
            }, b""

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
        self._socket.close()
