"""Makes the garbage collector run less often in long-lived processes."""

import gc


def tune_gc(*, young_objects: int = 50_000) -> None:
    """Call this once a server or a worker has finished starting up.

    A run consists of many small objects that live for milliseconds. With Python's default thresholds,
    scanning them and all imported modules takes a third of a busy worker's time.
    """
    gc.freeze()
    gc.set_threshold(young_objects, 2, 5)
