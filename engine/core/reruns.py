"""Running a step again, or replacing its output; and cancelling a run."""

from collections.abc import Sequence
from dataclasses import dataclass

from engine.core.answers import give_input
from engine.core.changes import (
    archive_step,
    cancel_within,
    end_run,
    finish_step,
    reopen_holder,
    reset_step,
    revive_within,
)
from engine.core.errors import Conflict, Fault, InvalidInput
from engine.core.inputs import checked_input, checked_output
from engine.core.states import ENDED, Effect, RunStatus, Source, StepStatus
from engine.core.steps import Decided
from engine.core.tree import Slot, Tree
from engine.core.values import JsonObject

HOW_TO_CONFIRM = " Send confirm_effects to go on."
"""Ends the refusal of a rerun with side effects. A page has a checkbox in its place."""


@dataclass(frozen=True)
class Impact:
    affected: list[str]
    """The steps that may execute again."""
    effects: list[str]
    """Those of them that have started before, and may have a side effect."""


class Rerun:
    """One rerun: `impact` says what it would do, and `apply` does it.

    `leased` says whether a worker holds the run, and so may have started steps that are stored as pending.
    """

    def __init__(
        self,
        tree: Tree,
        targets: Sequence[Slot],
        *,
        leased: bool,
        output: JsonObject | None = None,
        input: JsonObject | None = None,
    ) -> None:
        if output is not None and input is not None:
            raise InvalidInput(Fault(("output",), "Give a new output or a new input, not both."))
        self._tree, self._targets = tree, targets
        self._output = None if output is None else checked_output(targets[0].node, output)
        self._input = None if input is None else checked_input(targets[0].node, input)
        self._holders = list(dict.fromkeys(holder for target in targets for holder in target.holders()))
        self._downstream = list(dict.fromkeys(slot for target in targets for slot in target.downstream()))

        replaced = {each for slot in (*targets, *self._downstream) for each in (slot, *slot.within())}
        self._in_flight = [
            slot.step.name for slot in (*replaced, *self._holders) if "once" in slot.step.notes
        ]
        if output is not None:
            replaced -= {targets[0], *targets[0].within()}
        again = replaced | set(self._interrupted(tree.root))
        again |= {holder for holder in self._holders if holder.node.fallback_use}
        unrecorded = set(tree.frontier()) if leased else set()
        effects = {
            slot for slot in again if _has_effect(slot) and (slot.step.started_at or slot in unrecorded)
        }
        effects |= {holder for slot in effects for holder in slot.holders()}
        again |= effects
        ordered = list(tree.root.within())
        self.impact = Impact(
            [slot.step.name for slot in ordered if slot in again],
            [slot.step.name for slot in ordered if slot in effects],
        )

    def apply(self, now: float, by: str, *, confirm_effects: bool) -> None:
        if self._in_flight:
            raise Conflict(
                f"{_listed(self._in_flight)} is calling a `once` tool now. Rerun when it has ended."
            )
        if self.impact.effects and not confirm_effects:
            effects = _listed(self.impact.effects)
            raise Conflict(f"This may repeat the side effects of {effects}.{HOW_TO_CONFIRM}")
        tree = self._tree
        for holder in self._holders:
            # While a person's output stood in for them, its children were not kept up with what they read.
            behind = holder.step.source is Source.HUMAN
            reopen_holder(tree, holder, now, by)
            if behind:
                holder.step.notes["stale"] = True
        for target in self._targets:
            self._replace(target, now, by)
        for slot in self._downstream:
            if self._output is None:
                reset_step(tree, slot, now, by)
            else:
                tree.touch(slot).notes["stale"] = True
        run = tree.run
        if run.status in ENDED:
            run.status, run.output, run.error, run.finished_at = RunStatus.RUNNING, None, None, None
        tree.root.step.status = StepStatus.RUNNING
        revive_within(tree, tree.root, now)
        for slot in tree.live():
            if slot.is_fatal:
                tree.touch(slot).notes["standing"] = True

    def _replace(self, target: Slot, now: float, by: str) -> None:
        tree, step = self._tree, target.step
        if self._output is None:
            mapped, also = step.notes.get("mapped", step.input), step.notes.get("also")
            reset_step(tree, target, now, by)
            if self._input is not None:
                step.input = mapped
                give_input(step, self._input)
                if also:
                    step.notes["also"] = also
            return
        machine = step.notes.get("proposal") if step.source in (None, Source.HUMAN) else step.result
        cancel_within(tree, target, now)
        archive_step(tree, target, now, by, "opened", "approved", "mapped", "also")
        finish_step(tree, target, StepStatus.SUCCEEDED, now, self._output, Source.HUMAN)
        step.notes["decision"] = Decided(by=by, action="edit", comment="", at=now, ticket=None)
        if machine is not None:
            step.notes["proposal"] = machine

    def _interrupted(self, holder: Slot) -> list[Slot]:
        """The cancelled steps that the rerun revives, and that will then be executed."""
        found = []
        for child in holder.children:
            if self._output is not None and child in self._targets:
                continue
            was = child.step.notes.get("was")
            unreached = child.step.status is StepStatus.PENDING and self._tree.run.status in ENDED
            if unreached or was in (StepStatus.RUNNING, StepStatus.PENDING):
                found.append(child)
            if StepStatus.RUNNING in (was, child.step.status) or child in self._holders:
                found += self._interrupted(child)
        return found


def cancel_tree(tree: Tree, now: float, *, leased: bool) -> None:
    if leased:
        for slot in tree.frontier():
            if slot.step.wake_at is None and slot.use and slot.use.effect is not Effect.ONCE:
                step = tree.touch(slot)
                step.status, step.started_at = StepStatus.RUNNING, step.started_at or now
    end_run(tree, RunStatus.CANCELLED, now)


def _has_effect(slot: Slot) -> bool:
    # A person's retry goes back to the first tool, but the fallback may have been called before it.
    fell_back = "fallback" in slot.step.notes or "spent" in slot.step.notes
    uses = (slot.node.use, slot.node.fallback_use if fell_back else None)
    return any(use and use.effect is not Effect.NONE for use in uses)


def _listed(names: list[str]) -> str:
    return ", ".join(names[:10]) + (f" and {len(names) - 10:,} more" if len(names) > 10 else "")
