"""Stores what has changed in any number of runs, as one transaction."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from uuid import UUID

from django.db import transaction

from engine.core.scheduling.paths import node_path
from engine.core.scheduling.pausing import policy_of
from engine.core.scheduling.steps import Step
from engine.core.scheduling.tree import Tree, TreeNode
from engine.core.states import ENDED, Action, Reason, RunStatus
from engine.core.values import JsonObject, load, load_optional
from engine.flows import versions
from engine.flows.requirements import Lack
from engine.hooks import review
from engine.runtime import live
from engine.transitions.leaving import mark_left
from engine.transitions.records import RunRecord, limit_idling
from engine.transitions.statements import write_fenced, write_step_fenced
from engine.triggers.callbacks import call_back


@dataclass(slots=True)
class Commit:
    record: RunRecord
    tree: Tree
    release: bool = False
    """Whether to give up the lease, if there is one, and make the run due at `due_at`."""
    due_at: float | None = None
    lack: Lack | None = None
    """With `release`: what the run's ready steps need, and this worker does not have."""


def commit_runs(commits: Sequence[Commit]) -> set[str]:
    """Returns the ids of the runs written. Any other has changed, or changed hands, since it was read."""
    runs = [_run_row(commit) for commit in commits]
    tree_nodes = [
        (commit.record, tree_node) for commit in commits for tree_node in commit.tree.changed.values()
    ]
    steps = [_step_row(record.id, tree_node.step) for record, tree_node in tree_nodes]
    questions = [
        (record, tree_node)
        for record, tree_node in tree_nodes
        if tree_node.step.question != tree_node.step.stored_question
    ]
    endings = [each.record.id for each in commits if each.record.has_callback and _ends(each)]
    left = [(each.record, each.lack) for each in commits if each.lack]
    if questions or endings or left:
        with transaction.atomic(savepoint=False):
            limit_idling()
            written = write_fenced(runs, steps)
            trees = {each.record.id: each.tree for each in commits}
            _tell_desk(
                [(record, tree_node) for record, tree_node in questions if record.id in written], trees
            )
            call_back(written.intersection(endings))
            mark_left([(record, lack) for record, lack in left if record.id in written])
    elif len(runs) == len(steps) == 1 and _goes_on_as_stored(commits[0]):
        written = write_step_fenced(runs[0], steps[0])
    else:
        written = write_fenced(runs, steps)

    topics = {live.run_topic(run_id) for run_id in written}
    for _, tree_node in questions:
        tree_node.step.stored_question = tree_node.step.question
    for commit in commits:
        record, run = commit.record, commit.tree.run
        if record.id in written:
            if record.status != run.status:
                topics |= {live.RUNS, live.ended_or_waiting_topic(record.id)}
            record.status, record.shared_data = run.status, run.shared_data
            record.revision += 1
            commit.tree.changed.clear()
    live.announce(*topics)
    return written


def _ends(commit: Commit) -> bool:
    return commit.tree.run.status in ENDED and commit.record.status not in ENDED


def _goes_on_as_stored(commit: Commit) -> bool:
    """A running run has no output, error or end to store."""
    record, run = commit.record, commit.tree.run
    return (
        not commit.release
        and run.status == record.status == RunStatus.RUNNING
        and run.shared_data is record.shared_data
    )


def _run_row(commit: Commit) -> JsonObject:
    record, run = commit.record, commit.tree.run
    return {
        "id": record.id,
        "lease": record.lease,
        "revision": record.revision,
        "status": str(run.status),
        "output": run.output,
        "error": run.error,
        "shared_data": None if run.shared_data is record.shared_data else run.shared_data,
        "finished_at": run.finished_at,
        "release": commit.release,
        "due_at": commit.due_at,
    }


def _step_row(run_id: str, step: Step) -> JsonObject:
    row = {  # A member of an enum would take `as_json` longer than all the rest.
        "run_id": run_id,
        "name": step.name,
        "status": str(step.status),
        "input": step.input,
        "output": step.output,
        "source": step.source and str(step.source),
        "attempts": step.attempts,
        "started_at": step.started_at,
        "finished_at": step.finished_at,
        "epoch": step.epoch,
    }
    notes = step.state.encode()
    if notes or step.error or step.history or step.wake_at:
        row |= {"error": step.error, "wake_at": step.wake_at, "notes": notes, "history": step.history}
    return row


def _tell_desk(questions: list[tuple[RunRecord, TreeNode]], trees: dict[str, Tree]) -> None:
    closed, paused = [], []
    parsed = cache(load)  # The items of a map share their run's input.
    for record, tree_node in questions:
        if versions.is_test(
            record.version_id
        ):  # Its admin answers in the editor, and no reviewer hears of it.
            continue
        before, now = tree_node.step.stored_question, tree_node.step.question
        if before and (now is None or now[0] != before[0]):
            closed.append(_closed(record, tree_node.step, before[0]))
        if now:
            paused.append(_paused(record, tree_node, trees[record.id], parsed(record.input)))
    if closed:
        review.current().close_tasks(closed)
    if paused:
        review.current().open_tasks(paused)


def _closed(record: RunRecord, step: Step, ticket: int) -> review.ClosedStep:
    decision = step.state.decision
    action = (
        Action(decision["action"])
        if decision and decision["by"] is None and decision["ticket"] == ticket
        else None
    )
    return review.ClosedStep(run_id=UUID(record.id), step=step.name, ticket=ticket, deadline_action=action)


def _paused(record: RunRecord, tree_node: TreeNode, tree: Tree, run_input: JsonObject) -> review.PausedStep:
    step = tree_node.step
    pause = step.pause
    error = step.error and {key: value for key, value in load(step.error).items() if key != "traceback"}
    ancestors = (name for name in tree.plan.ancestors(step.name) if name in tree.by_name)
    return review.PausedStep(
        run_id=UUID(record.id),
        flow_id=record.flow_id,
        step=step.name,
        ticket=step.state.ticket,
        reason=Reason(pause["reason"]),
        queue=pause["queue"],
        prompt=pause["prompt"],
        input=load_optional(step.input),
        output=step.state.proposal,
        confidence=pause["confidence"],
        error=error or None,
        deadline=pause.get("until"),
        policy=policy_of(tree_node),
        plan=tree.plan,
        run_input=run_input,
        upstream={name: tree.by_name[name].step.result for name in ancestors},
        started_by=record.user_id,
        node=tree_node.node,
        fell_back=step.state.uses_fallback,
        path=node_path(tree_node),
        neutral=pause.get("neutral", False),
        drawn=pause.get("drawn", False),
        passable=pause.get("passable", False),
    )
