"""One action on a selection of tasks. Each is taken by itself, so a refusal stops no other."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum

from django.db.models import BigIntegerField, Case, F, When
from django.db.models.functions import Length
from django.db.models.lookups import LessThanOrEqual
from django.utils.translation import gettext as _

from engine.actors import Actor
from engine.core.errors import Conflict, Fault, Forbidden, InvalidInput, NotFound, TooLarge
from engine.core.scheduling.answers import Answer
from engine.core.states import Action, Reason
from review.models import Decision, DecisionState, Task
from review.tasks import access, assigning
from review.tasks.deciding import decide

MOST_TASKS = 200

_LONGEST_SHOWN_INPUT = 2000
_STATUSES = {Forbidden: 403, NotFound: 404, Conflict: 409, InvalidInput: 422}


class Outcome(StrEnum):
    APPLIED = "applied"
    HELD = "held"
    """It takes effect when the queue's undo hold ends."""
    AWAITING_QUORUM = "awaiting_quorum"
    DISPUTED = "disputed"


@dataclass(frozen=True)
class Result:
    id: int
    status: int
    """What the API would answer to this action alone."""
    detail: str | None = None
    outcome: Outcome | None = None
    """None if it was refused."""


def selected_tasks(task_ids: Sequence[int], user: Actor) -> list[Task]:
    """Those that the user may decide, in the inbox's order. An approval has its input as `short_input`."""
    access.require_decider(user)
    possible = [each for each in _distinct(task_ids) if 0 < each <= BigIntegerField.MAX_BIGINT]
    tasks = access.tasks_in(access.decidable_queues(user)).filter(id__in=possible)
    is_short = LessThanOrEqual(Length("input"), _LONGEST_SHOWN_INPUT)
    short_input = Case(When(is_short, reason=Reason.APPROVAL.value, then=F("input")))
    brief = tasks.defer(*Task.BIG_FIELDS).select_related("flow", "queue").annotate(short_input=short_input)
    return list(brief.order_by("rank", "id"))


def decide_all(task_ids: Sequence[int], action: str, comment: str, *, user: Actor) -> list[Result]:
    access.require_decider(user)
    if action not in (Action.ACCEPT, Action.REJECT):
        raise InvalidInput(Fault(("action",), "In bulk, it must be accept or reject."))
    answer = Answer(Action(action), comment=comment)
    repeats = {task.pk for task in selected_tasks(task_ids, user) if task.repeats and task.is_open}

    def decide_one(task_id: int) -> Outcome:
        if task_id in repeats and action == Action.ACCEPT:
            raise Conflict(_("This repeats an earlier call. Open the task to approve it."))
        return outcome_of(decide(task_id, answer, user=user, bulk=True))

    return [_attempt(decide_one, task_id) for task_id in _distinct(task_ids)]


def assign_all(task_ids: Sequence[int], name: str, *, user: Actor) -> list[Result]:
    """Without a name, it sets the tasks free."""
    assigning.require_assigner(user)

    def assign_one(task_id: int) -> Outcome:
        if name:
            assigning.assign(task_id, name, user=user)
        else:
            assigning.set_free(task_id, user)
        return Outcome.APPLIED

    return [_attempt(assign_one, task_id) for task_id in _distinct(task_ids)]


def _distinct(task_ids: Sequence[int]) -> list[int]:
    if len(task_ids) > MOST_TASKS:
        raise TooLarge(Fault(("ids",), f"It is over the limit of {MOST_TASKS} tasks at a time."))
    return list(dict.fromkeys(task_ids))


def _attempt(act: Callable[[int], Outcome], task_id: int) -> Result:
    try:
        return Result(task_id, 200, outcome=act(task_id))
    except (Forbidden, NotFound, Conflict, InvalidInput) as error:
        status = next(code for kind, code in _STATUSES.items() if isinstance(error, kind))
        return Result(task_id, status, str(error))


def outcome_of(decision: Decision) -> Outcome:
    if decision.state != DecisionState.PENDING:
        return Outcome.APPLIED
    if not decision.task.is_open:
        return Outcome.HELD
    return Outcome.DISPUTED if decision.task.disputed else Outcome.AWAITING_QUORUM
