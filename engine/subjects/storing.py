"""Stores a run's subject: with the run if its input tells it, and otherwise with the steps that do."""

import logging
from collections.abc import Iterable, Iterator, Sequence, Set
from contextlib import contextmanager
from uuid import UUID

from django.db import transaction

from engine.core.definition.plan import Plan
from engine.core.errors import InvalidInput, ToolError
from engine.core.events import key_as_text
from engine.core.scheduling.evaluation import evaluate
from engine.core.scheduling.tree import Tree
from engine.core.states import ENDED, SETTLED, StepStatus
from engine.core.values import JsonObject, load
from engine.flows import versions
from engine.hooks.commits import ChangedRun, Changes
from engine.models.subjects import RunSubject

_log = logging.getLogger("toolsnode.subjects")
_ROWS_A_STATEMENT = 2000


def is_known_at_start(plan: Plan) -> bool:
    """Whether the flow has a subject that reads no node."""
    return plan.subject is not None and not _nodes_read(plan)


@contextmanager
def storing_subjects(fields: JsonObject, ids: Sequence[UUID], inputs: Sequence[str]) -> Iterator[None]:
    """Insert new runs in this block. `fields` are the columns that they share."""
    plan = versions.plan_of(fields["version_id"], fields["pins"])
    if not is_known_at_start(plan):
        yield
        return
    rows = []
    for run_id, text in zip(ids, inputs, strict=True):
        run = run_scope(run_id, fields["version_id"], fields["started_by_id"])
        if subject := subject_from(plan, {"input": load(text), "run": run}):
            rows.append(RunSubject(run_id=run_id, subject=subject))
    with transaction.atomic():
        RunSubject.objects.bulk_create(rows, batch_size=_ROWS_A_STATEMENT)
        yield


def run_scope(run_id: UUID, version_id: int, user_id: object) -> JsonObject:
    """What a subject can read of `run` without the run's steps."""
    flow, version = versions.label_of(version_id)
    return {"id": str(run_id), "flow": flow, "version": version, "user_id": user_id}


def subject_from(plan: Plan, scope: JsonObject) -> str | None:
    """None if the expression fails on these values, or gives no subject."""
    assert plan.subject
    try:
        return _as_text(plan, plan.subject.evaluate(scope))
    except ToolError:
        return None


def store_subjects(trees: Iterable[Tree]) -> None:
    """Call it with the runs' rows locked. An earlier subject of a run stays, but is no longer current."""
    found = {UUID(tree.run.id): subject for tree in trees if (subject := _subject_of(tree))}
    if found:
        RunSubject.objects.filter(run__in=found).update(is_current=False)
        RunSubject.objects.bulk_create(
            [RunSubject(run_id=run_id, subject=subject) for run_id, subject in found.items()],
            update_conflicts=True,
            unique_fields=["subject", "run"],
            update_fields=["is_current"],
        )


class SubjectParticipant:
    """See `engine.hooks.commits`. A run whose flow has no subject costs it one look at the plan."""

    def is_needed(self, changes: Changes) -> bool:
        return any(_may_change(run) for run in changes.runs if run.tree.plan.subject)

    def write(self, changes: Changes, written: Set[str]) -> None:
        store_subjects(run.tree for run in changes.runs if run.record.id in written and _may_change(run))

    def on_corrupt_run(self, run_id: str) -> None:
        pass


def _may_change(run: ChangedRun) -> bool:
    tree = run.tree
    if tree.plan.subject is None:
        return False
    nodes = _nodes_read(tree.plan)
    if run.ends_run:
        return "run" in tree.plan.subject.names or not _have_settled(tree, nodes) or _any_changed(tree, nodes)
    return _any_changed(tree, nodes) and _have_settled(tree, nodes)


def _subject_of(tree: Tree) -> str | None:
    """A run that has ended gets what its expression makes of the nodes that did settle."""
    plan = tree.plan
    if plan.subject is None or not (tree.run.status in ENDED or _have_settled(tree, _nodes_read(plan))):
        return None
    try:
        subject = _as_text(plan, evaluate(tree, tree.root, plan.subject, flow=tree.root))
    except ToolError:
        return None
    # A node without a result reads as null, and `supplier-null` would be one subject of unrelated runs.
    statuses = {tree.root.members[name].step.status for name in _nodes_read(plan)}
    return None if subject and "null" in subject and statuses - {StepStatus.SUCCEEDED} else subject


def _nodes_read(plan: Plan) -> list[str]:
    return [name for name in plan.subject.names if name in plan.nodes] if plan.subject else []


def _any_changed(tree: Tree, nodes: list[str]) -> bool:
    return any(name in tree.changed for name in nodes)


def _have_settled(tree: Tree, nodes: list[str]) -> bool:
    return all(tree.root.members[name].step.status in SETTLED for name in nodes)


def _as_text(plan: Plan, value: object) -> str | None:
    if value is None or value == "":
        return None
    try:
        return key_as_text(value, "subject")
    except InvalidInput as error:
        _log.warning("A run of the flow '%s' has no subject. %s", plan.name, error)
        return None
