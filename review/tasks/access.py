"""Who may read and decide which tasks."""

from django.db.models import QuerySet

from engine.actors import Actor, user_of
from engine.core.errors import Forbidden, NotFound
from engine.core.scheduling.routing import OPERATORS_QUEUE
from engine.transitions import Condition, LockedRun, read_unlocked
from review.models import Task
from review.tasks.guest import Guest
from review.tasks.queues import check_queue_filter
from review.tasks.sql import task_with_queue

READ_TASKS = "review.view_task"
DECIDE_TASKS = "review.decide_task"
MANAGE_TASKS = "review.manage_task"

Queues = list[str] | None
"""The names of some queues, or None for all."""


def manages(user: Actor) -> bool:
    return user.has_perm(MANAGE_TASKS)


def decidable_queues(user: Actor) -> Queues:
    if manages(user):
        return None
    if not user.has_perm(DECIDE_TASKS):
        return []
    return [queue.name for queue in user_of(user).queues.all() if queue.name != OPERATORS_QUEUE]


def readable_queues(user: Actor) -> Queues:
    return None if user.has_perm(READ_TASKS) else decidable_queues(user)


def includes(queues: Queues, name: str) -> bool:
    return queues is None or name in queues


def narrowed(queues: Queues, name: str | None) -> Queues:
    """The one queue that was asked for, if any. `Forbidden` if it is not among them."""
    if not name:
        return queues
    check_queue_filter(name)
    if not includes(queues, name):
        raise Forbidden(f"You are not a member of the queue {name!r}.")
    return [name]


def is_decider(user: Actor) -> bool:
    return manages(user) or user.has_perm(DECIDE_TASKS)


def require_decider(user: Actor) -> None:
    if not is_decider(user):
        raise Forbidden("Your role may not decide tasks.")


def tasks_in(queues: Queues) -> QuerySet[Task]:
    return Task.objects.all() if queues is None else Task.objects.filter(queue__in=queues)


def readable_task(user: Actor, task_id: int, *, brief: bool = False) -> Task:
    """The task, or `NotFound`, also where it exists but is not the user's to see.

    `brief` leaves its big values and its run unloaded.
    """
    return _one(tasks_in(readable_queues(user)), task_id, brief)


def decidable_task(user: Actor, task_id: int, *, brief: bool = False) -> Task:
    """Like `readable_task`, but `Forbidden` for a role that only reads."""
    require_decider(user)
    return _one(tasks_in(decidable_queues(user)), task_id, brief)


def task_to_decide(user: Actor, task_id: int, only_if: Condition) -> tuple[Task, LockedRun | None]:
    """`decidable_task` in one quick statement, since a run waits on it, and the run if it needs no lock."""
    if not isinstance(user, Guest):
        require_decider(user)
    task, is_member, run_columns = task_with_queue(task_id, user, only_if) or (None, False, ())
    if task is None or not _is_theirs(task, user, is_member):
        raise NotFound(f"There is no task {task_id}.")
    return task, read_unlocked(run_columns)


def _is_theirs(task: Task, user: Actor, is_member: bool) -> bool:
    if isinstance(user, Guest):
        return bool(task.guest) and task.guest == user.address
    return (is_member and not task.routing_problem) or manages(user)


def _one(tasks: QuerySet[Task], task_id: int, brief: bool) -> Task:
    if brief:
        tasks = tasks.defer(*Task.BIG_FIELDS)
    else:
        tasks = tasks.select_related(*Task.RELATED).defer(*Task.RUN_VALUES)
    try:
        return tasks.get(id=task_id)
    except Task.DoesNotExist:
        raise NotFound(f"There is no task {task_id}.") from None
