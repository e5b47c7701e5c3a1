"""Undoing a decision during its queue's undo hold."""

from django.utils.translation import gettext as _

from engine.actors import Actor
from engine.core.errors import Conflict
from engine.runtime import clock
from engine.transitions import locked_run
from review.models import Decision, DecisionState, Task
from review.tasks import access, audit_log, claims
from review.tasks.apply_decision import reconsider


def undo(task_id: int, user: Actor) -> Decision:
    """Withdraws the user's own answer, and gives them the task again if it is free. Returns that answer.

    `Conflict` if the hold is over, or a rerun or a cancel has closed the task.
    """
    task = access.decidable_task(user, task_id, brief=True)
    _undoable(task, user)  # A task whose run is gone has nothing to lock.
    with locked_run(str(task.run_id)) as locked:
        task = Task.objects.get(id=task_id)
        decision = _undoable(task, user)
        decision.state = DecisionState.UNDONE
        decision.save(update_fields=["state"])
        # Not what the answer was: the others in a quorum have yet to give theirs.
        audit_log.record_on_task("task.undone", user, task)
        reconsider(locked, task)
        claims.claim(task_id, user)
    return decision


def _undoable(task: Task, user: Actor) -> Decision:
    mine = task.decisions.filter(
        user=user.pk, state=DecisionState.PENDING, undo_until__gt=clock.now_datetime()
    )
    if decision := mine.last():
        return decision
    raise Conflict(_("You have no decision here that can still be undone."))
