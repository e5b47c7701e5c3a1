"""The bodies and the answers of the routes that rerun runs."""

from typing import Annotated, Literal
from uuid import UUID

from pydantic import BaseModel, BeforeValidator, Field, StrictBool

from engine.core.values import JsonObject
from engine.web.api.schemas import Body


def _version(value: object) -> object:
    if value is None or value == "latest" or (type(value) is int and value > 0):
        return value
    raise ValueError('It must be the number of a version, or "latest".')


_Version = Annotated[
    int | Literal["latest"] | None,
    BeforeValidator(_version),
    Field(description="The version of its flow to which the run moves."),
]


class RerunBody(Body):
    node: str | None = Field(None, description="It is optional with `version`.")
    version: _Version = None
    output: JsonObject | None = None
    input: JsonObject | None = None
    confirm_effects: StrictBool = False
    dry_run: StrictBool = False
    preview: str | None = None


class RetryBody(Body):
    ids: list[UUID] = Field(fail_fast=True)
    version: _Version = None
    confirm_effects: StrictBool = False
    previews: JsonObject = Field(
        {}, description="Those of an earlier answer: the failures that are confirmed."
    )


class DiscardedOut(BaseModel):
    node: str
    by: str | None
    action: str | None
    comment: str


class ImpactOut(BaseModel):
    affected: list[str]
    effects: list[str]
    decisions: list[DiscardedOut]
    preview: str


class ChangedCallOut(BaseModel):
    node: str
    approval: str
    before: JsonObject | None
    after: JsonObject | None


class MoveImpactOut(ImpactOut):
    version: int
    removed: list[str]
    changed: list[ChangedCallOut]


class Retried(BaseModel):
    retried: list[UUID]
    refused: dict[UUID, str]
    previews: dict[UUID, str]
