"""Lists of runs, as pages and the API show them."""

from collections.abc import Sequence
from dataclasses import dataclass
from uuid import UUID

from django.db.models import F, Q, Value
from django.db.models.lookups import StartsWith

from engine import access
from engine.actors import Actor
from engine.core.errors import Fault, InvalidInput
from engine.core.states import RunStatus
from engine.core.values import dump
from engine.models import Flow, Run, Upload
from engine.runs.page_sizes import StoredBytes, first_that_fit
from engine.runs.searching import about, matching
from engine.runs.visibility import Visibility, visibilities
from engine.subjects.reading import subjects_of

_REJECTED = dump({"kind": "rejected"}).removesuffix("}")
"""How the stored error of a rejected run begins."""


@dataclass(frozen=True)
class Page:
    items: list[Run]
    next: str | None
    visibility: dict[UUID, Visibility]
    """What the user may see of each run."""
    subjects: dict[UUID, str]
    """Those that the user may see."""


def rejected_runs() -> Q:
    return Q(status=RunStatus.FAILED.value) & Q(StartsWith(F("error"), Value(_REJECTED)))


def list_runs(
    user: Actor,
    *,
    flow: str | None = None,
    status: str | None = None,
    rejected: bool | None = None,
    file: Upload | None = None,
    subject: str | None = None,
    search: str | None = None,
    cursor: str | None = None,
    limit: int = 50,
) -> Page:
    """The user's readable runs, newest first, each with only what the user may see of it.

    `search` is a subject, an id or an idempotency key.
    """
    runs = access.readable_runs(user).defer("shared_data").order_by("-id")
    if flow:
        # Filtering by the flow's id, not by its name, lets the database use the index on flow and id.
        flow_id = (
            Flow.objects.filter(name=flow).values_list("id", flat=True).first()
            if flow.isprintable()
            else None
        )
        runs = runs.filter(flow_id=flow_id) if flow_id else runs.none()
    if status:
        if status not in tuple(RunStatus):
            raise InvalidInput(Fault(("status",), f"It must be one of {', '.join(RunStatus)}."))
        runs = runs.filter(status=status)
    if rejected is not None:
        access.require(user, access.READ_RUNS)  # It would tell a reviewer of another queue's decision.
        runs = runs.filter(rejected_runs() if rejected else ~rejected_runs())
    if file:
        runs = runs.filter(id__gte=file.run_id(0), id__lt=file.run_id(file.good_rows))
    if subject is not None:
        runs = runs.filter(about(user, subject))
    if search:
        runs = runs.filter(matching(user, search))
    if cursor:
        try:
            runs = runs.filter(id__lt=UUID(cursor))
        except ValueError:
            raise InvalidInput(Fault(("cursor",), "It is not the `next` of an earlier page.")) from None
    ids = list(runs.values_list("id", flat=True)[: limit + 1])
    fitting = first_that_fit(ids[:limit], _sizes)
    found = list(runs.filter(id__in=fitting))
    shown = list(zip(found, visibilities(user, found), strict=True))
    return Page(
        items=[visibility.run(run) for run, visibility in shown],
        next=str(fitting[-1]) if len(ids) > len(fitting) else None,
        visibility={run.id: visibility for run, visibility in shown},
        subjects=subjects_of(run for run, visibility in shown if visibility.everything),
    )


def _sizes(run_ids: Sequence[UUID]) -> list[int]:
    sizes = dict(
        Run.objects.filter(id__in=run_ids).values_list("id", StoredBytes("input", "output", "error"))
    )
    return [sizes.get(run_id, 0) for run_id in run_ids]
