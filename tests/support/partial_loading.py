"""Makes small runs with small values load as large ones do."""

from contextlib import contextmanager
from unittest.mock import patch

_SMALLEST = {
    "engine.core.scheduling.progress.MOST_STEPS_UNSUMMARIZED": 0,
    "engine.core.scheduling.progress.BLOCK": 2,
    "engine.core.scheduling.workload.BLOCK": 2,
    "engine.core.scheduling.room.LARGE_INPUT": 0,
    "engine.core.scheduling.storing.LONGEST_KEPT": 0,
    "engine.sql.partial_reads.FIRST_ROWS": 2,
    "engine.sql.partial_reads.LONGEST_IN_A_ROW": 0,
}


@contextmanager
def loading_little():
    """Every container keeps a summary, and every step and value is read only when it is used."""
    patches = [patch(name, value) for name, value in _SMALLEST.items()]
    for each in patches:
        each.start()
    try:
        yield
    finally:
        for each in patches:
            each.stop()
