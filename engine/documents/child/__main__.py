"""Answers requests on the socket whose number is its first argument, until the parent closes that.

A request is a JSON message. Its reply is two messages: JSON, and then a picture's bytes or nothing.
"""

import json
import os
import resource
import signal
import sys
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from .actions import perform
from .sources import Refused

_GRACE_SECONDS = 5


def main() -> None:
    parent, memory = Connection(int(sys.argv[1])), int(sys.argv[2])
    # A failure to start has reached the log by now. The parsers' remarks on each odd file should not.
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):  # A lower limit is in force, or the system has none of this kind.
        resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
    with suppress(EOFError, ConnectionError):
        while True:
            request = json.loads(parent.recv_bytes())
            # The parent kills a child that takes too long. The alarm does so if the parent has died.
            signal.alarm(int(request["seconds"]) + _GRACE_SECONDS)
            reply, picture = _answer(request)
            parent.send_bytes(json.dumps(reply).encode())
            parent.send_bytes(picture)
            signal.alarm(0)


def _answer(request: dict[str, Any]) -> tuple[dict[str, Any], bytes]:
    try:
        result = perform(request)
    except Refused as refusal:
        return {"refused": refusal.cause, "detail": refusal.detail}, b""
    except MemoryError:
        return {"refused": "memory", "detail": ""}, b""
    except Exception as error:
        return {"refused": "failed", "detail": repr(error)[-300:]}, b""
    return ({}, result) if isinstance(result, bytes) else (result, b"")


if __name__ == "__main__":
    main()
