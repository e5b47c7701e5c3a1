"""Counts the runs that end, by flow and status, for `/metrics`."""

import logging
import threading
from collections import Counter
from collections.abc import Iterable

from django.db import Error as DatabaseError
from django.db import connection

from engine.flows import versions
from engine.metrics.tallies import today
from engine.models.tallies import EndedRunTally

SAVE_SECONDS = 5

_unsaved = Counter[tuple[str, str]]()
_lock = threading.Lock()
_log = logging.getLogger("toolsnode.runner")


def count_ended_runs(ended: Iterable[tuple[int, str]]) -> None:
    """Takes each run's version id and status, once its end is written.

    A worker's commit is in no wider transaction. Its counts wait in memory, to spare it a query. Any other
    end, such as a cancel, is counted in its transaction, because its process may run no periodic job.
    """
    labels = [(versions.label_of(each)[0], status) for each, status in ended if not versions.is_test(each)]
    if connection.in_atomic_block:
        _store(Counter(labels))
    else:
        with _lock:
            _unsaved.update(labels)


def save_ended_runs() -> None:
    """A periodic job, which a runner also does when it stops."""
    with _lock:
        counts = _unsaved.copy()
        _unsaved.clear()
    try:
        _store(counts)
    except DatabaseError as error:
        _log.warning("The counts of ended runs were not saved yet: %s", str(error).strip())
        with _lock:
            _unsaved.update(counts)


def _store(counts: Counter[tuple[str, str]]) -> None:
    EndedRunTally.objects.bulk_create(
        [EndedRunTally(day=today(), flow=flow, status=status, runs=n) for (flow, status), n in counts.items()]
    )
