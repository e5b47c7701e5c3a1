"""Keeps the tables of waits and of taken events in step with the steps, in the commits that store those."""

from collections.abc import Iterable, Iterator, Set
from functools import partial

from django.db import transaction

from engine.core.events import match_digest
from engine.core.scheduling.event_waits import open_event_wait
from engine.core.scheduling.steps import StepData
from engine.core.scheduling.tree_node import TreeNode
from engine.core.states import ENDED
from engine.events.delivery import PAGE, check_waits_now
from engine.hooks.commits import ChangedRun, Changes
from engine.models import EventWait, TakenEvent

_RunStep = tuple[str, StepData]


class EventParticipant:
    """See `engine.hooks.commits`. A run whose flow has no `event` node costs it one look at the plan."""

    def is_needed(self, changes: Changes) -> bool:
        return any(any(_event_steps(run)) for run in changes.runs if run.tree.plan.takes_events)

    def write(self, changes: Changes, written: Set[str]) -> None:
        steps = [
            (run.record.id, step)
            for run in changes.runs
            if run.tree.plan.takes_events and run.record.id in written
            for step in _event_steps(run)
        ]
        for start in range(0, len(steps), PAGE):
            _delete_waits(steps[start : start + PAGE])
        _store_taken(steps)
        if new := _insert_waits(steps):
            transaction.on_commit(partial(check_waits_now, new[:PAGE]))

    def on_corrupt_run(self, run_id: str) -> None:
        EventWait.objects.filter(run__pk=run_id).delete()


def _event_steps(run: ChangedRun) -> Iterator[StepData]:
    tree_nodes: Iterable[TreeNode] = run.tree.changed.values()
    if run.record.status in ENDED and run.tree.run.status not in ENDED:
        # A run that was failed as corrupt lost its waits, and a retry of it changes none of its steps.
        # The retry has loaded every step that is to go on.
        tree_nodes = (run.tree.by_name | run.tree.changed).values()
    return (tree_node.step for tree_node in tree_nodes if tree_node.node.takes_events)


def _delete_waits(steps: list[_RunStep]) -> None:
    wanted = {(run_id, step.name) for run_id, step in steps}
    found = EventWait.objects.filter(
        run__in={run_id for run_id, _ in wanted}, step__in={name for _, name in wanted}
    ).values_list("id", "run", "step")
    if ids := [id for id, run_id, name in found if (str(run_id), name) in wanted]:
        EventWait.objects.filter(id__in=ids).delete()


def _insert_waits(steps: list[_RunStep]) -> list[int]:
    """A wait that goes on gets a new row too, so that a check of the old one cannot pass for its own."""
    waits = [
        EventWait(
            run_id=run_id, step=step.name, match=match_digest(wait["name"], wait["key"]), until=wait["until"]
        )
        for run_id, step in steps
        if (wait := open_event_wait(step))
    ]
    return [wait.pk for wait in EventWait.objects.bulk_create(waits, batch_size=PAGE)]


def _store_taken(steps: list[_RunStep]) -> None:
    """The step's name can change: after a rerun, a map's result follows its item to another place."""
    takers = {
        (run_id, event["taken"]): step.name
        for run_id, step in steps
        if (event := step.state.event) and "taken" in event and not step.state.is_stale
    }
    TakenEvent.objects.bulk_create(
        [TakenEvent(run_id=run_id, event_id=event, step=name) for (run_id, event), name in takers.items()],
        batch_size=PAGE,
        update_conflicts=True,
        unique_fields=["event", "run"],
        update_fields=["step"],
    )
