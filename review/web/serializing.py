"""Tasks in the form that the API gives them."""

from collections.abc import Sequence
from datetime import datetime

from engine.actors import Actor
from engine.core.values import JsonObject
from engine.runs import upstreams
from review.models import Decision, Task
from review.tasks.access import manages
from review.tasks.earlier_answers import earlier_answers
from review.tasks.quorum import visible_answers


def tasks_json(tasks: Sequence[Task], user: Actor) -> list[JsonObject]:
    """As this user may see them. A task whose run has been removed has an empty `upstream`."""
    steps = {task: (run, task.step) for task in tasks if (run := task.kept_run)}
    ancestors = dict(zip(steps, upstreams(list(steps.values())), strict=True))
    earlier = earlier_answers(tasks)
    return [
        _task_json(task, ancestors.get(task, {}), user)
        | {"earlier_answers": [_decision_json(each) for each in earlier.get(task, ())]}
        for task in tasks
    ]


def _task_json(task: Task, upstream: JsonObject, user: Actor) -> JsonObject:
    claimant = task.claimed_by if task.claimant_id else None
    decision = task.decision
    answers = visible_answers(task, user) if task.answers or not decision else [decision]
    return {
        "id": task.pk,
        "run": str(task.run_id),
        "flow": task.flow.name,
        "node": task.step,
        "queue": task.queue_id,
        "status": task.status,
        "reason": task.reason_for(manages(user)),
        "drawn": task.drawn if manages(user) else None,
        "prompt": task.prompt,
        "input": task.input,
        "output": task.output,
        "confidence": task.confidence,
        "error": task.error,
        "repeats": task.repeats,
        "upstream": upstream,
        "priority": task.priority,
        "deadline": _moment(task.deadline),
        "created_at": _moment(task.created_at),
        "closed_at": _moment(task.closed_at),
        "claimed_by": claimant.get_username() if claimant else None,
        "claimed_until": _moment(task.claimed_until) if claimant else None,
        "assignee": task.assignee.get_username() if task.assignee else None,
        "guest": task.guest or None,
        "excludes_you": task.excludes(user),
        "routing_problem": task.routing_problem or None,
        "overdue": task.is_overdue,
        "quorum": task.quorum,
        "disputed": task.disputed,
        "settles_at": _moment(task.settles_at),
        "answers": [_decision_json(each) for each in answers],
        "decision": _decision_json(decision) if decision else None,
    }


def _decision_json(decision: Decision) -> JsonObject:
    return {
        "action": decision.action,
        "by": decision.author or None,
        "by_guest": bool(decision.guest),
        "by_deadline": decision.by_deadline,
        "input": decision.input,
        "output": decision.output,
        "comment": decision.comment,
        "at": _moment(decision.created_at),
        "state": decision.state,
        "undo_until": _moment(decision.undo_until),
        "bulk": decision.bulk,
        "simulated": decision.simulated,
        "reused_from": decision.reused_from_id,
        "revoked_at": _moment(decision.revoked_at),
        "seconds": decision.seconds,
    }


def _moment(moment: datetime | None) -> str | None:
    return moment.isoformat() if moment else None
