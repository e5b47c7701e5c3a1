"""Runs one job of a kind at a time, over all workers. A job whose worker died is taken up again."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from django.db import Error as DatabaseError
from django.db import IntegrityError, transaction
from django.db.models import QuerySet

from engine.core.errors import ToolError, ToolsNodeError, printable
from engine.runtime import clock, leases
from review.learning.models import UNFINISHED, Job, JobStatus

logger = logging.getLogger(__name__)

_J = TypeVar("_J", bound=Job)
_MOST_TRIES = 3


class LeaseLost(Exception):
    """The job was stopped, or another worker has taken it over."""


def run_queued(kind: type[_J], work: Callable[[_J], None]) -> None:
    """Does jobs until none is left, or another worker is running one. `work` ends each with `finish`."""
    while job := _claim(kind):
        with suppress(LeaseLost), leases.renewing(partial(_renew, job)):
            try:
                if job.tries > _MOST_TRIES:
                    raise ToolsNodeError(f"Its worker stopped {_MOST_TRIES} times, so it was given up.")
                work(job)
            except LeaseLost:
                raise
            except ToolsNodeError as error:
                if isinstance(error, ToolError) and error.retryable and job.tries < _MOST_TRIES:
                    return  # A signal to the whole worker may end its child first.
                finish(job, error=printable(str(error)))
            except DatabaseError:
                raise  # The lease runs out, and the job is tried again.
            except Exception as error:
                logger.exception("%s failed.", job)
                finish(job, error=f"It failed with {type(error).__name__}. The worker's log has more.")


def save(job: Job, **changes: Any) -> None:
    """Raises `LeaseLost`, and so undoes the transaction around it, unless the job is still this worker's."""
    if not _still_leased(job).update(**changes):
        raise LeaseLost


def finish(job: Job, **changes: Any) -> None:
    status = JobStatus.FAILED if changes.get("error") else JobStatus.SUCCEEDED
    save(job, status=status, turn=None, leased_until=None, finished_at=clock.now_datetime(), **changes)


def _claim(kind: type[_J]) -> _J | None:
    jobs = kind._default_manager
    first = (
        jobs.filter(status__in=UNFINISHED).order_by("id").values_list("id", "tries", "leased_until").first()
    )
    if first is None:
        return None
    job_id, tries, until = first
    if until and until > clock.now_datetime():
        return None
    unchanged = jobs.filter(id=job_id, status__in=UNFINISHED, tries=tries, leased_until=until)
    try:
        with transaction.atomic():
            won = unchanged.update(
                status=JobStatus.RUNNING, turn=True, tries=tries + 1, leased_until=leases.expiry_datetime()
            )
    except IntegrityError:
        # A later job was committed first, and has the turn. Its worker may have died.
        dead = jobs.filter(turn=True, leased_until__lte=clock.now_datetime())
        dead.update(status=JobStatus.QUEUED, turn=None, leased_until=None)
        return None
    return jobs.filter(id=job_id, tries=tries + 1).first() if won else None


def _still_leased(job: Job) -> QuerySet[Job]:
    return type(job)._default_manager.filter(pk=job.pk, tries=job.tries, status=JobStatus.RUNNING)


def _renew(job: Job) -> None:
    _still_leased(job).update(leased_until=leases.expiry_datetime())
