"""The state that the task page's forms carry from one task to the next."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from django.http import QueryDict

from engine.core.errors import InvalidInput, NotFound
from engine.runtime import clock
from review.tasks.filters import Filters

_MOST_SKIPS = 500
_LONGEST_LOOK = 86_400


@dataclass(frozen=True)
class ReviewSession:
    """The queue, the filters and the skipped tasks, which together choose a reviewer's next task."""

    queue: str
    skipped: tuple[int, ...]
    filters: Filters

    @classmethod
    def of(cls, sent: QueryDict) -> Self:
        skipped = task_ids(sent.get("skipped", "").split())[-_MOST_SKIPS:]
        return cls(sent.get("queue", ""), tuple(skipped), filters_in(QueryDict(sent.get("filters", ""))))

    @property
    def query(self) -> str:
        query = self.filters.query_in(self.queue)
        return query and f"?{query}"


def filters_in(query: QueryDict) -> Filters:
    try:
        return Filters.of(query)
    except InvalidInput as error:
        raise NotFound(str(error)) from None


def task_ids(words: Iterable[str]) -> list[int]:
    return [int(each) for each in words if each.isdecimal() and len(each) < 19]


def seconds_taken(sent: QueryDict) -> float | None:
    """The seconds since the server rendered the form, whose `shown` field has that time."""
    try:
        seconds = clock.now() - float(sent.get("shown", ""))
    except ValueError:
        return None
    return round(seconds, 2) if 0 <= seconds < _LONGEST_LOOK else None
