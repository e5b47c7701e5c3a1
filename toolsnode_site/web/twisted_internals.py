"""The two private attributes of Twisted's `HTTPChannel` that the server reads.

pyproject.toml limits Twisted's version for their sake, and test_library_internals.py fails if they change.
"""

from typing import Any


def request_path(channel: Any) -> bytes:
    """The path of the request that is arriving. Twisted tells the request only after its whole body."""
    path: bytes = channel._path
    return path


def is_write_buffer_full(channel: Any) -> bool:
    """Whether the client has yet to read so much of the response that writing should pause."""
    return bool(channel._waitingForTransport)
