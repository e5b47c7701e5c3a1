"""Whether a link still works, and the decision that is made through it."""

from enum import StrEnum

from engine.core.errors import ToolsNodeError
from engine.core.scheduling.answers import Answer
from engine.runtime import clock
from engine.transitions import locked_run
from review.guests.models import GuestLink
from review.guests.tokens import key_of
from review.models import DecisionState, Task, TaskStatus
from review.tasks.deciding import decide
from review.tasks.guest import Guest


class Ending(StrEnum):
    UNKNOWN = "unknown"
    ANSWERED = "answered"
    EXPIRED = "expired"
    CLOSED = "closed"
    """The link was replaced, or its task was closed, reopened or taken from the guest."""


class LinkEnded(ToolsNodeError):
    def __init__(self, ending: Ending) -> None:
        super().__init__(f"The link is {ending}.")
        self.ending = ending


def task_of(token: str) -> Task:
    """The task that the token may decide now, or `LinkEnded`. Its big values are read when used."""
    if not (key := key_of(token)):
        raise LinkEnded(Ending.UNKNOWN)
    if not (link := GuestLink.with_tasks().filter(key=key).first()):
        raise LinkEnded(Ending.CLOSED)
    if ending := ending_of(link):
        raise LinkEnded(ending)
    return link.task


def ending_of(link: GuestLink) -> Ending | None:
    task = link.task
    if not task.guest or task.status == TaskStatus.CLOSED:
        return Ending.CLOSED
    if not task.is_open:
        return Ending.CLOSED if task.decision and task.decision.by_deadline else Ending.ANSWERED
    if task.decisions.filter(state=DecisionState.UNDONE, created_at__gte=link.created_at).exists():
        return Ending.CLOSED
    return Ending.EXPIRED if link.expires_at <= clock.now_datetime() else None


def decide_by_link(token: str, answer: Answer) -> None:
    """The link is checked under the run's lock, which is also held by whatever replaces a link."""
    with locked_run(str(task_of(token).run_id)):
        task = task_of(token)
        decide(task.pk, answer, user=Guest(task.guest))
