"""What the engine asks of the `review` app, which installs its answers here as it starts.

Tasks are opened and closed by a participant in each commit: see `engine.hooks.commits`.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar
from uuid import UUID

from django.db.models import QuerySet

from engine.actors import Actor
from engine.core.definition.plan import NodePlan, Plan
from engine.core.definition.sections import Review
from engine.core.scheduling.reruns import Discarded
from engine.core.states import Action, Reason
from engine.core.values import JsonObject
from engine.models import Attachment, Run


@dataclass(frozen=True, kw_only=True)
class PausedStep:
    """A step that waits for a person.

    `(run_id, step, ticket)` names one question. It comes again when a rerun reopens the question, or
    a deadline moves it to another queue.
    """

    run_id: UUID
    flow_id: int
    step: str
    ticket: int
    reason: Reason
    queue: str
    prompt: str
    input: JsonObject | None
    output: JsonObject | None
    confidence: float | None
    error: JsonObject | None
    """The error's `kind`, `message` and `retryable`, without its traceback."""
    deadline: float | None
    """Unix time."""
    policy: Review
    plan: Plan
    run_input: JsonObject
    upstream: JsonObject
    """The outputs of the step's ancestors, by name. Like the input, they are shared and must not change."""
    started_by: Any = None
    """The id of the user who started the run."""
    node: NodePlan | None = None
    fell_back: bool = False
    """Whether the node's fallback tool has taken over."""
    path: str = ""
    """The node's path, such as `outer.judge`. It is the step's name without the numbers of items."""
    repeats: str | None = None
    """Of an agent's call that needs approval: the step of the `once` call that it would repeat."""
    neutral: bool = False
    drawn: bool = False
    passable: bool = False
    """`neutral`, `drawn` and `passable` are explained in `engine.core.scheduling.step_state.Pause`."""
    priority: int = 0
    quorum: int = 1
    first_queue: str = ""
    """The queue before any escalation."""
    is_routed: bool = False
    """Whether the node has any of the keys below, or an expression for its queue or one of its numbers."""
    queue_is_computed: bool = False
    assignee: str = ""
    guest: str = ""
    excluded: tuple[str, ...] = ()
    problem: str = ""
    """These four are explained in `engine.core.scheduling.step_state.Route`."""
    excluded_steps: tuple[str, ...] = ()
    """The steps that `review.exclude_deciders_of` names."""


@dataclass(frozen=True, kw_only=True)
class ClosedStep:
    """A question that no longer stands: it was answered, or its step was cancelled or replaced."""

    run_id: UUID
    step: str
    ticket: int
    deadline_action: Action | None
    """What was done in a person's place, if the deadline closed it."""


@dataclass(frozen=True, kw_only=True)
class TaskStep:
    """A step that has, or had, a task in this queue."""

    run_id: UUID
    step: str
    queue: str
    is_approval: bool


class Answers(Protocol):
    """What people have answered to runs' tasks."""

    def overrule(self, run_id: UUID, step: str) -> None:
        """Records that an operator has replaced the step's output, so its earlier decisions are outdated."""

    def unsettled_answers(self, run_id: UUID) -> list[Discarded]:
        """The answers to the run's tasks that wait for a quorum, or for the end of an undo hold."""

    def is_for_operators(self, run_id: UUID, step: str, ticket: int) -> bool:
        """Whether the task has opened for operators alone, because it could not be routed."""

    def answerers(self, run_ids: Sequence[UUID]) -> dict[tuple[UUID, str, int], list[str]]:
        """The names of the people who answered each settled task of the runs, by run, step and ticket."""


class Labels(Protocol):
    def for_node(self, flow: str, node: str) -> Iterator[tuple[JsonObject, JsonObject]]:
        """The inputs of a node that may be learned from, with people's answers, newest first."""


class TaskAccess(Protocol):
    """Which tasks a user may read. That decides what a reviewer may see of a run."""

    def runs_behind_tasks(self, user: Actor, runs: QuerySet[Run]) -> QuerySet[Run]:
        """The runs that the user may read because they have, or had, a task in one of the user's queues."""

    def task_rows(self) -> QuerySet[Any]:
        """The run, step, queue and reason of every task, for use inside another query."""

    def readable_queues(self, user: Actor) -> list[str] | None:
        """The queues whose tasks the user may read, or None for all."""

    def task_steps(self, run_ids: Sequence[UUID]) -> list[TaskStep]:
        """The runs' tasks, open or not. One item of a map stands for the others with a task like its own."""

    def item_task_steps(self, run_id: UUID, items: Collection[str], *, inside: bool) -> list[TaskStep]:
        """The tasks of these outermost items, and with `inside` those of the steps in them too."""

    def task_urls(self, user: Actor, run_id: UUID, steps: Collection[str]) -> dict[str, str]:
        """The pages of these steps' open tasks that the user may read, by step."""

    def may_decide(self, user: Actor) -> bool: ...

    def shown_attachments(self, user: Actor, among: Sequence[Attachment]) -> list[Attachment]:
        """Those that the user sees in a task, or in the run behind one, which holds them."""


_T = TypeVar("_T")


class Hook(Generic[_T]):
    """The one implementation of a protocol. An app installs it in its `ready`."""

    def install(self, implementation: _T) -> None:
        self._implementation = implementation

    def get(self) -> _T:
        return self._implementation


answers: Hook[Answers] = Hook()
labels: Hook[Labels] = Hook()
task_access: Hook[TaskAccess] = Hook()
