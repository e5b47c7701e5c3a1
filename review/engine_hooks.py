"""What the review app registers with the engine. `engine.hooks` documents each method."""

from collections.abc import Collection, Iterable, Iterator, Sequence, Set
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from django.db.models import Exists, F, Min, OuterRef, QuerySet, Value
from django.db.models.functions import Coalesce, Left, StrIndex
from django.urls import reverse

from engine.actors import SYSTEM, Actor
from engine.core.scheduling.reruns import Discarded
from engine.core.states import Reason
from engine.core.values import JsonObject, digest
from engine.hooks.commits import Changes
from engine.hooks.questions import closed_steps, paused_steps
from engine.hooks.review import ClosedStep, PausedStep, TaskStep
from engine.models import Attachment, Run
from engine.runs import shown_in_runs
from engine.runtime import clock
from engine.runtime.live import announce
from review.guests.inviting import invite
from review.learning.reusing import reuse_decisions
from review.learning.training_labels import training_labels
from review.models import IS_OPEN, Decision, DecisionState, RunText, Task, TaskStatus
from review.notices.digests import note_opened
from review.quality.fingerprints import Fingerprints
from review.tasks import access, attachments, audit_log, search
from review.tasks.call import call_of
from review.tasks.queues import ensure_queues, topics
from review.tasks.routing import Routed, route_tasks
from review.tasks.summary import summarize

_DEADLINE_BITS = 42  # Milliseconds until the year 2109. The priority takes the bits above.
_NO_DEADLINE = (1 << _DEADLINE_BITS) - 1
_RESET_ON_REOPENING = [
    *("queue", "status", "reason", "confidence", "priority", "deadline", "rank"),
    *("closed_at", "claimed_by", "claimed_until", "assignee", "summary", *Task.BIG_FIELDS),
    *("quorum", "excluded", "guest", "routing_problem"),
]


class TaskParticipant:
    """Opens and closes tasks in the transaction that pauses or resumes their steps."""

    def is_needed(self, changes: Changes) -> bool:
        return bool(changes.questions)

    def write(self, changes: Changes, written: Set[str]) -> None:
        if closed := closed_steps(changes, written):
            self.close_tasks(closed)
        for paused in paused_steps(changes, written):
            self.open_tasks(paused)

    def open_tasks(self, paused: Sequence[PausedStep]) -> None:
        if not paused:
            return
        routed = route_tasks(attachments.with_true_references(paused))
        paused = [each.paused for each in routed]
        now = clock.now_datetime()
        queues = {each.queue for each in paused}
        # A task that a deadline moves must also vanish from the queue that it leaves.
        left = {each.first_queue for each in paused}
        ensure_queues(queues)
        fingerprints = Fingerprints()
        tasks = Task.objects.bulk_create(
            [_task(each, now, fingerprints) for each in routed],
            update_conflicts=True,
            unique_fields=["run", "step", "ticket"],
            update_fields=_RESET_ON_REOPENING,
        )
        opened = list(zip(paused, tasks, strict=True))
        search.save_run_texts(_run_texts(opened))
        # An earlier decision tells what is in a document, so it is reused only by a run that holds that.
        not_holding = attachments.hold_in_tasks(tasks)
        reuse_decisions([(each, task) for each, task in opened if task not in not_holding])
        invite(tasks, SYSTEM)
        note_opened([task for task in tasks if task.is_open])
        announce(*topics(queues | left))

    def close_tasks(self, closed: Sequence[ClosedStep]) -> None:
        actions = {(each.run_id, each.step, each.ticket): each.deadline_action for each in closed}
        # The status is tested here, not in SQL, where it would tempt a planner to scan all open tasks.
        near = Task.objects.filter(
            run__in={each.run_id for each in closed}, step__in={each.step for each in closed}
        ).only("queue", "flow", "status", "run", "step", "ticket", "answers", "settles_at")
        found = {
            task: actions[question]
            for task in near
            if (task.is_open or task.settles_at)
            and (question := (task.run_id, task.step, task.ticket)) in actions
        }
        if not found:
            return
        now = clock.now_datetime()
        defaults = {task: action for task, action in found.items() if action}
        dropped = [task for task in found if task not in defaults]
        for tasks, status in ((dropped, TaskStatus.CLOSED), (list(defaults), TaskStatus.DECIDED)):
            Task.objects.filter(id__in=[task.pk for task in tasks]).update(
                status=status, closed_at=now, settles_at=None, answers=0, disputed=False
            )
        answered = [task for task in found if task.answers]
        Decision.objects.filter(task__in=answered, state=DecisionState.PENDING).update(
            state=DecisionState.VOID
        )
        Decision.objects.bulk_create(
            Decision(
                task=task,
                queue_id=task.queue_id,
                flow_id=task.flow_id,
                action=action,
                by_deadline=True,
                created_at=now,
            )
            for task, action in defaults.items()
        )
        audit_log.record_deadlines(defaults)
        announce(*topics(task.queue_id for task in found))

    def on_corrupt_run(self, run_id: str) -> None:
        questions = Task.objects.filter(run=UUID(run_id)).values_list("step", "ticket")
        self.close_tasks(
            [
                ClosedStep(run_id=UUID(run_id), step=step, ticket=ticket, deadline_action=None)
                for step, ticket in questions
            ]
        )


class TaskAnswers:
    def overrule(self, run_id: UUID, step: str) -> None:
        Task.objects.filter(run=run_id, step=step).update(overruled=True)

    def unsettled_answers(self, run_id: UUID) -> list[Discarded]:
        pending = Decision.objects.filter(task__run=run_id, state=DecisionState.PENDING).order_by("id")
        found = pending.values_list("task__step", "user__username", "guest")
        return [Discarded(step, name or guest, None) for step, name, guest in found]

    def is_for_operators(self, run_id: UUID, step: str, ticket: int) -> bool:
        return Task.objects.filter(run=run_id, step=step, ticket=ticket).exclude(routing_problem="").exists()

    def answerers(self, run_ids: Sequence[UUID]) -> dict[tuple[UUID, str, int], list[str]]:
        given = Decision.objects.filter(task__run__in=run_ids, state__in=Decision.PUBLIC)
        named = given.exclude(user=None, guest="").annotate(name=Coalesce("user__username", "guest"))
        rows = named.order_by("id").values_list("task__run", "task__step", "task__ticket", "name")
        found: dict[tuple[UUID, str, int], list[str]] = {}
        for run_id, step, ticket, name in rows:
            found.setdefault((run_id, step, ticket), []).append(name)
        return found


class DecisionLabels:
    def for_node(self, flow: str, node: str) -> Iterator[tuple[JsonObject, JsonObject]]:
        return ((label.input, label.answer) for label in training_labels(flow, node))


class QueueAccess:
    def runs_behind_tasks(self, user: Actor, runs: QuerySet[Run]) -> QuerySet[Run]:
        return runs.filter(Exists(access.tasks_in(access.readable_queues(user)).filter(run=OuterRef("id"))))

    def task_rows(self) -> QuerySet[Any]:
        return Task.objects.order_by().values_list("run", "step", "queue", "reason")

    def readable_queues(self, user: Actor) -> access.Queues:
        return access.readable_queues(user)

    def task_steps(self, run_ids: Sequence[UUID]) -> list[TaskStep]:
        alike = Task.objects.filter(run__in=run_ids).values("run", "node", "queue", "reason")
        return _task_steps(alike.annotate(first=Min("step")).values_list("run", "first", "queue", "reason"))

    def item_task_steps(self, run_id: UUID, items: Collection[str], *, inside: bool) -> list[TaskStep]:
        item = Left("step", StrIndex("step", Value("]"))) if inside else F("step")
        tasks = Task.objects.alias(item=item).filter(run=run_id, item__in=items)
        return _task_steps(tasks.values_list("run", "step", "queue", "reason"))

    def task_urls(self, user: Actor, run_id: UUID, steps: Collection[str]) -> dict[str, str]:
        tasks = access.tasks_in(access.readable_queues(user)).filter(IS_OPEN, run=run_id, step__in=steps)
        return {step: reverse("review:task", args=[pk]) for step, pk in tasks.values_list("step", "id")}

    def may_decide(self, user: Actor) -> bool:
        return access.is_decider(user)

    def shown_attachments(self, user: Actor, among: Sequence[Attachment]) -> list[Attachment]:
        shown = attachments.shown_in_tasks(user, among)
        others = list(set(among) - set(shown))
        return shown + shown_in_runs(user, others) if others else shown


def _task_steps(rows: Iterable[tuple[UUID, str, str, str]]) -> list[TaskStep]:
    return [
        TaskStep(run_id=run_id, step=step, queue=queue, is_approval=reason == Reason.APPROVAL)
        for run_id, step, queue, reason in rows
    ]


def rank(priority: int, deadline: float | None) -> int:
    """A number that sorts higher priorities first, then earlier deadlines, then those without."""
    due = _NO_DEADLINE if deadline is None else min(int(deadline * 1000), _NO_DEADLINE)
    return (-priority << _DEADLINE_BITS) + due


def _run_texts(opened: Sequence[tuple[PausedStep, Task]]) -> list[RunText]:
    one_of_each = {(task.run_id, task.node, task.queue_id): (paused, task) for paused, task in opened}
    return [
        search.run_text(task, paused.plan, paused.run_input, paused.upstream, paused.policy.lead)
        for paused, task in one_of_each.values()
    ]


def _task(routed: Routed, now: datetime, fingerprints: Fingerprints) -> Task:
    paused = routed.paused
    task = Task(
        run_id=paused.run_id,
        flow_id=paused.flow_id,
        step=paused.step,
        ticket=paused.ticket,
        queue_id=paused.queue,
        reason=Reason.CHECK if paused.neutral else paused.reason,
        cause=paused.reason if paused.neutral else "",
        node=paused.path,
        drawn=paused.drawn,
        question=digest(paused.input) if paused.policy.audit or paused.policy.reuse else "",
        passable=paused.passable,
        maker=fingerprints.of(paused.node, paused.output) if paused.node and paused.policy.audit else "",
        confidence=paused.confidence,
        priority=paused.priority,
        deadline=None if paused.deadline is None else datetime.fromtimestamp(paused.deadline, UTC),
        rank=rank(paused.priority, paused.deadline),
        quorum=paused.quorum,
        assignee_id=routed.assignee_id,
        guest=paused.guest,
        excluded="".join(map(Task.exclusion_mark, sorted(routed.excluded_ids))),
        routing_problem=paused.problem,
        barred_id=paused.started_by if paused.policy.exclude_starter else None,
        created_at=now,
        summary=summarize(paused),
        prompt=paused.prompt,
        input=paused.input,
        output=paused.output,
        error=paused.error,
    )
    call = None
    if paused.node and paused.reason in (Reason.APPROVAL, Reason.UNKNOWN_OUTCOME):
        call = call_of(paused.node, paused.input, fell_back=paused.fell_back)
    task.search_text = search.task_text(task, paused.upstream, call)
    return task
