"""All of the review app's raw SQL. A run waits while its task is decided, so that path avoids the ORM."""

from collections.abc import Sequence
from datetime import datetime
from functools import cache
from typing import Any

from django.db import connection
from django.db.models import IntegerField, Model, Subquery

from engine.actors import Actor
from engine.core.values import load_optional
from engine.models import Flow, Run
from engine.sql.instances import Condition, InstanceQuery
from engine.sql.writes import RelatedWrites
from engine.transitions import unlocked_run_query
from review.models import Queue, Task

_TASK = """
    SELECT {{columns}}, queue.undo_seconds, flow.name, run.version_id, run.pins,
        EXISTS (SELECT 1 FROM review_queue_members WHERE queue_id = queue.name AND user_id = %s){more}
    FROM review_task AS task JOIN review_queue AS queue ON queue.name = task.queue_id
        JOIN engine_flow AS flow ON flow.id = task.flow_id LEFT JOIN engine_run AS run ON run.id = task.run_id
        {join}
    WHERE task.id = %s AND {only_if}"""
_RUN_IF_SETTLED_AT_ONCE = """
    CASE WHEN task.status = 'open' AND task.quorum = 1 AND queue.undo_seconds = 0 THEN task.run_id END"""
# `IS TRUE` keeps the planner on the primary key. The indexes of open tasks would mean a scan of the queue.
_CLOSE_IF_FREE = """
    UPDATE review_task SET status = 'decided', closed_at = %s
    WHERE id = %s AND (status = 'open' AND queue_id = %s) IS TRUE
        AND (claimed_by_id IS NULL OR claimed_by_id = %s OR claimed_until <= %s)
        AND (assignee_id IS NULL OR assignee_id = %s)"""


class CountOf(Subquery):
    """The number of rows in a subquery, which may have a limit."""

    template = "(SELECT COUNT(*) FROM (%(subquery)s) counted)"
    output_field = IntegerField()


def task_with_queue(task_id: int, user: Actor, only_if: Condition) -> tuple[Task, bool, Sequence[Any]] | None:
    """The task, whether the user is a member of its queue, and the columns for `read_unlocked`.

    None if there is no such task. Of its queue, flow and run, only the fields that a decision and its reply
    need are loaded.
    """
    query = _task_query(connection.vendor, only_if.sql)
    if not 0 < task_id < 2**63 or not (found := query.first(user.pk, task_id, *only_if.parameters)):
        return None
    task, (undo_seconds, flow_name, version_id, pins, is_member, *run_columns) = found
    task.queue = Queue.from_db(None, ["name", "undo_seconds"], [task.queue_id, undo_seconds])
    task.flow = Flow.from_db(None, ["id", "name"], [task.flow_id, flow_name])
    if version_id:
        task.run = Run.from_db(
            None, ["id", "version_id", "pins"], [task.run_id, version_id, load_optional(pins)]
        )
    return task, bool(is_member), run_columns


@cache
def _task_query(vendor: str, only_if: str) -> InstanceQuery[Task]:
    more = join = ""
    if vendor == "postgresql":
        # The LIMIT keeps the planner from reading any steps before it has found the run.
        join = f"LEFT JOIN LATERAL ({unlocked_run_query(_RUN_IF_SETTLED_AT_ONCE)} LIMIT 1) AS whole ON TRUE"
        more = ", whole.*"
    sql = _TASK.format(more=more, join=join, only_if=only_if)
    return InstanceQuery(Task, sql, alias="task", deferred=["search_text"])


def close_if_free(task: Task, user: Actor, now: datetime) -> bool:
    """Marks the task as decided, if it is open, in the same queue, and `claims.free_for` the user."""
    with connection.cursor() as cursor:
        cursor.execute(_CLOSE_IF_FREE, _closing(task, user, now))
        return bool(cursor.rowcount)


def closing_with(task: Task, user: Actor, now: datetime, *new_rows: Model) -> RelatedWrites:
    """`close_if_free` and the rows to insert if it succeeds, to be stored in one statement with the run."""
    return RelatedWrites(_CLOSE_IF_FREE, _closing(task, user, now), new_rows)


def _closing(task: Task, user: Actor, now: datetime) -> list[Any]:
    moment = connection.ops.adapt_datetimefield_value(now)
    return [moment, task.pk, task.queue_id, user.pk, moment, user.pk]
