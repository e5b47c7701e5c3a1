"""All of the review app's raw SQL. A run waits while its task is decided, so that path avoids the ORM."""

from datetime import datetime

from django.db import connection
from django.db.models import IntegerField, Subquery

from engine.actors import Actor
from review.models import Queue, Task


class CountOf(Subquery):
    """The number of rows in a subquery, which may have a limit."""

    template = "(SELECT COUNT(*) FROM (%(subquery)s) counted)"
    output_field = IntegerField()


def task_with_queue(task_id: int) -> Task | None:
    """The task, with only the name and the undo hold of its queue loaded. None if there is no such task."""
    sql = """SELECT task.*, queue.undo_seconds FROM review_task AS task
        JOIN review_queue AS queue ON queue.name = task.queue_id WHERE task.id = %s"""
    task: Task | None = next(iter(Task.objects.raw(sql, [task_id])), None) if 0 < task_id < 2**63 else None
    if task is not None:
        task.queue = Queue.from_db(
            None, ["name", "undo_seconds"], [task.queue_id, vars(task)["undo_seconds"]]
        )
    return task


def close_if_free(task: Task, user: Actor, now: datetime) -> bool:
    """Marks the task as decided, if it is open, in the same queue, and `claims.free_for` the user.

    A run waits on this, and the ORM takes longer to write the condition than the database to test it.
    """
    sql = """UPDATE review_task SET status = 'decided', closed_at = %(now)s
        WHERE id = %(id)s AND status = 'open' AND queue_id = %(queue)s
            AND (claimed_by_id IS NULL OR claimed_by_id = %(user)s OR claimed_until <= %(now)s)
            AND (assignee_id IS NULL OR assignee_id = %(user)s)"""
    moment = connection.ops.adapt_datetimefield_value(now)
    with connection.cursor() as cursor:
        cursor.execute(sql, {"id": task.pk, "queue": task.queue_id, "user": user.pk, "now": moment})
        return bool(cursor.rowcount)
