"""Retrains example sets in the background, on request or on their schedule."""

from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Max

from engine.actors import SYSTEM, Actor, user_of
from engine.classifier import (
    Candidate,
    build_document_set,
    build_training_set,
    check_features,
    find_set,
    require_manager,
)
from engine.core.errors import Fault, InvalidInput
from engine.models import ExampleSet
from engine.runtime import clock
from review.learning import jobs
from review.learning.models import UNFINISHED, JobStatus, Retraining
from review.learning.training_labels import decided_documents, decided_texts

LONGEST_PERIOD = 24 * 366

_FINISHED_KEPT = 20


@transaction.atomic
def request_retraining(name: str, *, user: Actor) -> Retraining:
    """Returns at once. If a retraining is already queued, that one is returned."""
    require_manager(user)
    return _queue(ExampleSet.objects.select_for_update().get(id=find_set(name).pk), user)


def configure(name: str, *, features: str | None, retrain_hours: int | None, user: Actor) -> None:
    """Sets the features of the example set's next models, and how often it is retrained automatically.

    Without `features`, they stay as they are.
    """
    require_manager(user)
    found = find_set(name)
    if features and found.holds_documents:
        raise InvalidInput(Fault(("features",), "Only a set of texts has a choice of features."))
    if features:
        check_features(features)
    if retrain_hours is not None and not 1 <= retrain_hours <= LONGEST_PERIOD:
        raise InvalidInput(Fault(("retrain_hours",), f"It must be from 1 to {LONGEST_PERIOD:,} hours."))
    chosen = {"features": features} if features else {}
    ExampleSet.objects.filter(id=found.pk).update(retrain_hours=retrain_hours, **chosen)


def queue_scheduled() -> None:
    """Queues the retrainings that are due. All workers may run it at once."""
    for example_set in ExampleSet.objects.exclude(retrain_hours=None):
        if _is_due(example_set):
            with transaction.atomic():
                locked = ExampleSet.objects.select_for_update().filter(id=example_set.pk).first()
                if locked and _is_due(locked):
                    _queue(locked, SYSTEM)


def retrain_queued() -> None:
    jobs.run_queued(Retraining, _retrain)


def _is_due(example_set: ExampleSet) -> bool:
    if not example_set.retrain_hours or example_set.retrainings.filter(status__in=UNFINISHED).exists():
        return False
    asked = example_set.retrainings.aggregate(last=Max("created_at"))["last"]
    last = asked or example_set.versions.aggregate(last=Max("trained_at"))["last"]
    return bool(last and last + timedelta(hours=example_set.retrain_hours) <= clock.now_datetime())


def _queue(locked: ExampleSet, user: Actor) -> Retraining:
    if waiting := locked.retrainings.filter(status=JobStatus.QUEUED).first():
        return waiting
    finished = locked.retrainings.exclude(status__in=UNFINISHED).order_by("-id")
    Retraining.objects.filter(id__in=list(finished.values_list("id", flat=True)[_FINISHED_KEPT:])).delete()
    return locked.retrainings.create(created_by=user_of(user))


def _candidate(example_set: ExampleSet) -> Candidate:
    if example_set.holds_documents:
        decided = decided_documents(example_set.name, settings.TOOLSNODE_MAX_TRAINING_DOCUMENTS)
        return build_document_set(example_set, decided)
    return build_training_set(example_set, decided_texts(example_set.name, settings.TOOLSNODE_MAX_FILE_ROWS))


def _retrain(job: Retraining) -> None:
    wanted = _candidate(job.example_set)
    if same := wanted.learned_by():
        return jobs.finish(job, model=same.number)
    fitted = wanted.fit()
    with transaction.atomic():
        return jobs.finish(job, model=wanted.store(fitted).number, trained=True)
