"""What the review app writes to the audit log."""

from typing import Any

from engine import audit_log
from engine.actors import SYSTEM, Actor
from engine.models import AuditEntry, Flow
from engine.transitions import entry_on_run
from review.models import Decision, DecisionState, Task
from review.tasks.guest import Guest


def decision_entry(run: Any, task: Task, decision: Decision) -> AuditEntry:
    """The unsaved entry for the answer that takes effect. A quorum's other answers are named with it."""
    others = task.decisions.filter(state=DecisionState.PENDING) if task.quorum > 1 else ()
    return entry_on_run(
        "task.decided",
        decision.user or (Guest(decision.guest) if decision.guest else SYSTEM),
        run,
        f"task {task.pk}",
        action=decision.action,
        step=task.step,
        queue=task.queue_id,
        comment=decision.comment,
        reused_from=decision.reused_from_id,
        guest=decision.guest,
        simulated=decision.simulated or None,
        also_answered=[f"{each.user}: {each.action}" for each in others] or None,
    )


def record_on_task(event: str, by: Actor, task: Task, **details: Any) -> None:
    facts = {"flow": task.flow.name, "run": task.run_id, "step": task.step, "queue": task.queue_id}
    audit_log.record(event, by, f"task {task.pk}", **facts, **details)


def record_deadlines(actions: dict[Task, Any]) -> None:
    if not actions:
        return
    flows = dict(Flow.objects.filter(id__in={task.flow_id for task in actions}).values_list("id", "name"))
    AuditEntry.objects.bulk_create(
        audit_log.entry(
            "task.decided",
            SYSTEM,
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
