"""The one place where a person's answer takes effect: at once, after an undo hold, or on a quorum.

Its changes are stored with the run's row locked, as are reruns, cancels and deadlines, so one of them wins.
"""

import logging
from collections.abc import Sequence

from engine.core.definition.plan import NodePlan
from engine.core.errors import Conflict, Forbidden, InvalidInput
from engine.core.scheduling.answers import Answer
from engine.core.scheduling.corrections import completed_output
from engine.core.scheduling.inputs import checked_input
from engine.core.scheduling.safeguards import Requester
from engine.core.states import Action
from engine.core.values import load
from engine.runtime import clock
from engine.runtime.live import announce
from engine.transitions import BeingCancelled, LockedRun, locked_run
from review.models import Decision, DecisionState, Task, TaskStatus
from review.tasks import audit_log, quorum
from review.tasks.attachments import pass_to_run
from review.tasks.queues import topics

logger = logging.getLogger(__name__)

_AT_A_TIME = 1000


def settle(locked: LockedRun, task: Task, decision: Decision, others: Sequence[Decision] = ()) -> None:
    """Gives the step this answer, and saves it as the one that took effect. The caller closes the task."""
    give_answer(locked, task, decision, others)
    decision.save()
    audit_log.decision_entry(locked.record, task, decision).save()


def give_answer(locked: LockedRun, task: Task, decision: Decision, others: Sequence[Decision] = ()) -> None:
    """The part of `settle` that changes the step and the decision in memory. It writes nothing."""
    by = decision.author or ("a simulation" if decision.simulated else "")
    if decision.reused_from_id and locked.tree.plan.has_exclusions:
        earlier = Decision.objects.filter(task=decision.reused_from_id, state__in=Decision.PUBLIC)
        others = list(earlier.select_related("user"))
    answer = Answer(
        Action(decision.action),
        decision.output,
        decision.input,
        by,
        decision.comment,
        decision.reused_from_id,
        also_by=tuple(each.author for each in others),
    )
    # `decide` has already checked a retry against its author's rights, and required any confirmation.
    locked.answer(task.step, task.ticket, answer, Requester(confirms_effects=True), closing_task=True)
    complete(decision, locked.node(task.step))
    decision.state = DecisionState.APPLIED


def complete(decision: Decision, node: NodePlan) -> None:
    """Replaces a decision's input or output with the completed value that the step gets, so both agree."""
    if decision.output is not None:
        decision.output = completed_output(node, decision.task.output, decision.output)
    if decision.input is not None:
        decision.input = load(checked_input(node, decision.input))


def reconsider(locked: LockedRun, task: Task) -> None:
    """Recomputes the task's state from its pending answers, after an answer, an undo or an undo hold."""
    now = clock.now_datetime()
    pending = task.decisions.filter(state=DecisionState.PENDING)
    answers = list(pending.select_related("user").order_by("id"))
    verdict, disputed = quorum.weigh(task, locked.node(task.step), answers)
    holds = [each.undo_until for each in answers if each.undo_until and each.undo_until > now]
    settles_at = max(holds) if verdict and holds else None
    if verdict and not holds:
        verdict.queue_id = task.queue_id
        settle(locked, task, verdict, answers)
        pass_to_run(verdict)
        pending.update(state=DecisionState.COUNTED, queue=task.queue_id)
    else:
        # The deadline does not overtake a held answer that came in time.
        locked.suspend_deadline(task.step, suspended=bool(verdict))
    Task.objects.filter(id=task.pk).update(
        status=TaskStatus.DECIDED if verdict else TaskStatus.OPEN,
        closed_at=(task.closed_at or now) if verdict else None,
        settles_at=settles_at,
        answers=len(answers),
        disputed=disputed,
    )
    announce(*topics([task.queue_id]))


def settle_due() -> None:
    """Lets the decisions whose hold has ended take effect. Safe on all workers at once."""
    due = Task.objects.filter(settles_at__lte=clock.now_datetime()).order_by("settles_at")
    for task_id, run_id in due.values_list("id", "run")[:_AT_A_TIME]:
        try:
            with locked_run(run_id) as locked:
                if task := due.filter(id=task_id).first():
                    _end_hold(locked, task)
        except BeingCancelled:
            continue  # The cancel closes the task, and voids its decision.
        except Exception:
            logger.exception("The held decision on task %s could not take effect yet.", task_id)


def _end_hold(locked: LockedRun, task: Task) -> None:
    try:
        reconsider(locked, task)
    except (Conflict, Forbidden, InvalidInput) as error:
        logger.warning("The step refused the held decision on task %s, so it reopens. %s", task.pk, error)
        task.decisions.filter(state=DecisionState.PENDING).update(state=DecisionState.VOID)
        reconsider(locked, task)
