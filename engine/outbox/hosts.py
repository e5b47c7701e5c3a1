"""Caps the messages that a process sends to one host at once. Many destinations can share a host."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings

_lock = threading.Lock()
_sending: Counter[str | None] = Counter()


class HostIsBusy(Exception):
    """Nothing was sent, and it counts as no attempt."""


@contextmanager
def sending_to(host: str | None) -> Iterator[None]:
    """Holds a place for the block, or raises `HostIsBusy`, so that no thread is kept waiting."""
    with _lock:
        if _sending[host] >= settings.TOOLSNODE_HOST_CALLS:
            raise HostIsBusy
        _sending[host] += 1
    try:
        yield
    finally:
        with _lock:
            _sending[host] -= 1
