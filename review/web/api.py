"""The API's routes for tasks."""

from dataclasses import asdict
from typing import Any, Literal
from uuid import UUID

from django.http import HttpResponse, StreamingHttpResponse
from ninja import Query, Router

from engine.actors import Actor
from engine.core.errors import Conflict, Fault, InvalidInput
from engine.core.limits import LIMITS
from engine.core.scheduling.answers import Answer
from engine.tabular.writing import download
from engine.transitions import ALWAYS, Condition
from engine.web.api.answers import answer
from engine.web.api.paging import Limit
from review.learning.chats import chat_rows
from review.models import Decision, TaskStatus
from review.tasks import access, assigning, bulk, claims, deciding, history, listing, retrying, undoing
from review.tasks.filters import Filters
from review.web.schemas import (
    AssignRequest,
    BulkRequest,
    BulkResults,
    DecisionRequest,
    NextRequest,
    RetryRequest,
    RetryResults,
    Task,
    TaskList,
)
from review.web.serializing import tasks_json

router = Router(tags=["tasks"])


@router.get("/tasks", response=TaskList)
def list_tasks(
    request: Any,
    filters: Query[Filters],
    status: TaskStatus = TaskStatus.OPEN,
    queue: str | None = None,
    run: UUID | None = None,
    cursor: str | None = None,
    limit: Limit = 50,
) -> HttpResponse:
    """Open tasks come by priority, then deadline, then age; the others, newest first."""
    page = listing.list_tasks(
        request.auth, status=status, queue=queue, run=run, cursor=cursor, limit=limit, filters=filters
    )
    return answer({"items": tasks_json(page.items, request.auth), "next": page.next})


@router.post("/tasks/next", response={200: Task, 204: None})
def claim_next_task(request: Any, body: NextRequest | None = None) -> HttpResponse:
    """Claims the most urgent task that nobody holds. 204 if there is none."""
    task = claims.claim_next(request.auth, queue=body.queue if body else None)
    return answer(tasks_json([task], request.auth)[0]) if task else HttpResponse(status=204)


@router.get("/tasks/{int:task_id}", response=Task)
def read_task(request: Any, task_id: int) -> HttpResponse:
    return _task(request, task_id)


@router.post("/tasks/{int:task_id}/decision", response=Task)
def decide_task(request: Any, task_id: int, body: DecisionRequest) -> HttpResponse:
    """409 if the task is closed, or someone else holds it."""
    return decided_task(decide_as_asked(task_id, body, request.auth), request.auth)


def decide_as_asked(
    task_id: int, body: DecisionRequest, user: Actor, only_if: Condition = ALWAYS
) -> Decision:
    given = Answer(action=body.action, output=body.output, input=body.input, comment=body.comment or "")
    return deciding.decide(
        task_id, given, user=user, seconds=body.seconds, confirm_effects=body.confirm_effects, only_if=only_if
    )


def decided_task(decision: Decision, user: Actor) -> HttpResponse:
    return answer(tasks_json([decision.task], user)[0])


@router.post("/tasks/decisions", response=BulkResults)
def decide_tasks(request: Any, body: BulkRequest) -> HttpResponse:
    """Accepts or rejects each task by itself, and gives each one's result."""
    results = bulk.decide_all(body.ids, body.action, body.comment or "", user=request.auth)
    return answer({"items": [asdict(each) for each in results]})


@router.post("/tasks/retry", response=RetryResults)
def retry_tasks(request: Any, body: RetryRequest) -> HttpResponse:
    """Retries each open error task that matches, by itself. It never repeats a `once` call."""
    selection = retrying.Selection(filters=body, queue=body.queue, opened_before=body.opened_before)
    result = retrying.retry_matching(
        selection, user=request.auth, limit=LIMITS.max_items, after=int(body.cursor or 0)
    )
    counts = {outcome.value: result.outcomes[outcome] for outcome in bulk.Outcome}
    refused = [asdict(each) for each in result.refused]
    return answer(
        {
            "retried": counts.pop("applied"),
            **counts,
            "refused": refused,
            "next": result.next and str(result.next),
        }
    )


@router.post("/tasks/{int:task_id}/undo", response=Task)
def undo_decision(request: Any, task_id: int) -> HttpResponse:
    """Takes back your own decision. 409 unless the queue's undo hold still has it."""
    undoing.undo(task_id, request.auth)
    return _task(request, task_id)


@router.post("/tasks/{int:task_id}/claim", response=Task)
def claim_task(request: Any, task_id: int) -> HttpResponse:
    """Claims the task, or renews your claim. 409 if it is closed or another's."""
    if not claims.claim(task_id, request.auth):
        raise Conflict(claims.conflict_message(access.readable_task(request.auth, task_id), request.auth))
    return _task(request, task_id)


@router.post("/tasks/{int:task_id}/assign", response=Task)
def assign_task(request: Any, task_id: int, body: AssignRequest) -> HttpResponse:
    """For operators. Keeps the task for one person, whoever had it."""
    assigning.assign(task_id, body.user, user=request.auth)
    return _task(request, task_id)


@router.post("/tasks/{int:task_id}/release", response=Task)
def release_task(request: Any, task_id: int) -> HttpResponse:
    """Ends your claim and assignment. An operator ends anybody's."""
    assigning.set_free(task_id, request.auth)
    return _task(request, task_id)


@router.get("/decisions/export")
def export_decisions(
    request: Any, format: Literal["csv", "jsonl", "chat"] = "csv", flow: str = "", node: str = ""
) -> StreamingHttpResponse:
    """One row a decision that you may read, oldest first.

    `chat`, for operators, is fine-tuning data, of one `node` if you name it. It leaves out the inputs that
    were drawn for audit: a model that had learned their answers could not be certified on them.
    """
    if format == "chat":
        return download(request, chat_rows(request.auth, flow=flow, node=node), "jsonl", (), name="chats")
    if node:
        raise InvalidInput(Fault(("node",), "Only the format `chat` is exported by node."))
    return download(
        request, history.export_rows(request.auth, flow=flow), format, history.COLUMNS, name="decisions"
    )


def _task(request: Any, task_id: int) -> HttpResponse:
    return answer(tasks_json([access.readable_task(request.auth, task_id)], request.auth)[0])
