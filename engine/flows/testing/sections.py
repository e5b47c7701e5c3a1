"""The shape of a test file, key by key."""

from typing import Annotated, Literal

from pydantic import Field

from engine.core.definition.sections import Section
from engine.core.values import JsonObject

DEADLINE = "deadline"
"""In place of a decision: nobody answers until the task's deadline."""
TIMEOUT = "timeout"
"""In place of an event: none comes in time."""


class FlowTest(Section):
    flow: str | None = None
    description: str = ""
    input: JsonObject = {}
    outputs: JsonObject = {}
    errors: JsonObject = {}
    events: JsonObject = {}
    decisions: JsonObject = {}
    expect: JsonObject = {}


class Error(Section):
    message: str = "The test makes this call fail."
    kind: str | None = None
    retryable: bool | None = None
    outcome_unknown: bool = False


class Decision(Section):
    action: Literal["accept", "edit", "retry", "reject", "deadline"]
    output: JsonObject | None = None
    input: JsonObject | None = None
    by: str | Annotated[list[str], Field(min_length=1)] | None = None
    comment: str = ""
    confirm_effects: bool = False


class ExpectedRun(Section):
    status: Literal["succeeded", "failed", "waiting", "running"] | None = None
    output: JsonObject | None = None
    error: JsonObject | None = None
    steps: JsonObject = {}


class ExpectedStep(Section):
    status: Literal["succeeded", "failed", "skipped", "waiting", "cancelled", "pending", "running"] | None = (
        None
    )
    input: JsonObject | None = None
    output: JsonObject | None = None
    error: JsonObject | None = None
    attempts: int | None = None
    task: JsonObject | None = None
