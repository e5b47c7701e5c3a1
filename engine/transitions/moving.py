"""Moves a locked run to another version of its flow."""

from collections.abc import Iterator
from typing import Literal

from django.db.models import F, TextField
from django.db.models.functions import Cast

from engine.actors import Actor
from engine.core.errors import Conflict, Fault, InvalidInput, Unreadable
from engine.core.scheduling.moves import Destination, Move
from engine.core.scheduling.pausing import policy_of
from engine.core.scheduling.stored import text_of
from engine.core.values import dump, load, load_optional
from engine.flows import versions
from engine.hooks import review
from engine.models import EventWait, FlowVersion, Run, Step, TakenEvent
from engine.runtime import clock, live
from engine.subjects.storing import store_subjects
from engine.transitions.audit_log import record_on_run
from engine.transitions.locked_run import LockedRun
from engine.transitions.starting import InputCheck

Version = int | Literal["latest"]

_NAMES_A_STATEMENT = 500
_LARGEST_NUMBER = 2**31 - 1


class RunMove:
    """One move. It changes the locked run's tree, which must be discarded unless `store` is called."""

    def __init__(self, locked: LockedRun, version: Version, user: Actor) -> None:
        self._locked, self._user, record = locked, user, locked.record
        if record.is_test:
            raise Conflict("A test run cannot move to another version. Start a new test.")
        self._version_id, self._is_current = _find_version(record.flow_id, version)
        try:
            self._input_check = InputCheck(self._version_id)
        except InvalidInput as error:
            raise Conflict(f"That version cannot be run. {error}") from None
        self._pins = self._input_check.pins
        self._route = [record.version_id, load_optional(record.pins), self._version_id, self._pins]
        self.is_needed = self._route[:2] != self._route[2:]
        """False if the run has that version already, and the current version of each sub-flow."""

    def prepare(self) -> Move:
        locked, plan = self._locked, versions.plan_of(self._version_id, self._pins)
        if plan.unreadable:
            raise Unreadable(plan.unreadable)
        number = versions.label_of(self._version_id)[1]
        self._before = locked.read_tree()
        self._input = self._completed_input(number) if plan.input_schema else None
        steps = Step.objects.filter(run=locked.run_id).alias(text=Cast("notes", TextField()))
        self._move = Move(
            self._before,
            locked.tree,
            Destination(
                plan=plan,
                version=number,
                is_current=self._is_current,
                run_input=self._input,
                route=self._route,
            ),
            clock.now(),
            self._user.get_username(),
            leased=locked.leased,
            unsettled=review.answers.get().unsettled_answers(locked.run_id),
            had_dropped_calls=steps.filter(text__contains='"dropped_once_call":true').exists(),
        )
        self._check_what_reviewers_see()
        return self._move

    def store(self, step: str | None = None, new: str | None = None) -> None:
        """Call it once the move has passed its check. `step` was rerun too, with a `new` input or output."""
        locked, record, impact = self._locked, self._locked.record, self._move.impact
        self._move.note_dropped_calls()
        completed = {} if self._input is None else {"input": load(self._input)}
        Run.objects.filter(id=record.id).update(version=self._version_id, pins=self._pins, **completed)
        self._release_events()
        store_subjects([locked.tree])
        record_on_run(
            "run.moved",
            self._user,
            record,
            f"version {impact.version}",
            from_version=self._before.run.version,
            step=step and step[:200],
            new=new,
            steps_affected=len(impact.affected),
            effects_confirmed=len(impact.effects) or None,
            changed_after_approval=len(impact.changed) or None,
            decisions_discarded=len(impact.decisions) or None,
        )
        record.version_id, record.pins = self._version_id, dump(self._pins) if self._pins else None
        locked.has_moved = True
        live.announce(live.RUNS)

    def _completed_input(self, number: int) -> str | None:
        text = text_of(self._before.run.input) or "{}"
        try:
            completed = self._input_check(text, "input")
        except InvalidInput as error:
            raise Conflict(f"Version {number} refuses this run's input. {error}") from None
        return None if completed == text else completed

    def _check_what_reviewers_see(self) -> None:
        """A task, open or not, shows its queue the steps before it, which the run's plan names."""
        before, tree = self._before, self._locked.tree
        for task in review.task_access.get().task_steps([self._locked.run_id]):
            old, new = before.get(task.step), tree.get(task.step)
            if new is None or policy_of(new).queue in (task.queue, old and policy_of(old).queue):
                continue
            if shown := set(tree.plan.ancestors(task.step)) - set(before.plan.ancestors(task.step)):
                raise Conflict(
                    f"{task.step} has had a task in the queue '{task.queue}', whose reviewers would come "
                    f"to see {min(shown)}, although that version asks others. Give the node a new name there."
                )

    def _release_events(self) -> None:
        """A step that no longer takes events gives up its wait, and leaves its event to a renamed one."""
        steps = self._move.comparison.steps
        names = [
            old.step.name
            for old in self._move.comparison.replaced
            if old.node.takes_events and not ((new := steps.get(old.step.name)) and new.node.takes_events)
        ]
        for part in _in_parts(names):
            for model in (EventWait, TakenEvent):
                model.objects.filter(run=self._locked.run_id, step__in=part).delete()


def _in_parts(names: list[str]) -> Iterator[list[str]]:
    return (names[at : at + _NAMES_A_STATEMENT] for at in range(0, len(names), _NAMES_A_STATEMENT))


def _find_version(flow_id: int, version: Version) -> tuple[int, bool]:
    """Its id, and whether it is the flow's current one."""
    found = FlowVersion.objects.filter(flow=flow_id).values_list("id", "flow__current")
    if version == "latest":
        row = found.filter(flow__current=F("id")).first()
    else:
        row = found.filter(number=version).first() if 0 < version <= _LARGEST_NUMBER else None
    if row is None:
        raise InvalidInput(Fault(("version",), f"The run's flow has no version {version}."))
    return row[0], row[0] == row[1]
