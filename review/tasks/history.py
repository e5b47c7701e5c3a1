"""Decisions, as a page of history and as an export. Neither needs the runs behind them."""

from collections.abc import Iterator
from dataclasses import dataclass

from django.db.models import QuerySet

from engine.actors import Actor
from engine.core.errors import Fault, InvalidInput
from engine.core.values import JsonObject
from engine.runs import first_that_fit
from review.models import Decision, DecisionState
from review.tasks import access
from review.tasks.filters import of_flow
from review.tasks.listing import each_queue
from review.tasks.sizes import decision_sizes

PAGE_SIZE = 30
COLUMNS = (
    *("id", "task", "run", "flow", "node", "queue", "reason", "prompt", "input", "proposal", "confidence"),
    *("action", "final", "edited_input", "comment", "by", "at", "seconds", "applied", "bulk", "by_deadline"),
    *("simulated", "reused_from", "revoked", "drawn", "state"),
)

_BATCH = 100


@dataclass(frozen=True, kw_only=True)
class HistoryPage:
    items: list[Decision]
    next: int | None


def read_history(user: Actor, *, mine: bool, flow: str = "", cursor: str = "") -> HistoryPage:
    """Newest first."""
    queues = access.readable_queues(user)
    decisions = _listed(user, mine, flow).order_by("-id")
    if cursor:
        if not (cursor.isascii() and cursor.isdecimal() and len(cursor) < 19):
            raise InvalidInput(Fault(("cursor",), "It is not a cursor that this list gave."))
        decisions = decisions.filter(id__lt=int(cursor))
    seeks = [_within(decisions, queues)] if mine else [decisions.filter(each) for each in each_queue(queues)]
    found = (pk for seek in seeks for pk in seek.values_list("id", flat=True)[: PAGE_SIZE + 1])
    ids = sorted(found, reverse=True)
    shown = first_that_fit(ids[:PAGE_SIZE], decision_sizes)
    items = Decision.objects.filter(id__in=shown).select_related("task", "flow", "user")
    return HistoryPage(items=list(items.order_by("-id")), next=shown[-1] if len(ids) > len(shown) else None)


def export_rows(user: Actor, *, flow: str = "", mine: bool = False) -> Iterator[JsonObject]:
    """The decisions on all pages of the same history, oldest first, and read a few at a time."""
    decisions = _within(_listed(user, mine, flow), access.readable_queues(user))
    return _rows(decisions.order_by("id"), access.manages(user))


def _listed(user: Actor, mine: bool, flow: str) -> QuerySet[Decision]:
    """One's own history also has the answers that are pending, or never took effect."""
    decisions = Decision.objects.filter(of_flow(flow))
    if mine:
        return decisions.filter(user=user.pk).exclude(state=DecisionState.UNDONE)
    return decisions.filter(state__in=Decision.PUBLIC)


def _within(decisions: QuerySet[Decision], queues: access.Queues) -> QuerySet[Decision]:
    return decisions if queues is None else decisions.filter(queue__in=queues)


def _rows(decisions: QuerySet[Decision], operator: bool) -> Iterator[JsonObject]:
    last = 0
    while ids := list(decisions.filter(id__gt=last).values_list("id", flat=True)[:_BATCH]):
        fitting = first_that_fit(ids, decision_sizes)
        batch, last = decisions.filter(id__in=fitting).select_related("task", "flow", "user"), fitting[-1]
        yield from (_row(decision, operator) for decision in batch)


def _row(decision: Decision, operator: bool) -> JsonObject:
    task = decision.task
    return {
        "id": decision.pk,
        "task": task.pk,
        "run": str(task.run_id),
        "flow": decision.flow.name,
        "node": task.step,
        "queue": decision.queue_id,
        "reason": task.reason_for(operator),
        "prompt": task.prompt,
        "input": task.input,
        "proposal": task.output,
        "confidence": task.confidence,
        "action": decision.action,
        "final": decision.final,
        "edited_input": decision.input,
        "comment": decision.comment,
        "by": decision.author or None,
        "at": decision.created_at.isoformat(),
        "seconds": decision.seconds,
        "applied": decision.state == DecisionState.APPLIED,
        "bulk": decision.bulk,
        "by_deadline": decision.by_deadline,
        "simulated": decision.simulated,
        "reused_from": decision.reused_from_id,
        "revoked": decision.revoked_at is not None,
        "drawn": task.drawn if operator else None,
        "state": decision.state,
    }
