import gc


def tune_collector(*, young_objects: int = 50_000) -> None:
    """For a process that has started up and will now serve for long.

    A run is many small objects that live for milliseconds. With Python's thresholds, looking through them
    and through everything imported takes a third of a busy worker's time.
    """
    gc.freeze()
    gc.set_threshold(young_objects, 2, 5)
