"""The private attribute of Twisted's `HTTPChannel` that the server reads.

pyproject.toml limits Twisted's version for its sake, and test_library_internals.py fails if it changes.
"""

from typing import Any


def request_path(channel: Any) -> bytes:
    """The path of the request that is arriving. Twisted tells the request only after its whole body."""
    path: bytes = channel._path
    return path
