"""Moving a run to another version of its flow. docs/mending.md has the rules."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from engine.core.definition.plan import Plan
from engine.core.scheduling.adapting import Adapter
from engine.core.scheduling.move_approvals import ApprovedCalls
from engine.core.scheduling.move_gates import hold_gates
from engine.core.scheduling.move_impact import Comparison, MoveImpact
from engine.core.scheduling.move_open_approvals import check_approvals, check_waiting_effects
from engine.core.scheduling.move_rejections import StandingRejections, check_held_answers
from engine.core.scheduling.rechecking import Rechecker
from engine.core.scheduling.reruns import Discarded, Rerun, revive_run
from engine.core.scheduling.safeguards import Change, Requester, check_change
from engine.core.scheduling.tree import Tree
from engine.core.states import Action, RunStatus
from engine.core.values import JsonObject, digest


@dataclass(frozen=True, kw_only=True)
class Destination:
    plan: Plan
    version: int
    is_current: bool = True
    """Whether new runs of the flow start on this version."""
    run_input: str | None = None
    """The run's input as this version's schema completes it, if that differs."""
    route: object = None
    """Any JSON value that tells this move from one between other versions, sub-flows' included."""


class Move:
    """Moves `tree` in memory as it is made. Store that only once `check` has passed.

    `before` is a second tree of the same stored run, which stays as it is, to compare with. `Rerun` explains
    `leased` and `unsettled`, and `Comparison` explains `had_dropped_calls`.
    """

    def __init__(
        self,
        before: Tree,
        tree: Tree,
        destination: Destination,
        now: float,
        by: str,
        *,
        leased: bool,
        unsettled: Sequence[Discarded] = (),
        had_dropped_calls: bool = False,
    ) -> None:
        self._before, self._tree, self._destination = before, tree, destination
        self._now, self._by, self._unsettled = now, by, unsettled
        self._had_dropped_calls = had_dropped_calls
        self._unrecorded = {each.step.name for each in before.frontier()} if leased else set()
        self._target: str | None = None
        self._rerun: set[str] = set()
        self._rerun_preview: str | None = None
        list(before.root.within())  # This reads its steps together, and not each as it is compared.
        adapter = Adapter(tree, now, by, self._unrecorded)
        adapter.adapt(destination.plan, destination.version, destination.run_input)
        self._edited = adapter.edited
        if tree.run.status is not RunStatus.SUCCEEDED:
            revive_run(tree, now)
        rechecker = Rechecker(before, tree, now, by, edited=self._edited, unrecorded=self._unrecorded)
        if not rechecker.recheck_children(tree.root):
            revive_run(tree, now)
        hold_gates(before, tree, is_current_version=destination.is_current)
        adapter.renew_tasks()

    def rerun(
        self,
        step: str,
        requester: Requester,
        *,
        output: JsonObject | None = None,
        input: JsonObject | None = None,
    ) -> None:
        """Adds a rerun of a step of the new version. Call it before `impact` and `check`."""
        target = self._tree.find(step)
        rerun = Rerun(self._tree, [target], leased=False, output=output, input=input)
        self._target, self._rerun_preview = step, rerun.impact.preview
        self._rerun = {each.step.name for each in rerun.restarted}
        # `check` asks for the confirmation, which covers the effects of both.
        rerun.apply(self._now, self._by, replace(requester, confirms_effects=True))
        old = self._before.get(step)
        if (
            output is None
            and old
            and any(each.node.is_gate and each.step.state.decision for each in (old, *old.within()))
        ):
            self._tree.touch(target).state.must_ask = True  # The new version may not meet its conditions.

    @cached_property
    def comparison(self) -> Comparison:
        return Comparison(
            self._before, self._tree, self._unrecorded, had_dropped_calls=self._had_dropped_calls
        )

    @cached_property
    def _approved_calls(self) -> ApprovedCalls:
        is_current = self._destination.is_current
        return ApprovedCalls(self._before, self._tree, self.comparison, self._unsettled, is_current)

    @cached_property
    def _rejections(self) -> StandingRejections:
        return StandingRejections(self._before, self.comparison, self._edited, self._rerun)

    @cached_property
    def impact(self) -> MoveImpact:
        found = self.comparison
        decisions = found.decisions(self._unsettled)
        decided = [(old.step.name, made["at"]) for old in found.replaced if (made := old.step.state.decision)]
        changed = self._approved_calls.listed(self._rejections.to_confirm)
        confirmed = {*found.effects, *(found.steps[each.node] for each in changed)}
        effects = [(name, each.step.epoch) for name, each in found.steps.items() if each in confirmed]
        seen = [self._rerun_preview, effects, decided, [(each.node, each.by) for each in decisions]]
        listed = {*found.affected, *confirmed}
        return MoveImpact(
            affected=[name for name, each in found.steps.items() if each in listed],
            effects=[name for name, _ in effects],
            decisions=decisions,
            preview=digest([self._destination.route, self._before.run.finished_at, seen]),
            version=self._destination.version,
            removed=found.removed(),
            changed=changed,
        )

    def check(self, requester: Requester, *, preview: str | None = None, in_bulk: bool = False) -> None:
        """Raises if this person may not make the move now. `preview` is that of the impact they saw."""
        found = self.comparison
        self._rejections.check()
        answered = dict.fromkeys(each.node for each in self._unsettled)
        check_held_answers(self._before, found, answered, edited=self._edited, rerun=self._rerun)
        check_approvals(self._before, found)
        self._approved_calls.check_gates()
        check_waiting_effects(self._before, found)
        discarded = {each.node for each in self.impact.decisions}
        change = Change(
            target=self._before.get(self._target) if self._target else None,
            replaced=found.replaced,
            restarted=[old for old in found.replaced if old.step.name in discarded],
            executed=found.affected,
            repeated=found.effects,
            changed=[found.steps[each.node] for each in self.impact.changed],
            unattended=Action.RETRY if in_bulk else None,
            preview_is_stale=preview is not None and preview != self.impact.preview,
        )
        check_change(change, requester)

    def note_dropped_calls(self) -> None:
        """Makes later reruns and moves ask too, before any step makes a dropped `once` call again."""
        tree, found = self._tree, self.comparison
        for old in found.dropped_calls:
            if tree_node := tree.by_name.get(old.step.name) or tree.changed.get(old.step.name):
                tree.touch(tree_node).state.dropped_once_call = True
        for tree_node in found.successors:
            tree.touch(tree_node).state.had_effect = True
