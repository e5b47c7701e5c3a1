"""The bodies of the API's requests about tasks, and of its answers."""

from datetime import UTC, datetime
from typing import Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, StrictBool

from engine.core.states import Action, Reason
from engine.core.values import JsonObject
from engine.web.api.schemas import Body
from review.models import DecisionState, TaskStatus
from review.tasks.bulk import Outcome
from review.tasks.filters import Filters


class NextRequest(Body):
    queue: str | None = None


class DecisionRequest(Body):
    action: Action
    output: JsonObject | None = Field(None, description="For `edit`: the step's whole output.")
    input: JsonObject | None = Field(
        None, description="For `retry`, or `edit` on an approval: the whole input."
    )
    comment: str | None = None
    confirm_effects: StrictBool = Field(False, description="For an operator's `retry`: repeat a `once` call.")
    seconds: float | None = Field(None, ge=0, allow_inf_nan=False, description="How long the person took.")


class AssignRequest(Body):
    user: str


class BulkRequest(Body):
    ids: list[int] = Field(fail_fast=True)
    action: Literal["accept", "reject"]
    comment: str | None = None


class BulkResult(BaseModel):
    id: int
    status: int = Field(description="200, or the status with which this one was refused.")
    detail: str | None
    outcome: Outcome | None = Field(description="Whether the answer is in effect, or what it waits for.")


class BulkResults(BaseModel):
    items: list[BulkResult]


class RetryRequest(Filters):
    model_config = ConfigDict(extra="forbid")

    opened_before: AwareDatetime = Field(
        gt=datetime.fromtimestamp(0, UTC), description="Now, as a rule. Keep it when you send this again."
    )
    queue: str | None = None
    cursor: str | None = Field(None, pattern="^[0-9]{1,18}$")


class RetryRefusal(BaseModel):
    detail: str
    count: int
    ids: list[int] = Field(description="The first ten.")


class RetryResults(BaseModel):
    retried: int
    held: int
    awaiting_quorum: int
    disputed: int
    refused: list[RetryRefusal]
    next: str | None


class Decision(BaseModel):
    action: Action
    by: str | None = Field(description="A user's name, or a guest's address.")
    by_guest: bool
    by_deadline: bool
    input: JsonObject | None
    output: JsonObject | None
    comment: str
    at: str
    state: DecisionState
    undo_until: str | None
    bulk: bool
    simulated: bool
    reused_from: int | None
    revoked_at: str | None
    seconds: float | None


class Task(BaseModel):
    id: int
    run: str
    flow: str
    node: str
    queue: str
    status: TaskStatus
    reason: Reason = Field(description="On an audited node, `check` for all but operators.")
    drawn: bool | None = Field(description="Whether it was drawn for an audit. Null for all but operators.")
    prompt: str
    input: JsonObject | None
    output: JsonObject | None = Field(description="The proposal.")
    confidence: float | None
    error: JsonObject | None
    repeats: str | None = Field(description="The step of the `once` call that approving this would repeat.")
    upstream: JsonObject = Field(description="Every ancestor's output, by name.")
    priority: int
    deadline: str | None
    created_at: str
    closed_at: str | None
    claimed_by: str | None
    claimed_until: str | None
    assignee: str | None
    guest: str | None = Field(description="The address of a person who may decide it without an account.")
    excludes_you: bool = Field(description="You decided a node that its `exclude_deciders_of` names.")
    routing_problem: str | None = Field(description="Why it is in the queue `(operators)`.")
    overdue: bool
    quorum: int
    disputed: bool = Field(description="The answers disagree, so it waits for an operator.")
    settles_at: str | None = Field(description="When its held decision takes effect.")
    answers: list[Decision] = Field(description="Those that you may see.")
    earlier_answers: list[Decision] = Field(description="Of an open task: those before a retry or a rerun.")
    decision: Decision | None = Field(description="The one that took effect.")


class TaskList(BaseModel):
    items: list[Task]
    next: str | None
