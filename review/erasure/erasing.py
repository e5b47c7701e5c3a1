"""Erases runs a few at a time. Each transaction takes its runs whole, so a repeat finds just the rest."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from uuid import UUID

from django.db import transaction
from django.urls import reverse
from django.utils.translation import gettext as _

from engine import erasure
from engine.actors import Actor
from engine.core.errors import Conflict
from engine.core.values import JsonObject, digest
from engine.runtime.live import announce
from review.erasure.learned import erase_learned
from review.models import Decision, DecisionAttachment, Task, TaskAttachment
from review.notices.rewriting import leave_out_of_digests
from review.tasks.queues import topics

RUNS_A_TRANSACTION = 100
_MOST_REFUSALS_SHOWN = 20


@dataclass
class Report:
    runs: list[UUID]
    refusals: dict[UUID, str] = field(default_factory=dict)
    """Only a dry run reports these. An erasure raises them."""
    other_spellings: list[str] = field(default_factory=list)
    """Subjects that may be the same person, and whose runs stay."""
    tasks: int = 0
    decisions: int = 0
    models: set[str] = field(default_factory=set)
    erased: erasure.Erased = field(default_factory=erasure.Erased)

    @property
    def preview(self) -> str:
        """Stands for these very runs."""
        return digest(list(map(str, self.runs)))

    def as_json(self) -> JsonObject:
        erased = self.erased
        return {
            "runs": list(map(str, self.runs)),
            "tasks": self.tasks,
            "decisions": self.decisions,
            "attachments": len(erased.attachments),
            "events": len(erased.events),
            "files": len(erased.files),
            "messages": len(erased.messages),
            "unsent_messages": sum(not is_sent for is_sent in erased.messages.values()),
            "kept_attachments": sorted(map(str, erased.kept_attachments)),
            "kept_events": len(erased.kept_events),
            "models": sorted(self.models),
        }


class Unfinished(Conflict):
    def __init__(self, refusals: dict[UUID, str], erased: int = 0) -> None:
        lines = [f"{run_id}: {why}" for run_id, why in sorted(refusals.items())[:_MOST_REFUSALS_SHOWN]]
        facts = {"erased": erased, "count": len(refusals)}
        heading = _("Runs erased: %(erased)d. Runs that cannot be erased yet: %(count)d.") % facts
        super().__init__("\n".join([heading, *lines]))


def erase(
    target: str | UUID, *, user: Actor, dry_run: bool = False, preview: str | None = None, vacuum: bool = True
) -> Report:
    """Erases the runs of a subject, or the run with an id. If any is unfinished, it erases none.

    With the `preview` of a dry run, it refuses unless the runs are still those.
    """
    erasure.require_eraser(user)
    report = Report(erasure.runs_to_erase(target))
    if preview is not None and report.runs and preview != report.preview:
        raise Conflict(_("The runs have changed since your preview, so nothing was erased. Look again."))
    for _start, run_ids in _pages(report.runs):
        report.refusals |= erasure.refusals(run_ids)
    if report.refusals:
        if dry_run:
            return report
        raise Unfinished(report.refusals)
    for start, run_ids in _pages(report.runs):
        if start:
            time.sleep(0.05)  # SQLite's writers do not queue: without a gap, none would get a turn.
        with erasure.locked_for_erasure(run_ids):
            if refusals := erasure.refusals(run_ids):
                raise Unfinished(refusals, 0 if dry_run else start)
            _erase_runs(run_ids, report, user)
            if dry_run:  # It does the same work and undoes it, so that the two cannot drift apart.
                transaction.set_rollback(True)
    if isinstance(target, str):
        report.other_spellings = erasure.other_spellings(target)
    if not dry_run:
        erasure.finish_erasure(vacuum=vacuum)
    return report


def _pages(run_ids: list[UUID]) -> Iterator[tuple[int, list[UUID]]]:
    for start in range(0, len(run_ids), RUNS_A_TRANSACTION):
        yield start, run_ids[start : start + RUNS_A_TRANSACTION]


def _erase_runs(run_ids: list[UUID], report: Report, user: Actor) -> None:
    tasks = Task.objects.filter(run__in=run_ids)
    rows = list(tasks.values_list("id", "run", "flow__name", "queue"))
    attachments = {
        *TaskAttachment.objects.filter(task__in=tasks).values_list("attachment", flat=True),
        *DecisionAttachment.objects.filter(decision__task__in=tasks).values_list("attachment", flat=True),
    }
    models = erase_learned(tasks)
    report.models |= models
    report.tasks += len(rows)
    leave_out_of_digests(run_ids)
    report.decisions += tasks.only("id").delete()[1].get(Decision._meta.label, 0)
    erasure.erase_runs(
        run_ids,
        report.erased,
        user=user,
        models=sorted(models),
        task_flows={run_id: flow for _id, run_id, flow, _queue in rows},
        task_paths=[reverse("review:task", args=[id]) for id, *_rest in rows],
        task_attachments=attachments,
    )
    announce(*topics(queue for *_rest, queue in rows))
