"""Lists and counts of tasks. Their cost does not grow with the backlog."""

import re
from dataclasses import dataclass
from uuid import UUID

from django.db.models import OuterRef, Q, QuerySet, Subquery

from engine.actors import Actor
from engine.core.errors import Fault, InvalidInput
from engine.runs import first_that_fit
from review.models import IS_OPEN, IS_OPEN_ANYWHERE, Queue, Task, TaskStatus
from review.tasks import access
from review.tasks.filters import Filters
from review.tasks.queues import check_queue_filter
from review.tasks.sizes import task_sizes
from review.tasks.sql import CountOf

COUNT_CAP = 999
_MOST_SEEKS = 100
_CURSOR = re.compile(r"(-?[0-9]{1,19})_([0-9]{1,18})")

SortKey = tuple[int, int]
"""A task's rank and id, by which lists are ordered and paged."""


@dataclass(frozen=True, kw_only=True)
class TaskPage:
    items: list[Task]
    next: str | None
    is_partial: bool = False
    """The search stopped at `reach` before it had filled the page."""


def list_tasks(
    user: Actor,
    *,
    status: TaskStatus = TaskStatus.OPEN,
    queue: str | None = None,
    run: UUID | None = None,
    cursor: str | None = None,
    limit: int = 50,
    brief: bool = False,
    filters: Filters | None = None,
    reach: int | None = None,
) -> TaskPage:
    """Open tasks in the order of work, or others newest first. `brief` leaves the big values unloaded.

    Otherwise the page ends at `TOOLSNODE_MAX_PAGE_BYTES`.
    Open tasks that exclude the user are listed only among those of a `run`.
    With `reach`, filters look through only so many open tasks of a queue, and `next` goes on from there.
    """
    queues = access.readable_queues(user)
    if queue:
        check_queue_filter(queue)
        queues = [queue] if access.includes(queues, queue) else []
    wanted = (Q(run=run) if run else Q()) & (filters.condition(user) if filters else Q())
    after = parse_cursor(cursor)
    edge = None
    offered = wanted if run else wanted & not_excluding(user)
    if status == TaskStatus.OPEN and wanted and reach:
        places, edge = _search_open(queues, offered, after, limit + 1, reach)
    elif status == TaskStatus.OPEN:
        places = first_open(queues, offered, after=after, limit=limit + 1)
    else:
        places = _last_done(queues, wanted & Q(status=status.value), before=after, limit=limit + 1)
    ids = [task_id for _, task_id in places[:limit]]
    if not brief:
        ids = first_that_fit(ids, task_sizes)
    tasks = Task.objects.filter(id__in=ids)
    if brief:
        tasks = tasks.defer(*Task.BIG_FIELDS).select_related("flow", "claimed_by", "assignee")
    else:
        unused = ("search_text", "run__input", "run__output", "run__error", "run__shared_data")
        tasks = tasks.select_related(*Task.RELATED).defer(*unused).prefetch_related("decisions__user")
    by_id = {task.pk: task for task in tasks}
    last = places[len(ids) - 1] if len(places) > len(ids) else edge
    return TaskPage(
        items=[by_id[each] for each in ids if each in by_id and by_id[each].status == status],
        next="{}_{}".format(*last) if last else None,
        is_partial=edge is not None and last == edge,
    )


def not_excluding(user: Actor) -> Q:
    return ~Q(excluded__contains=Task.exclusion_mark(user.pk))


def first_open(
    queues: access.Queues, wanted: Q, *, after: SortKey | None = None, limit: int
) -> list[SortKey]:
    """The first open tasks by priority, then deadline, then age."""
    return sorted(_starts_of([seek.filter(wanted) for seek in _open_seeks(queues, after)], limit))[:limit]


def _search_open(
    queues: access.Queues, wanted: Q, after: SortKey | None, limit: int, reach: int
) -> tuple[list[SortKey], SortKey | None]:
    """The first matches, and the place at which the search stopped if there are tasks beyond it."""
    seeks = _open_seeks(queues, after)
    edge = min(
        (place for seek in seeks for place in seek.values_list("rank", "id")[reach - 1 : reach]), default=None
    )
    near = [
        Task.objects.filter(wanted, id__in=seek.values("id")[:reach]).order_by("rank", "id") for seek in seeks
    ]
    return [place for place in sorted(_starts_of(near, limit)) if not edge or place <= edge][:limit], edge


def _open_seeks(queues: access.Queues, after: SortKey | None) -> list[QuerySet[Task]]:
    # As two ranges, each is one seek in the index; joined by OR, they are a scan of the rank.
    ranges = [Q(rank=after[0], id__gt=after[1]), Q(rank__gt=after[0])] if after else [Q()]
    is_open = IS_OPEN if queues is not None and len(queues) <= _MOST_SEEKS else IS_OPEN_ANYWHERE
    return [
        Task.objects.filter(is_open, queue, span).order_by("rank", "id")
        for queue in each_queue(queues)
        for span in ranges
    ]


def open_counts(queues: access.Queues, *wanted: Q) -> dict[str, int]:
    # Without the names, PostgreSQL guesses at hundreds of queues, and may stop to compile the query.
    rows = Queue.with_operators.filter(name__in=_names(queues))
    return dict(rows.annotate(open=open_count(*wanted)).values_list("name", "open"))


def open_count(*wanted: Q) -> Subquery:
    """For annotating queues with their open tasks. Counting stops at `COUNT_CAP` + 1."""
    some = Task.objects.filter(IS_OPEN, *wanted, queue=OuterRef("name")).order_by("rank", "id").values("id")
    return CountOf(some[: COUNT_CAP + 1])


def _last_done(queues: access.Queues, wanted: Q, *, before: SortKey | None, limit: int) -> list[SortKey]:
    span = Q(id__lt=before[1]) if before else Q()
    seeks = [
        Task.objects.filter(~IS_OPEN, wanted, queue, span).order_by("-id")
        for queue in each_queue(_names(queues))
    ]
    return sorted(_starts_of(seeks, limit), key=lambda place: -place[1])[:limit]


def _names(queues: access.Queues) -> list[str]:
    return list(Queue.with_operators.values_list("name", flat=True)) if queues is None else queues


def each_queue(queues: access.Queues) -> list[Q]:
    """One condition a queue, because no index gives the tasks of several queues in order."""
    if queues is None:
        return [Q()]
    return [Q(queue=name) for name in queues] if len(queues) <= _MOST_SEEKS else [Q(queue__in=queues)]


def _starts_of(seeks: list[QuerySet[Task]], limit: int) -> list[SortKey]:
    """The first rows of each query, in one round trip."""
    if len(seeks) < 2:
        return [place for seek in seeks for place in seek.values_list("rank", "id")[:limit]]
    # SQLite allows no LIMIT on a part of a union, but does in a subquery of one.
    first, *rest = (
        Task.objects.filter(id__in=seek.values("id")[:limit]).values_list("rank", "id") for seek in seeks
    )
    return list(first.union(*rest, all=True))


def parse_cursor(cursor: str | None) -> SortKey | None:
    if not cursor:
        return None
    if not (match := _CURSOR.fullmatch(cursor)):
        raise InvalidInput(Fault(("cursor",), "It is not a cursor that this list gave."))
    return int(match[1]), int(match[2])
