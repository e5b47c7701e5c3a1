"""The decisions in which a person really said what a step's output should be."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Exists, OuterRef, QuerySet

from engine.core.definition.agreement import Fields, differing
from engine.core.states import Action, Reason
from engine.core.values import JsonObject
from review.models import IS_DECIDED, Decision, DecisionState, Task
from review.tasks.filters import of_flow

_BATCH = 200


@dataclass(frozen=True, kw_only=True)
class Label:
    task_id: int
    input: JsonObject
    proposal: JsonObject | None
    confidence: float | None
    answer: JsonObject
    """The person's final output."""
    drawn: bool
    simulated: bool
    asked_at: datetime
    decided_at: datetime
    seconds: float | None
    """How long the person had the task before them, where that is known."""
    maker: str
    """See `review.quality.fingerprints`. Empty on a node that had no audits."""


def agrees(answer: Label | JsonObject, output: JsonObject | None, fields: Fields) -> bool:
    """Whether the output says what the person said. With no field to compare, it does not."""
    given = answer.answer if isinstance(answer, Label) else answer
    return output is not None and bool(fields.among(given, output)) and not differing(given, output, fields)


def labels(flow: str, node: str, *, drawn: bool | None, newest_first: bool = False) -> Iterator[Label]:
    """A node's labels, read a few at a time. A map's items count under their node.

    `drawn` chooses the audited ones, which must never be trained on, the others, or both (None).
    """
    tasks = Task.objects.filter(IS_DECIDED, of_flow(flow), node=node).order_by(
        "-id" if newest_first else "id"
    )
    ids = (tasks if drawn is None else tasks.filter(drawn=drawn)).values_list("id", flat=True)
    beyond: dict[str, int] = {}
    while batch := list(ids.filter(**beyond)[:_BATCH]):
        beyond = {"id__lt" if newest_first else "id__gt": batch[-1]}
        found = {
            each.task_id: each for each in real_decisions().filter(task__in=batch).select_related("task")
        }
        yield from (_label(found[task_id]) for task_id in batch if task_id in found)


def judgements() -> QuerySet[Decision]:
    """The decisions in which a person judged one output, and that took effect."""
    return Decision.objects.filter(
        state=DecisionState.APPLIED,
        action__in=(Action.ACCEPT, Action.EDIT),
        by_deadline=False,
        bulk=False,
        reused_from=None,
    )


def real_decisions() -> QuerySet[Decision]:
    """The judgements of a result that were neither revoked nor replaced by a rerun."""
    same_step = Task.objects.filter(run=OuterRef("task__run"), step=OuterRef("task__step"))
    return (
        judgements()
        .filter(
            ~Exists(same_step.filter(ticket__gt=OuterRef("task__ticket"))),
            revoked_at=None,
            task__overruled=False,
        )
        .exclude(task__reason=Reason.APPROVAL)
    )


def _label(decision: Decision) -> Label:
    task = decision.task
    return Label(
        task_id=task.pk,
        input=task.input or {},
        proposal=task.output,
        confidence=task.confidence,
        answer=decision.final,
        drawn=task.drawn,
        simulated=decision.simulated,
        asked_at=task.created_at,
        decided_at=decision.created_at,
        seconds=decision.seconds,
        maker=task.maker,
    )
