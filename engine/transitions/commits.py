"""Stores what has changed in any number of runs, as one transaction."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from django.db import transaction

from engine.core.scheduling.steps import StepData
from engine.core.scheduling.stored import StoredValue
from engine.core.scheduling.storing import mark_stored, update_summaries
from engine.core.scheduling.tree import Tree
from engine.core.states import ENDED, RunStatus
from engine.core.values import JsonObject
from engine.flows.requirements import UnmetRequirement
from engine.hooks.commits import Changes, participants
from engine.runtime import live, wakeups
from engine.sql.reads import limit_idle_time
from engine.sql.writes import (
    UNCHANGED,
    RelatedWrites,
    write_fenced,
    write_step_fenced,
    write_steps,
    write_with_related,
)
from engine.transitions.ended_runs import count_ended_runs
from engine.transitions.handover import record_handovers
from engine.transitions.history import store_replaced_results
from engine.transitions.records import RunRecord
from engine.usage.meter import UsageMeter


@dataclass(slots=True)
class Commit:
    """One run's changes: the row as it was read, and the tree that the scheduler has changed since."""

    record: RunRecord
    tree: Tree
    release: bool = False
    """Whether to give up the lease, if there is one, and make the run due at `due_at`."""
    due_at: float | None = None
    unmet: UnmetRequirement | None = None
    """With `release`: what the run's ready steps need, and this worker does not have."""
    wakes: bool = False
    """Whether to send a wake-up that names the run."""
    meter: UsageMeter | None = None
    """What the run's calls have used. Only the worker that has leased the run has it."""

    @property
    def ends_run(self) -> bool:
        return self.tree.run.status in ENDED and self.record.status not in ENDED


def commit_runs(commits: Sequence[Commit], related: RelatedWrites | None = None) -> set[str]:
    """Stores the runs, and returns the ids of those that were written.

    A run is not written if its revision or its lease has changed since it was read. On PostgreSQL, a commit
    that needs no participant is one statement with no transaction around it. `related` goes with a
    single commit, and only on PostgreSQL.
    """
    for commit in commits:
        update_summaries(commit.tree)
    runs = [_run_row(commit) for commit in commits]
    metered, tallies = [], []
    for commit, row in zip(commits, runs, strict=True):
        if commit.meter and (usage := commit.meter.unstored()):
            row["usage"] = usage.text
            metered.append((commit.meter, row))
            tallies += [each | {"run_id": row["id"]} for each in usage.tallies]
    changed = [(commit, tree_node) for commit in commits for tree_node in commit.tree.changed.values()]
    steps, rewritten = [], []
    for commit, tree_node in changed:
        step = tree_node.step
        if step.replaced or step.state.notes_with_proposal:
            rewritten.append((commit.record.id, step))
        else:
            steps.append(_step_row(commit.record.id, step))
    questions = [
        (commit, tree_node)
        for commit, tree_node in changed
        if tree_node.step.question != tree_node.step.stored_question
    ]
    changes = Changes(commits, questions)
    needed = [participant for participant in participants() if participant.is_needed(changes)]
    handovers = [(each.record, each.unmet) for each in commits if each.unmet]
    if needed or handovers or rewritten:
        with transaction.atomic(savepoint=False), _reading_own_writes(commits):
            limit_idle_time()
            written = (
                write_with_related(runs[0], steps, related) if related else write_fenced(runs, steps, tallies)
            )
            _rewrite([each for each in rewritten if each[0] in written])
            for participant in needed:
                participant.write(changes, written)
            record_handovers([(record, unmet) for record, unmet in handovers if record.id in written])
    elif related:
        written = write_with_related(runs[0], steps, related)
    elif len(runs) == len(steps) == 1 and not metered and _goes_on_as_stored(commits[0]):
        written = write_step_fenced(runs[0], steps[0])
    else:
        written = write_fenced(runs, steps, tallies)

    for commit in commits:  # First, so that the workers hear of a commit before the pages do.
        if commit.wakes and commit.record.id in written:
            wakeups.wake(commit.record.id)
    topics = {live.run_topic(run_id) for run_id in written}
    for run_id, step in rewritten:
        if run_id in written:
            step.replaced = ()
    for _, tree_node in questions:
        tree_node.step.stored_question = tree_node.step.question
    for meter, row in metered:
        if row["id"] in written:
            meter.stored = row["usage"]
    ended = []
    for commit in commits:
        record, run = commit.record, commit.tree.run
        if record.id in written:
            if record.status != run.status:
                if commit.ends_run:
                    ended.append((record.version_id, str(run.status)))
                topics |= {live.RUNS, live.ended_or_waiting_topic(record.id)}
            record.status, record.shared_data = run.status, run.shared_data
            record.revision += 1
            mark_stored(commit.tree)
    live.announce(*topics)
    if ended:
        count_ended_runs(ended)
    return written


@contextmanager
def _reading_own_writes(commits: Sequence[Commit]) -> Iterator[None]:
    """Lets the trees read values after the transaction has raised their runs' revisions."""
    sources = [commit.tree.source for commit in commits if commit.tree.source]
    for source in sources:
        source.checks_revision = False
    try:
        yield
    finally:
        for source in sources:
            source.checks_revision = True


def _rewrite(steps: list[tuple[str, StepData]]) -> None:
    """Writes the steps whose history or new row needs values of their old row, a few at a time."""
    if steps:
        store_replaced_results(steps)
        write_steps(_step_row(run_id, step) for run_id, step in steps)


def _goes_on_as_stored(commit: Commit) -> bool:
    """Whether the run's own row needs only a new revision. A running run has no output, error or end."""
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


def _step_row(run_id: str, step: StepData) -> JsonObject:
    given, output = step.reference("input"), step.reference("output")
    row = {  # Enums become plain strings here, because `as_json` is slow to serialize them.
        "run_id": run_id,
        "name": step.name,
        "status": str(step.status),
        "input": UNCHANGED if isinstance(given, StoredValue) else given,
        "output": UNCHANGED if isinstance(output, StoredValue) else output,
        "source": step.source and str(step.source),
        "attempts": step.attempts,
        "started_at": step.started_at,
        "finished_at": step.finished_at,
        "epoch": step.epoch,
    }
    notes = step.state.encode()
    if notes or step.error or step.wake_at:
        row |= {"error": step.error, "wake_at": step.wake_at, "notes": notes}
        step.notes_size = len(notes or "")
    return row
