"""Tasks in the form that the API gives them."""

from collections.abc import Sequence
from datetime import datetime

from engine.core.values import JsonObject
from engine.reading import upstreams
from review.models import Decision, Task


def tasks_json(tasks: Sequence[Task]) -> list[JsonObject]:
    ancestors = upstreams([(task.run, task.step) for task in tasks])
    return [_task_json(task, upstream) for task, upstream in zip(tasks, ancestors, strict=True)]


def _task_json(task: Task, upstream: JsonObject) -> JsonObject:
    holder = task.claimed_by if task.holder_id else None
    decision = task.decision
    return {
        "id": task.pk,
        "run": str(task.run_id),
        "flow": task.flow.name,
        "node": task.step,
        "queue": task.queue_id,
        "status": task.status,
        "reason": task.reason,
        "prompt": task.prompt,
        "input": task.input,
        "output": task.output,
        "confidence": task.confidence,
        "error": task.error,
        "upstream": upstream,
        "priority": task.priority,
        "deadline": _moment(task.deadline),
        "created_at": _moment(task.created_at),
        "closed_at": _moment(task.closed_at),
        "claimed_by": holder.get_username() if holder else None,
        "claimed_until": _moment(task.claimed_until) if holder else None,
        "decision": _decision_json(decision) if decision else None,
    }


def _decision_json(decision: Decision) -> JsonObject:
    return {
        "action": decision.action,
        "by": decision.user.get_username() if decision.user else None,
        "by_deadline": decision.by_deadline,
        "input": decision.input,
        "output": decision.output,
        "comment": decision.comment,
        "at": _moment(decision.created_at),
    }


def _moment(moment: datetime | None) -> str | None:
    return moment.isoformat() if moment else None
