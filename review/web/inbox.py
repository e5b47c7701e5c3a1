"""What the inbox shows. The page and its socket draw the same fragments from it."""

from dataclasses import dataclass

from django.db.models import Q

from engine.access import READ_FLOWS
from engine.actors import Actor
from engine.core.states import Reason
from engine.models import Flow
from review.models import Decision, DecisionState, Task
from review.tasks import access
from review.tasks.filters import Filters
from review.tasks.listing import TaskPage, first_open, list_tasks, not_excluding, open_counts

PAGE_SIZE = 50
REACH = 10_000
"""How many tasks of a queue one filtered page looks through."""

_TASKS_SAMPLED = 500


@dataclass(frozen=True, kw_only=True)
class Inbox:
    queue: str
    filters: Filters
    counts: dict[str, int]
    page: TaskPage
    is_first_page: bool
    selectable: bool
    for_operator: bool
    has_queues: bool
    answered: set[int]
    """The tasks on this page that have the user's answer, and wait for others'."""

    @property
    def total(self) -> int:
        return sum(self.counts.values())

    @property
    def tabs(self) -> list[tuple[str, int]]:
        """The queues worth a tab: those with work, and the one that is open."""
        return [(name, count) for name, count in self.counts.items() if count or name == self.queue]

    @property
    def offers_retry(self) -> bool:
        return self.selectable and any(task.reason == Reason.ERROR for task in self.page.items)

    @property
    def query(self) -> str:
        return self.filters.query_in(self.queue)


def read_inbox(user: Actor, *, queue: str = "", cursor: str = "", filters: Filters | None = None) -> Inbox:
    queues = access.readable_queues(user)
    access.narrowed(queues, queue)
    page = list_tasks(
        user, queue=queue, cursor=cursor, limit=PAGE_SIZE, brief=True, filters=filters, reach=REACH
    )
    begun = [task for task in page.items if task.answers]
    mine = Decision.objects.filter(task__in=begun, user=user.pk, state=DecisionState.PENDING)
    return Inbox(
        queue=queue,
        filters=filters or Filters.of({}),
        page=page,
        counts=open_counts(queues, not_excluding(user)),
        is_first_page=not cursor,
        selectable=user.has_perm(access.DECIDE_TASKS),
        for_operator=access.manages(user),
        has_queues=queues != [],
        answered=set(mine.values_list("task", flat=True)),
    )


def flow_names(user: Actor) -> list[str]:
    """The flows to filter by. Who may not read flows gets those of their next tasks and last decisions."""
    flows = Flow.objects.exclude(current=None).order_by("name").values_list("name", flat=True)
    if user.has_perm(READ_FLOWS):
        return list(flows)
    ahead = [task_id for _, task_id in first_open(access.readable_queues(user), Q(), limit=_TASKS_SAMPLED)]
    behind = Decision.objects.filter(user=user.pk).order_by("-id").values("flow")[:_TASKS_SAMPLED]
    return list(flows.filter(Q(id__in=Task.objects.filter(id__in=ahead).values("flow")) | Q(id__in=behind)))
