"""How every log record is written: with credentials masked, and so that no text can pass for a record."""

import json
import logging
import re
import sys
import time
from functools import lru_cache
from typing import Any

from engine.core.secrets import redact

STEPS = "toolsnode.steps"
"""The logger of attempts. The `args` of its records are a dictionary of their fields."""

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_json = json.JSONEncoder(separators=(",", ":"), default=repr).encode


class StderrHandler(logging.Handler):
    """Writes each record in one piece, so that processes that share the stream do not mix their lines."""

    def emit(self, record: logging.LogRecord) -> None:
        try:
            sys.stderr.write(f"{self.format(record)}\n")
        except Exception:
            self.handleError(record)


class TextFormatter(logging.Formatter):
    """One line a record. Only the lines of a traceback follow, each behind a bar."""

    def format(self, record: logging.LogRecord) -> str:
        line = f"{_time(record)} {record.levelname} {record.name} {_one_line(redact(record.getMessage()))}"
        if record.exc_info:
            traceback = redact(self.formatException(record.exc_info))
            line += "".join(f"\n  | {_one_line(each)}" for each in traceback.split("\n"))
        return line


class JsonFormatter(logging.Formatter):
    """One JSON object a line."""

    def format(self, record: logging.LogRecord) -> str:
        fields: dict[str, Any] = {"time": _time(record), "level": record.levelname, "logger": record.name}
        if record.name == STEPS and isinstance(record.args, dict):
            fields["message"] = "step"
            fields.update(record.args)
        else:
            fields["message"] = record.getMessage()
        if record.exc_info:
            fields["traceback"] = self.formatException(record.exc_info)
        return _json({key: redact(value) for key, value in fields.items()})


def _one_line(text: str) -> str:
    return text if text.isprintable() else _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def _time(record: logging.LogRecord) -> str:
    return f"{_second(int(record.created))}.{int(record.msecs):03}Z"


@lru_cache(1)
def _second(moment: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(moment))
