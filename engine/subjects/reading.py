"""The subjects of runs, and the runs of a subject."""

from collections.abc import Iterable
from uuid import UUID

from django.db.models import QuerySet

from engine.flows import versions
from engine.models import Run
from engine.models.subjects import RunSubject


def subjects_of(runs: Iterable[Run]) -> dict[UUID, str]:
    """Each run's current subject, if its version has the key. For other runs it makes no query."""
    ids = [run.id for run in runs if run.id and versions.plan_of(run.version_id, run.pins).subject]
    current = RunSubject.objects.filter(run__in=ids, is_current=True)
    return dict(current.values_list("run", "subject")) if ids else {}


def run_ids_about(subject: str) -> "QuerySet[RunSubject, UUID]":
    """The runs that have or had this subject, pruned ones included."""
    rows = RunSubject.objects.filter(subject=subject) if _is_storable(subject) else RunSubject.objects.none()
    return rows.values_list("run_id", flat=True)


def other_spellings(subject: str) -> list[str]:
    """The stored subjects that are this one trimmed, or in lower or upper case. It looks only at an index."""
    bare = subject.strip()
    return [
        each
        for each in sorted({bare, bare.lower(), bare.upper()} - {subject})
        if run_ids_about(each).exists()
    ]


def _is_storable(text: str) -> bool:
    """A command's argument that is not UTF-8 arrives with lone surrogates."""
    return not any("\ud800" <= each <= "\udfff" for each in text)
