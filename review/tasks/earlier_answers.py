"""The decisions that people made on a step before a retry or a rerun opened a new task for it."""

from collections import defaultdict
from collections.abc import Sequence

from django.db.models import Q

from engine.core.states import Action
from review.models import Decision, DecisionState, Task

MOST_SHOWN = 20


def earlier_answers(tasks: Sequence[Task]) -> dict[Task, list[Decision]]:
    """For each open task, oldest first. An objection is among them even if it never took effect."""
    open_tasks = [task for task in tasks if task.is_open]
    if not open_tasks:
        return {}
    decisions = Decision.objects.filter(
        Q(state__in=Decision.PUBLIC) | Q(state=DecisionState.VOID, action=Action.REJECT),
        task__run__in={task.run_id for task in open_tasks},
        task__step__in={task.step for task in open_tasks},
    )
    by_step = defaultdict(list)
    for decision in decisions.select_related("user", "task").order_by("id"):
        by_step[decision.task.run_id, decision.task.step].append(decision)
    return {task: by_step[task.run_id, task.step][-MOST_SHOWN:] for task in open_tasks}
