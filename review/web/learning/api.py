"""The API's routes for example sets, and for revoking a decision."""

from datetime import datetime
from typing import Any, Literal

from ninja import Router, Status
from pydantic import BaseModel, Field

from engine import access
from engine.classifier import find_set, promote
from engine.web.api.schemas import Body
from review.learning.models import JobStatus
from review.learning.retraining import configure, request_retraining
from review.learning.reusing import revoke

router = Router(tags=["learning"])


class ModelOut(BaseModel):
    number: int
    rows: int = Field(description="The examples and decisions that it learned from.")
    decisions: int
    accuracy: float | None = Field(description="Cross-validated, on those rows.")
    trained_at: datetime


class RetrainingOut(BaseModel):
    id: int
    status: JobStatus
    model: int | None = Field(description="The version that it ended with.")
    trained: bool = Field(description="False if that version had learned all of it already.")
    error: str


class SetOut(BaseModel):
    name: str
    kind: str = Field(description="`texts` for `classify`, or `documents` for `extract`.")
    features: str | None = Field(description="Null for documents.")
    retrain_hours: int | None
    current: int | None = Field(description="The model of the nodes that pin none.")
    models: list[ModelOut]
    retraining: RetrainingOut | None = Field(description="The newest.")


class SetChanges(Body):
    features: Literal["tfidf", "embeddings"] | None = None
    retrain_hours: int | None = Field(None, description="Null ends the schedule. Left out, it stays.")


class Promotion(Body):
    model: int = Field(ge=1, lt=2**31)


class Revoked(BaseModel):
    runs: list[str] = Field(description="Those that have reused it. They are not rerun.")


@router.get("/examples/{name}", response=SetOut)
def read_set(request: Any, name: str) -> SetOut:
    access.require(request.auth, access.READ_FLOWS)
    return _set(name)


@router.patch("/examples/{name}", response=SetOut)
def change_set(request: Any, name: str, body: SetChanges) -> SetOut:
    """For admins. It holds from the next retraining on."""
    access.require(request.auth, access.READ_FLOWS)
    found = find_set(name)
    hours = body.retrain_hours if "retrain_hours" in body.model_fields_set else found.retrain_hours
    configure(name, features=body.features, retrain_hours=hours, user=request.auth)
    return _set(name)


@router.post("/examples/{name}/retrain", response={202: SetOut})
def retrain_set(request: Any, name: str) -> Status[SetOut]:
    """For admins. A worker trains a candidate in the background: read the set to see how that goes."""
    request_retraining(name, user=request.auth)
    return Status(202, _set(name))


@router.post("/examples/{name}/promote", response=SetOut)
def promote_model(request: Any, name: str, body: Promotion) -> SetOut:
    """For admins. Makes this the model of every node that pins none, with no certificate."""
    promote(name, body.model, user=request.auth)
    return _set(name)


@router.post("/tasks/{int:task_id}/revoke", response=Revoked)
def revoke_decision(request: Any, task_id: int) -> Revoked:
    """For operators. No decision so far on this task's input is reused or learned from again."""
    return Revoked(runs=revoke(task_id, user=request.auth))


def _set(name: str) -> SetOut:
    found = find_set(name)
    models = list(found.versions.defer("arrays").order_by("number"))
    newest = found.retrainings.order_by("id").last()
    return SetOut(
        name=found.name,
        kind=found.kind,
        features=None if found.holds_documents else found.features,
        retrain_hours=found.retrain_hours,
        current=next((each.number for each in models if each.pk == found.current_id), None),
        models=[ModelOut.model_validate(each, from_attributes=True) for each in models],
        retraining=RetrainingOut.model_validate(newest, from_attributes=True) if newest else None,
    )
