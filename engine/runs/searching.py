"""Finding runs by subject, id or idempotency key, without telling a user what they may not see."""

from contextlib import suppress
from uuid import UUID

from django.contrib.auth import get_user_model
from django.db.models import Q

from engine import access
from engine.actors import Actor
from engine.models import Flow, Run, StartKey
from engine.runs.visibility import visibilities
from engine.subjects.digests import erased_key
from engine.subjects.links import last_possible_run
from engine.subjects.reading import run_ids_about
from engine.transitions.idempotency_keys import scoped_key

_PAGE = 100


def about(user: Actor, subject: str) -> Q:
    """The runs that have or had this subject. It may come from any step, so the user must see them all."""
    ids = run_ids_about(subject)
    if access.sees_whole_runs(user):
        return Q(id__in=ids)
    readable = access.readable_runs(user).filter(id__in=ids).defer("output", "shared_data").order_by("id")
    shown: list[UUID] = []
    page = list(readable[:_PAGE])
    while page:
        shown += [run.id for run, seen in zip(page, visibilities(user, page), strict=True) if seen.everything]
        page = list(readable.filter(id__gt=page[-1].id)[:_PAGE])
    return Q(id__in=shown)


def matching(user: Actor, text: str) -> Q:
    """The runs with this subject, id or key, among which some may not be the user's to read."""
    # A union, because an OR with a subquery makes PostgreSQL go through all runs.
    parts = [Run.objects.filter(about(user, text))]
    with suppress(ValueError):
        parts.append(Run.objects.filter(id=UUID(text)))
    if user.has_perm(access.READ_RUNS) and text.isprintable():
        flows = list(Flow.objects.values_list("id", flat=True))
        users = get_user_model().objects.values_list("pk", flat=True)
        stored = [text, erased_key(text), *(scoped_key(text, each) for each in users)]
        keys = StartKey.objects.filter(flow__in=flows, key__in=stored)
        firsts = keys.values_list("first_run", flat=True)
        parts += [Run.objects.filter(id__range=(first, last_possible_run(first))) for first in firsts]
    first, *others = (part.values("id") for part in parts)
    return Q(id__in=first.union(*others))
