"""Runs a program with a minimal environment in a given folder, and kills whatever it leaves running."""

import asyncio
import os
import signal
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import cast

_INHERITED = ("PATH", "LANG", "LC_ALL", "TZ")


@dataclass(frozen=True, slots=True)
class Finished:
    code: int
    stdout: bytes
    stderr: bytes
    overflowed: bool


class _Collector(asyncio.SubprocessProtocol):
    def __init__(self, max_bytes: int) -> None:
        self.output = {1: bytearray(), 2: bytearray()}
        self.room = max_bytes
        self.exited = asyncio.Event()
        self.drained = asyncio.Event()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.SubprocessTransport, transport)

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if self.room >= 0:
            self.output[fd] += data
            self.room -= len(data)
        if self.room < 0:
            self.kill()

    def process_exited(self) -> None:
        self.kill()  # What it left in the background would keep the pipes open.
        self.exited.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set()

    def kill(self) -> None:
        if not self.exited.is_set():  # After the exit, the process group's id may be reused.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.transport.get_pid(), signal.SIGKILL)


async def run(argv: Sequence[str], stdin: bytes, *, home: str, max_bytes: int, key: str) -> Finished:
    """Raises `OSError` only if the program did not start. Cancelling kills its process group."""
    environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    environment |= {"HOME": home, "TMPDIR": home, "IDEMPOTENCY_KEY": key}
    transport, collector = await asyncio.get_running_loop().subprocess_exec(
        lambda: _Collector(max_bytes), *argv, cwd=home, env=environment, start_new_session=True
    )
    try:
        pipe = cast(asyncio.WriteTransport, transport.get_pipe_transport(0))
        if not pipe.is_closing():
            pipe.write(stdin)
            pipe.close()
        await collector.drained.wait()
    finally:
        collector.kill()
        try:
            await collector.exited.wait()
        finally:
            transport.close()
    stdout, stderr = map(bytes, collector.output.values())
    return Finished(transport.get_returncode() or 0, stdout, stderr, collector.room < 0)
