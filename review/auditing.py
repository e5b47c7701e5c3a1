"""What the review app writes to the audit log."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from engine import journal
from engine.models import AuditEntry, Flow
from review.models import Decision, DecisionState, Queue, Task


def record_decision(run: Any, task: Task, decision: Decision) -> None:
    """For the saved answer that took effect. A quorum's other answers are named with it."""
    others = task.decisions.filter(state=DecisionState.PENDING) if task.quorum > 1 else ()
    journal.record_on_run(
        "task.decided",
        decision.user,
        run,
        f"task {task.pk}",
        action=decision.action,
        step=task.step,
        queue=task.queue_id,
        comment=decision.comment,
        reused_from=decision.reused_from_id,
        simulated=decision.simulated or None,
        also_answered=[f"{each.user}: {each.action}" for each in others] or None,
    )


def record_on_task(event: str, by: Any, task: Task, **details: Any) -> None:
    facts = {"flow": task.flow.name, "run": task.run_id, "step": task.step, "queue": task.queue_id}
    journal.record(event, by, f"task {task.pk}", **facts, **details)


def record_deadlines(actions: dict[Task, Any]) -> None:
    if not actions:
        return
    flows = dict(Flow.objects.filter(id__in={task.flow_id for task in actions}).values_list("id", "name"))
    AuditEntry.objects.bulk_create(
        journal.entry(
            "task.decided",
            None,
            f"task {task.pk}",
            flow=flows[task.flow_id],
            run=task.run_id,
            action=action,
            step=task.step,
            queue=task.queue_id,
            by_deadline=True,
        )
        for task, action in actions.items()
    )


class AuditsMembers(admin.ModelAdmin):  # type: ignore[type-arg]
    """Joining or leaving a queue changes what a reviewer may read and decide."""

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        with _watching(set(form.instance.members.all()) ^ set(form.cleaned_data["members"]), request.user):
            super().save_related(request, form, formsets, change)

    def delete_model(self, request: HttpRequest, obj: Queue) -> None:
        with _watching(obj.members.all(), request.user):
            super().delete_model(request, obj)


@contextmanager
def _watching(users: Iterable[Any], by: Any) -> Iterator[None]:
    before = {user: _queues(user) for user in users}
    yield
    for user, queues in before.items():
        journal.record("user.changed", by, user.get_username(), queues={"from": queues, "to": _queues(user)})


def _queues(user: Any) -> list[str]:
    return list(user.queues.values_list("name", flat=True))
