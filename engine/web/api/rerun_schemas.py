"""The bodies and the answers of the routes that rerun runs."""

from uuid import UUID

from pydantic import BaseModel, Field, StrictBool

from engine.core.values import JsonObject
from engine.web.api.schemas import Body


class RerunBody(Body):
    node: str
    output: JsonObject | None = None
    input: JsonObject | None = None
    confirm_effects: StrictBool = False
    dry_run: StrictBool = False
    preview: str | None = None


class RetryBody(Body):
    ids: list[UUID] = Field(fail_fast=True)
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


class Retried(BaseModel):
    retried: list[UUID]
    refused: dict[UUID, str]
    previews: dict[UUID, str]
