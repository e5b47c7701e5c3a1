import gc


def tune_collector() -> None:
    """For a process that has started up and will now serve for long.

    A run is many small objects that live for milliseconds. With Python's thresholds, looking through them
    and through everything imported takes a third of a busy worker's time.
    """
    gc.freeze()
    gc.set_threshold(50_000, 2, 5)
