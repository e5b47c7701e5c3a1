"""The bodies of requests, and the shapes of answers for the API's documentation."""

from datetime import datetime
from typing import Any
from uuid import UUID

from pydantic import BaseModel, ConfigDict, Field, RootModel

from engine.core.states import RunStatus, Source, StepStatus, WaitKind
from engine.core.values import JsonObject


class Body(BaseModel):
    """A misspelt key is refused, not ignored."""

    model_config = ConfigDict(extra="forbid")


class Definition(RootModel[JsonObject]):
    pass


class StartBody(Body):
    input: JsonObject = {}
    idempotency_key: str | None = None


class BulkStartBody(Body):
    inputs: list[Any]
    idempotency_key: str | None = None


class Published(BaseModel):
    name: str
    version: int


class FlowOut(Published):
    definition: JsonObject


class Started(BaseModel):
    ids: list[UUID]


class StepOut(BaseModel):
    status: StepStatus
    withheld: bool
    input: JsonObject | None
    output: JsonObject | None
    source: Source | None
    attempts: int
    error: JsonObject | None
    proposal: JsonObject | None
    reused_from: int | None
    started_at: datetime | None
    finished_at: datetime | None
    feedback: list[JsonObject]
    history_count: int
    history: list[JsonObject] | None = Field(description="Null if it is long. Its own route then has it.")


class NamedStep(StepOut):
    name: str


class StepPage(BaseModel):
    items: list[NamedStep]
    next: str | None


class HistoryPage(BaseModel):
    items: list[JsonObject]
    next: str | None


class WaitOut(BaseModel):
    node: str
    kind: WaitKind
    until: datetime | None


class UsageOut(BaseModel):
    prompt_tokens: int
    completion_tokens: int
    cost: float | None = Field(description="Null if any of the run's requests had no price.")


class RunSummary(BaseModel):
    id: UUID
    flow: str
    version: int
    subject: str | None = Field(description="Whom the run is about, once its flow's `subject` can tell.")
    status: RunStatus
    waiting_for: list[WaitOut]
    input: JsonObject
    output: JsonObject | None
    error: JsonObject | None
    usage: UsageOut | None = Field(description="Null for a reviewer, and for a scoped token.")
    created_at: datetime
    finished_at: datetime | None
    withheld: bool


class RunOut(RunSummary):
    steps: dict[str, StepOut]
    steps_next: str | None = Field(description="Unless `steps` has them all, the cursor of the others.")


class RunPage(BaseModel):
    items: list[RunSummary]
    next: str | None
