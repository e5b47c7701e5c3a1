"""The API's routes for tasks."""

from typing import Any
from uuid import UUID

from django.http import HttpResponse
from ninja import Router
from pydantic import BaseModel, Field

from engine.api.answers import answer
from engine.api.paging import Limit
from engine.api.schemas import Body
from engine.core.answers import Answer
from engine.core.states import Action, Reason
from engine.core.values import JsonObject
from review import access, claims, deciding, listing
from review.models import TaskStatus
from review.serializing import tasks_json

router = Router(tags=["tasks"])


class NextRequest(Body):
    queue: str | None = None


class DecisionRequest(Body):
    action: Action
    output: JsonObject | None = Field(None, description="For `edit`: the step's whole output.")
    input: JsonObject | None = Field(
        None, description="For `retry`, or `edit` on an approval: the whole input."
    )
    comment: str | None = None


class Decision(BaseModel):
    action: Action
    by: str | None
    by_deadline: bool
    input: JsonObject | None
    output: JsonObject | None
    comment: str
    at: str


class Task(BaseModel):
    id: int
    run: str
    flow: str
    node: str
    queue: str
    status: TaskStatus
    reason: Reason
    prompt: str
    input: JsonObject | None
    output: JsonObject | None = Field(description="The proposal.")
    confidence: float | None
    error: JsonObject | None
    upstream: JsonObject = Field(description="Every ancestor's output, by name.")
    priority: int
    deadline: str | None
    created_at: str
    closed_at: str | None
    claimed_by: str | None
    claimed_until: str | None
    decision: Decision | None


class TaskList(BaseModel):
    items: list[Task]
    next: str | None


@router.get("/tasks", response=TaskList)
def list_tasks(
    request: Any,
    status: TaskStatus = TaskStatus.OPEN,
    queue: str | None = None,
    run: UUID | None = None,
    cursor: str | None = None,
    limit: Limit = 50,
) -> HttpResponse:
    """Open tasks come by priority, then deadline, then age; the others, newest first."""
    page = listing.list_tasks(request.auth, status=status, queue=queue, run=run, cursor=cursor, limit=limit)
    return answer({"items": tasks_json(page.items), "next": page.next})


@router.post("/tasks/next", response={200: Task, 204: None})
def claim_next_task(request: Any, body: NextRequest | None = None) -> HttpResponse:
    """Claims the most urgent task that nobody holds. 204 if there is none."""
    task = claims.claim_next(request.auth, queue=body.queue if body else None)
    return answer(tasks_json([task])[0]) if task else HttpResponse(status=204)


@router.get("/tasks/{int:task_id}", response=Task)
def read_task(request: Any, task_id: int) -> HttpResponse:
    return answer(tasks_json([access.readable_task(request.auth, task_id)])[0])


@router.post("/tasks/{int:task_id}/decision", response=Task)
def decide_task(request: Any, task_id: int, body: DecisionRequest) -> HttpResponse:
    """409 if the task is closed, or someone else holds it."""
    given = Answer(action=body.action, output=body.output, input=body.input, comment=body.comment or "")
    return answer(tasks_json([deciding.decide(task_id, given, user=request.auth)])[0])
