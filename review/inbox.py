"""What the inbox shows. The page and its socket draw the same fragments from it."""

from dataclasses import dataclass
from typing import Any

from review import access
from review.listing import TaskPage, list_tasks, open_counts

PAGE_SIZE = 50


@dataclass(frozen=True, kw_only=True)
class Inbox:
    queue: str
    counts: dict[str, int]
    page: TaskPage
    is_first_page: bool

    @property
    def total(self) -> int:
        return sum(self.counts.values())

    @property
    def tabs(self) -> list[tuple[str, int]]:
        """The queues worth a tab: those with work, and the one that is open."""
        return [(name, count) for name, count in self.counts.items() if count or name == self.queue]


def read_inbox(user: Any, *, queue: str = "", cursor: str = "") -> Inbox:
    queues = access.readable_queues(user)
    access.narrowed(queues, queue)
    return Inbox(
        queue=queue,
        page=list_tasks(user, queue=queue, cursor=cursor, limit=PAGE_SIZE, brief=True),
        counts=open_counts(queues),
        is_first_page=not cursor,
    )
