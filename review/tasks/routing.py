"""Checks each opening task's route against the queues and the people that exist."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any
from uuid import UUID

from django.contrib.auth import get_user_model
from django.db.models import Q

from engine.core.scheduling.routing import OPERATORS_QUEUE
from engine.hooks.review import PausedStep
from review.models import Decision, Queue
from review.tasks import access


@dataclass(frozen=True)
class Routed:
    """`paused` has the queue in which the task really opens, and the problem that sent it there, if any."""

    paused: PausedStep
    assignee_id: Any = None
    excluded_ids: Collection[Any] = ()


def route_tasks(paused: Sequence[PausedStep]) -> list[Routed]:
    """It makes no query for a node with none of the routing keys, and a few for all the items of a map."""
    router = _Router()
    return [router.route(each) if each.is_routed else Routed(each) for each in paused]


class _Router:
    def __init__(self) -> None:
        self._members = cache(_members)
        self._operators = cache(_operators)
        self._named = cache(_named)
        self._deciders = cache(_deciders)

    def route(self, paused: PausedStep) -> Routed:
        excluded = self._deciders(paused.run_id, paused.excluded_steps, paused.excluded)
        problem = paused.problem or self._problem(paused, excluded)
        if problem:
            paused = replace(paused, queue=OPERATORS_QUEUE, problem=problem, assignee="", guest="")
        return Routed(paused, self._named(paused.assignee).pk if paused.assignee else None, excluded)

    def _problem(self, paused: PausedStep, excluded: set[Any]) -> str:
        name = paused.queue
        is_from_data = paused.queue_is_computed and name == paused.first_queue
        members = self._members(name)
        if members is None and is_from_data:
            return f"review.queue: There is no queue named {name!r}."
        members = members or set()
        starter = paused.started_by if paused.policy.exclude_starter else None
        barred = (excluded | {starter}) - {None}
        if paused.guest and (paused.guest.lower() in map(str.lower, paused.excluded) or _has(barred, paused)):
            return f"review.guest: {paused.guest} is excluded from this task by their part in the run."
        if paused.assignee and (why := self._objection(paused.assignee, name, members, barred)):
            return f"review.assignee: {why}"
        if not (members - barred or paused.guest or paused.assignee):
            if members:
                return f"Every reviewer of the queue {name!r} is excluded by their part in the run."
            if is_from_data:
                return f"review.queue: Nobody works the queue {name!r}."
        if len(members - barred) < paused.quorum and not paused.guest:
            count = len((members | self._operators()) - barred)
            if count < paused.quorum:
                return f"The quorum is {paused.quorum}, and only {count} may decide it in the queue {name!r}."
        return ""

    def _objection(self, name: str, queue: str, members: set[Any], barred: set[Any]) -> str:
        person = self._named(name)
        if person is None or not person.is_active:
            return f"There is no active user named {name!r}."
        if person.pk in barred:
            return f"{name} is excluded from this task by their part in the run."
        return "" if person.pk in members or access.manages(person) else f"{name} does not work {queue!r}."


def _people() -> Any:
    return get_user_model()._default_manager


def _members(name: str) -> set[Any] | None:
    """The ids of those who decide in the queue, or None if there is no such queue."""
    queue = Queue.objects.filter(name=name).first()
    return {each.pk for each in queue.members.all() if access.is_decider(each)} if queue else None


def _operators() -> set[Any]:
    return {each.pk for each in _people().filter(is_active=True) if access.manages(each)}


def _named(name: str) -> Any:
    return _people().filter(username=name).first()


def _has(ids: set[Any], paused: PausedStep) -> bool:
    """Whether one of these users has the address of the task's guest."""
    same = Q(email__iexact=paused.guest) | Q(username__iexact=paused.guest)
    return bool(ids) and _people().filter(same, pk__in=ids).exists()


def _deciders(run_id: UUID, steps: tuple[str, ...], names: tuple[str, ...]) -> set[Any]:
    """The users with these names or addresses, and any who answered these steps under an earlier name."""
    if not (steps or names):
        return set()
    inside = Q(task__step__in=steps)
    for step in steps:
        inside |= Q(task__step__startswith=f"{step}[") | Q(task__step__startswith=f"{step}.")
    answered = Decision.objects.filter(inside, task__run=run_id, state__in=Decision.PUBLIC)
    known = Q(username__in=names) | Q(pk__in=answered.values("user"))
    for name in filter(lambda name: "@" in name, names):
        known |= Q(email__iexact=name) | Q(username__iexact=name)
    return set(_people().filter(known).values_list("pk", flat=True))
