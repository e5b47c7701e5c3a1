"""Log handlers and formatters. They mask credentials, and escape text so that it cannot forge a record."""

import asyncio
import json
import logging
import re
import sys
import time
from contextlib import suppress
from functools import lru_cache
from typing import Any

from engine.core.secrets import redact_message

STEPS = "toolsnode.steps"
"""The logger of attempts. The `args` of its records are a dictionary of their fields."""

_ATOMIC_WRITE_BYTES = 4096
"""The most bytes that can be written to a pipe atomically (PIPE_BUF on Linux)."""
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_json = json.JSONEncoder(separators=(",", ":"), default=repr).encode


class StderrHandler(logging.Handler):
    """Writes each record in one piece, so that processes that share the stream do not mix their lines.

    The INFO lines of steps that end in one iteration of an event loop share a write, because each write
    releases the GIL, which costs more than a quick step. `logging.handlers.MemoryHandler` would not help: it
    still writes its records one by one.
    """

    def __init__(self) -> None:
        super().__init__()
        self._buffer = ""
        self._flushing_on: asyncio.AbstractEventLoop | None = None

    def emit(self, record: logging.LogRecord) -> None:
        try:
            line = f"{self.format(record)}\n"
            loop = _running_loop() if record.name == STEPS and record.levelno == logging.INFO else None
            self._write(line, loop)
        except Exception:
            self.handleError(record)

    def write_step(self, message: str) -> None:
        """Writes the text line of an INFO record of `STEPS`, without the cost of making that record."""
        line = f"{_time(time.time())} INFO {STEPS} {_one_line(redact_message(message))}\n"
        assert self.lock
        with self.lock:
            self._write(line, _running_loop())

    def _write(self, line: str, loop: asyncio.AbstractEventLoop | None) -> None:
        is_alone = loop is None or not line.isascii()
        if is_alone or len(self._buffer) + len(line) > _ATOMIC_WRITE_BYTES:
            self.flush()
        self._buffer += line
        if is_alone:
            self.flush()
        elif loop and self._flushing_on is not loop:
            self._flushing_on = loop
            loop.call_soon(self.flush)

    def flush(self) -> None:
        self.acquire()
        try:
            lines, self._buffer, self._flushing_on = self._buffer, "", None
            if lines:
                # If the stream is closed or missing, there is nowhere to report that.
                with suppress(OSError, ValueError, AttributeError):
                    sys.stderr.write(lines)
        finally:
            self.release()


def sole_text_handler(logger: logging.Logger) -> StderrHandler | None:
    """The handler of the default setup, unless another handler, filter or format would see the records."""
    below_root = logger
    while below_root.parent:
        if below_root.handlers or below_root.filters or not below_root.propagate:
            return None
        below_root = below_root.parent
    if len(below_root.handlers) != 1 or type(handler := below_root.handlers[0]) is not StderrHandler:
        return None
    is_default = type(handler.formatter) is TextFormatter and not (handler.filters or handler.level)
    return handler if is_default else None


class TextFormatter(logging.Formatter):
    """Writes one line for each record. The lines of a traceback follow it, each prefixed with `|`."""

    def format(self, record: logging.LogRecord) -> str:
        message = _one_line(redact_message(record.getMessage()))
        line = f"{_time(record.created)} {record.levelname} {record.name} {message}"
        if record.exc_info:
            traceback = redact_message(self.formatException(record.exc_info))
            line += "".join(f"\n  | {_one_line(each)}" for each in traceback.split("\n"))
        return line


class JsonFormatter(logging.Formatter):
    """Writes each record as a JSON object on one line."""

    def format(self, record: logging.LogRecord) -> str:
        fields: dict[str, Any] = {
            "time": _time(record.created),
            "level": record.levelname,
            "logger": record.name,
        }
        if record.name == STEPS and isinstance(record.args, dict):
            fields["message"] = "step"
            fields.update(record.args)
        else:
            fields["message"] = record.getMessage()
        if record.exc_info:
            fields["traceback"] = self.formatException(record.exc_info)
        return _json({key: redact_message(value) for key, value in fields.items()})


def _running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


def _one_line(text: str) -> str:
    return text if text.isprintable() else _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def _time(moment: float) -> str:
    return _millisecond(int(moment * 1000))


@lru_cache(1)
def _millisecond(count: int) -> str:
    return f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(count // 1000))}.{count % 1000:03}Z"
