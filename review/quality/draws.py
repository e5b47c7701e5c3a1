"""The audit sample: every drawn step once, in the order of drawing, whether it got a label or not."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Self

from django.db.models import Exists, Max, OuterRef, QuerySet

from engine.core.definition.agreement import Fields
from engine.core.values import JsonObject, digest
from review.models import Decision, Task, TaskStatus
from review.quality.labels import agrees, real_decisions

LONG_GAP = 20
"""This many unlabelled steps in a row count as skipped in bulk, regardless of their content."""

_BATCH = 200


@dataclass(frozen=True, kw_only=True)
class Draw:
    task_id: int
    maker: str
    input: str
    """A digest."""
    confidence: float | None
    """None if no threshold would have let the step pass."""
    agreed: bool | None
    """None without a label."""
    is_open: bool
    simulated: bool


@dataclass(frozen=True)
class Drawn:
    """A drawn step's first task, and the last decision that a person made on that input."""

    task: Task
    decision: Decision | None
    is_open: bool

    def proposing(self, output: JsonObject, maker: str, *, passable: bool) -> Self:
        """A copy whose proposal is this output of another model."""
        task = Task(id=self.task.pk, input=self.task.input, passable=passable, maker=maker)
        task.output, task.confidence = output, output["confidence"]
        return replace(self, task=task)

    def judge(self, fields: Fields) -> Draw:
        task, decision = self.task, self.decision
        can_pass = task.passable and task.confidence is not None and task.confidence >= 0
        return Draw(
            task_id=task.pk,
            maker=task.maker,
            input=digest(task.input),
            confidence=task.confidence if can_pass else None,
            agreed=agrees(decision.final, task.output, fields) if decision else None,
            is_open=self.is_open,
            simulated=bool(decision and decision.simulated),
        )


def drawn_tasks(flow_id: int, node: str, *, after: int) -> QuerySet[Task]:
    """Up to the newest decided one: the backlog behind that has not been looked at yet.

    Only a step's first task counts. Its proposal is the one that would have passed unseen.
    """
    decided = Task.objects.filter(flow=flow_id, node=node, drawn=True, status=TaskStatus.DECIDED.value)
    last = decided.aggregate(last=Max("id"))["last"] or 0
    earlier = Task.objects.filter(
        run=OuterRef("run"), step=OuterRef("step"), ticket__lt=OuterRef("ticket"), drawn=True
    )
    return Task.objects.filter(
        ~Exists(earlier), flow=flow_id, node=node, drawn=True, id__gt=after, id__lte=last
    )


def read_drawn(task_ids: Sequence[int]) -> Iterator[list[Drawn]]:
    """In order, and a few at a time, since inputs can be large."""
    ids = sorted(task_ids)
    for start in range(0, len(ids), _BATCH):
        firsts = list(Task.objects.filter(id__in=ids[start : start + _BATCH]).order_by("id"))
        related = Task.objects.filter(run__in={t.run_id for t in firsts}, step__in={t.step for t in firsts})
        states = list(related.values_list("id", "run", "step", "status", "settles_at"))
        waiting = {(run, step) for _, run, step, status, due in states if due or status == TaskStatus.OPEN}
        said = real_decisions().filter(task__in=related.values("id")).select_related("task")
        answers = {(each.task.run_id, each.task.step, digest(each.task.input)): each for each in said}
        yield [
            Drawn(t, answers.get((t.run_id, t.step, digest(t.input))), (t.run_id, t.step) in waiting)
            for t in firsts
        ]


def without_gaps(draws: Sequence[Draw]) -> list[Draw]:
    """Leaves out long stretches with no label, such as a backlog that was accepted in bulk."""
    kept: list[Draw] = []
    for unlabelled, group in groupby(draws, key=lambda draw: draw.agreed is None):
        stretch = list(group)
        if not (unlabelled and len(stretch) >= LONG_GAP):
            kept += stretch
    return kept
