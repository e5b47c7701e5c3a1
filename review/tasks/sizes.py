"""How large tasks and decisions are with all that a list gives of them, found out without loading them."""

from collections.abc import Sequence

from django.db.models import Sum

from engine.runs import StoredBytes, upstream_sizes
from review.models import Decision, Task

_RUN_FIELDS = ("run__id", "run__version", "run__pins")


def task_sizes(task_ids: Sequence[int]) -> list[int]:
    """In bytes: each one's values, its ancestors' outputs, and the decisions on its step."""
    brief = Task.objects.filter(id__in=task_ids).select_related("run").only("step", *_RUN_FIELDS)
    tasks = list(brief.annotate(size=StoredBytes("prompt", "input", "output", "error")))
    kept = {task.pk: (run, task.step) for task in tasks if (run := task.kept_run)}
    upstream = dict(zip(kept, upstream_sizes(list(kept.values())), strict=True))
    decisions = Decision.objects.filter(
        task__run__in={task.run_id for task in tasks}, task__step__in={task.step for task in tasks}
    ).values_list("task__run", "task__step")
    totals = decisions.annotate(
        size=Sum(StoredBytes("input", "output", "comment", "task__input", "task__output"))
    )
    decided = {(run_id, step): int(size) for run_id, step, size in totals}
    sizes = {
        task.pk: task.size + upstream.get(task.pk, 0) + decided.get((task.run_id, task.step), 0)
        for task in tasks
    }
    return [sizes.get(task_id, 0) for task_id in task_ids]


def decision_sizes(decision_ids: Sequence[int]) -> list[int]:
    """In bytes: each one's values, and those of its task."""
    size = StoredBytes("input", "output", "comment", *(f"task__{field}" for field in Task.BIG_FIELDS))
    sizes = dict(Decision.objects.filter(id__in=decision_ids).values_list("id", size))
    return [sizes.get(decision_id, 0) for decision_id in decision_ids]
