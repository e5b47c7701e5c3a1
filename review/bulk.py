"""One action on a selection of tasks. Each is decided by itself, so a refusal stops no other."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from engine.core.answers import Answer
from engine.core.errors import Conflict, Fault, Forbidden, InvalidInput, NotFound, TooLarge
from engine.core.states import Action
from review import access
from review.deciding import decide

MOST_TASKS = 200

_STATUSES = {Forbidden: 403, NotFound: 404, Conflict: 409, InvalidInput: 422}


@dataclass(frozen=True)
class Result:
    id: int
    status: int
    """What the API would answer to this decision alone."""
    detail: str | None = None


def decide_all(task_ids: Sequence[int], action: str, comment: str, *, user: Any) -> list[Result]:
    access.require_decider(user)
    if action not in (Action.ACCEPT, Action.REJECT):
        raise InvalidInput(Fault(("action",), "In bulk, it must be accept or reject."))
    if len(task_ids) > MOST_TASKS:
        raise TooLarge(Fault(("ids",), f"It is over the limit of {MOST_TASKS} tasks at a time."))
    answer = Answer(Action(action), comment=comment)
    return [_decide(task_id, answer, user) for task_id in dict.fromkeys(task_ids)]


def _decide(task_id: int, answer: Answer, user: Any) -> Result:
    try:
        decide(task_id, answer, user=user, bulk=True)
    except (Forbidden, NotFound, Conflict, InvalidInput) as error:
        status = next(code for kind, code in _STATUSES.items() if isinstance(error, kind))
        return Result(task_id, status, str(error))
    return Result(task_id, 200)
