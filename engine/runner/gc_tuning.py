"""Chooses when the garbage collector runs in long-lived processes."""

import gc

_MOST_BYTES_UNCOLLECTED = 16 * 1024 * 1024


def tune_gc(*, young_objects: int = 50_000) -> None:
    """Call this once a server or a worker has finished starting up.

    A run consists of many small objects that live for milliseconds. With Python's default thresholds,
    scanning them and all imported modules takes a third of a busy worker's time.
    """
    gc.freeze()
    gc.set_threshold(young_objects, 2, 5)


class GarbageMeter:
    """Collects garbage by bytes too. Python counts only objects, and a large request is only a few."""

    def __init__(self) -> None:
        self._bytes = 0

    def add(self, size: int) -> None:
        """Call it before making something of this size that will end up in a reference cycle."""
        self._bytes += size
        if self._bytes > _MOST_BYTES_UNCOLLECTED:
            self._bytes = 0
            gc.collect()
