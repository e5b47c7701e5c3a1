"""Retries every failed step whose task matches a filter, as after an outage. Each is a decision by itself."""

import time
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime

from django.db.models import Count, QuerySet
from django.utils.translation import gettext as _

from engine.actors import Actor
from engine.core.errors import Conflict, Fault, Forbidden, InvalidInput, NotFound
from engine.core.scheduling.answers import Answer
from engine.core.scheduling.safeguards import NeedsConfirmation, RepeatsFinishedEffect
from engine.core.states import Action, Reason
from engine.runtime import clock
from review.models import IS_OPEN, Task
from review.tasks import access
from review.tasks.bulk import Outcome, outcome_of
from review.tasks.deciding import decide
from review.tasks.filters import Filters

_MOST_REASONS = 20
_MOST_NAMED = 10
_CLOCK_TOLERANCE_SECONDS = 2


@dataclass(frozen=True, kw_only=True)
class Selection:
    filters: Filters
    queue: str | None
    opened_before: datetime
    """A step that fails again opens a newer task, so the same selection never retries a step twice."""

    def tasks(self, user: Actor) -> QuerySet[Task]:
        """The open ones that the user may decide."""
        access.require_decider(user)
        return access.tasks_in(access.narrowed(access.decidable_queues(user), self.queue)).filter(
            IS_OPEN, self.filters.condition(user, self.opened_before), created_at__lte=self.opened_before
        )

    def counts(self, user: Actor) -> Counter[str]:
        """How many of them have each reason."""
        return Counter(dict(self.tasks(user).values_list("reason").annotate(Count("id"))))


@dataclass
class Refusal:
    detail: str
    count: int = 0
    ids: list[int] = field(default_factory=list)
    """The first few of the tasks."""


@dataclass
class Retries:
    outcomes: Counter[Outcome] = field(default_factory=Counter)
    refused: list[Refusal] = field(default_factory=list)
    next: int | None = None
    """If the limit was reached, the id of the last task that was tried."""

    def refuse(self, detail: str, ids: list[int], count: int = 1) -> None:
        if len(self.refused) >= _MOST_REASONS and all(each.detail != detail for each in self.refused):
            detail = _("Other reasons. Open each task to see its own.")
        if (refusal := next((each for each in self.refused if each.detail == detail), None)) is None:
            self.refused.append(refusal := Refusal(detail))
        refusal.count += count
        refusal.ids = [*refusal.ids, *ids][:_MOST_NAMED]


def retry_matching(
    selection: Selection, *, user: Actor, limit: int, after: int = 0, so_far: Retries | None = None
) -> Retries:
    """Tries at most `limit` error tasks, oldest first. `after` is the `next` of the call before."""
    tasks, result = selection.tasks(user).order_by("id"), so_far or Retries()
    _wait_until(selection.opened_before)
    if not after:
        _refuse_other_reasons(tasks, result)
    ids = list(
        tasks.filter(reason=Reason.ERROR.value, id__gt=after).values_list("id", flat=True)[: limit + 1]
    )
    for task_id in ids[:limit]:
        try:
            result.outcomes[outcome_of(decide(task_id, Answer(Action.RETRY), user=user, bulk=True))] += 1
        except NeedsConfirmation:
            why = _(
                "A retry may repeat a side effect that has happened. An operator can confirm it on the task."
            )
            result.refuse(why, [task_id])
        except RepeatsFinishedEffect:
            why = _("A retry would make a finished call with a side effect again. Decide that on the task.")
            result.refuse(why, [task_id])
        except NotFound:
            result.refuse(_("It has moved to a queue that is not yours."), [task_id])
        except (Conflict, Forbidden, InvalidInput) as error:
            result.refuse(str(error), [task_id])
    result.next = ids[limit - 1] if len(ids) > limit else None
    return result


def _refuse_other_reasons(tasks: QuerySet[Task], result: Retries) -> None:
    unknown = tasks.filter(reason=Reason.UNKNOWN_OUTCOME.value)
    others = tasks.exclude(reason__in=[Reason.UNKNOWN_OUTCOME.value, Reason.ERROR.value])
    for left, why in (
        (unknown, _("The call may have taken effect. Find out, and say so on the task.")),
        (others, _("It is not about an error.")),
    ):
        if count := left.count():
            result.refuse(why, list(left.values_list("id", flat=True)[:_MOST_NAMED]), count)


def _wait_until(moment: datetime) -> None:
    """The moment must be past before any retry, or a task that one of them opens could be selected again."""
    ahead = moment.timestamp() - clock.now()
    if ahead > _CLOCK_TOLERANCE_SECONDS:
        now = clock.now_datetime().isoformat(timespec="seconds")
        raise InvalidInput(Fault(("opened_before",), f"It is in the future. The time is {now}."))
    time.sleep(max(ahead, 0))
