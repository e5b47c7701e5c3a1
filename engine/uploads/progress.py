"""How far a file's runs have come."""

from collections import Counter

from django.db.models import Count, QuerySet

from engine.core.states import RunStatus
from engine.models import Run, Upload
from engine.runs.queries import rejected_runs

SPAN = 1000
"""How many consecutive runs one query counts."""
_ACTIVE, _WAITING, _OTHER = 12, 4, 2
"""How many spans one tick counts again: of those with active runs, with waiting runs, and of any kind."""


def runs_of(upload: Upload, start: int = 0, stop: int | None = None) -> QuerySet[Run]:
    """The runs of the file's good rows from `start` to `stop`, in order."""
    stop = upload.good_rows if stop is None else min(stop, upload.good_rows)
    return Run.objects.filter(id__gte=upload.run_id(start), id__lt=upload.run_id(stop)).order_by("id")


def retryable_runs(upload: Upload) -> QuerySet[Run]:
    """Those that failed, other than by a rejection."""
    return runs_of(upload).filter(status=RunStatus.FAILED).exclude(rejected_runs())


def is_idle(upload: Upload) -> bool:
    """Whether every row has a run that has ended or needs a person."""
    # In this order, so that a run cannot slip from one to the other unseen.
    return (upload.started_rows == upload.good_rows or upload.is_cancelled) and not any(
        runs_of(upload).filter(status=status).exists() for status in (RunStatus.QUEUED, RunStatus.RUNNING)
    )


class Progress:
    """Counts a file's runs by status. The first tick counts them all, and each later one a few spans.

    Workers take runs in order, so most of a large file does not change at any time. A change there, such as
    a rerun, shows within a few ticks.
    """

    def __init__(self) -> None:
        self._spans: dict[int, Counter[str]] = {}
        """Each span's counts, by the index of its first run. The span counted longest ago comes first."""
        self._started = 0

    def tick(self, upload: Upload) -> Counter[str]:
        for start in self._worth_counting(upload):
            groups = runs_of(upload, start, start + SPAN).order_by().values_list("status")
            self._spans.pop(start, None)
            self._spans[start] = Counter(dict(groups.annotate(Count("id"))))
        self._started = upload.started_rows
        return sum(self._spans.values(), Counter())

    def _worth_counting(self, upload: Upload) -> set[int]:
        grown = upload.started_rows > self._started
        new = range(self._started // SPAN * SPAN, upload.started_rows, SPAN) if grown else ()
        spans = self._spans.items()
        # From the first span that had any, in case the database walks the ids and not the statuses.
        ahead = runs_of(upload, min((at for at, runs in spans if runs["queued"]), default=upload.good_rows))
        next_up = ahead.filter(status=RunStatus.QUEUED).values_list("id", flat=True).first()
        front = next_up.int - upload.run_id(0).int if next_up else upload.good_rows
        active = [at for at, runs in spans if runs["running"] or (runs["queued"] and at <= front)]
        waiting = [at for at, runs in spans if runs["waiting"]]
        return {*new, *active[:_ACTIVE], *waiting[:_WAITING], *list(self._spans)[:_OTHER]}
