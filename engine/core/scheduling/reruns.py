"""Running a step again, or replacing its output; and cancelling a run."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from engine.core.errors import Fault, InvalidInput
from engine.core.scheduling.changes import (
    archive_step,
    cancel_within,
    end_run,
    finish_step,
    give_input,
    reopen_container,
    reset_step,
    revive_within,
)
from engine.core.scheduling.corrections import completed_output
from engine.core.scheduling.deciders import note_deciders
from engine.core.scheduling.effects import has_effect, may_have_had_effect
from engine.core.scheduling.evaluation import checked_output
from engine.core.scheduling.feedback import SendingBack
from engine.core.scheduling.gates import BindingGates
from engine.core.scheduling.ignored_changes import check_input_is_used, check_output_is_used
from engine.core.scheduling.inputs import checked_input
from engine.core.scheduling.kept_effects import finished_effects_to_keep, keep_effects
from engine.core.scheduling.rerun_rejections import check_keeps_rejections, check_not_rejected
from engine.core.scheduling.safeguards import Change, Requester, check_change
from engine.core.scheduling.step_forms import node_to_answer
from engine.core.scheduling.step_state import Decided
from engine.core.scheduling.steps import StepData
from engine.core.scheduling.suppliers import note_supplier
from engine.core.scheduling.tree import Tree
from engine.core.scheduling.tree_node import TreeNode
from engine.core.states import ENDED, Action, Effect, Reason, RunStatus, Source, StepStatus
from engine.core.values import JsonObject, digest


@dataclass(frozen=True)
class Discarded:
    """A decision that a rerun may set aside."""

    node: str
    by: str | None
    """None for a deadline."""
    action: str | None
    """None for an answer that has not taken effect, which only its author may see."""
    comment: str = ""


@dataclass(frozen=True)
class Impact:
    affected: list[str]
    """The steps that may execute again."""
    effects: list[str]
    """Those of them that have started before, and may have a side effect."""
    decisions: list[Discarded]
    preview: str
    """A digest that changes when a person decides, corrects or reruns a step that the rerun would replace."""


class Rerun:
    """One rerun: `impact` says what it would do, and `apply` does it.

    `leased` says whether a worker has the run's lease, and so may have started steps stored as pending.
    `unsettled` are the run's answers that still wait for a quorum or for the end of an undo hold.
    """

    def __init__(
        self,
        tree: Tree,
        targets: Sequence[TreeNode],
        *,
        leased: bool,
        output: JsonObject | None = None,
        input: JsonObject | None = None,
        unsettled: Sequence[Discarded] = (),
    ) -> None:
        if output is not None and input is not None:
            raise InvalidInput(Fault(("output",), "Give a new output or a new input, not both."))
        self._tree, self._targets, self._leased, self._unsettled = tree, targets, leased, unsettled
        self._output = None if output is None else _new_output(targets[0], output)
        self._input = None if input is None else checked_input(targets[0].node, input)
        self.by_hand: Literal["input", "output"] | None = (
            "output" if output is not None else "input" if input is not None else None
        )
        self._containers = _unique(container for target in targets for container in target.containers())
        self._downstream = _unique(later for target in targets for later in target.downstream())
        discarded = _with_descendants([*targets, *self._downstream])
        self._replaced = self._in_order({*discarded, *self._containers})
        self.restarted = [tree_node for tree_node in self._replaced if tree_node in discarded]
        self._again = self._executed_again(discarded)
        self._effects = self._repeated_effects()
        self._affected = self._in_order(self._again | self._containers_with_fallback() | self._growing())

    @cached_property
    def impact(self) -> Impact:
        return Impact(
            affected=[tree_node.step.name for tree_node in self._in_order({*self._affected, *self._effects})],
            effects=[tree_node.step.name for tree_node in self._effects],
            decisions=self._decisions(),
            preview=self._preview(),
        )

    def check(self, requester: Requester, *, preview: str | None = None, in_bulk: bool = False) -> None:
        """Raises if this person may not make the rerun now. `preview` is that of the impact they saw."""
        change = Change(
            target=None if in_bulk else self._targets[0],
            replaced=self._replaced,
            restarted=self.restarted,
            executed=self._affected,
            repeated=self._effects,
            by_hand=self.by_hand,
            unattended=Action.RETRY if in_bulk else None,
            preview_is_stale=preview is not None and preview != self.impact.preview,
        )
        check_change(change, requester)
        if self.by_hand:
            check_not_rejected(self._tree, self._targets[0])
            self._check_value_is_used(self._targets[0])
        if self.by_hand == "output":
            check_keeps_rejections(self._targets[0])

    def apply(
        self, now: float, by: str, requester: Requester, *, preview: str | None = None, in_bulk: bool = False
    ) -> Impact:
        impact, tree = self.impact, self._tree
        self.check(requester, preview=preview, in_bulk=in_bulk)
        for tree_node in self._replaced:
            if tree_node.step.state.keeps_key:
                tree.touch(tree_node).state.keeps_key = False
        comments = [SendingBack(target, "") for target in self._targets if in_bulk]
        kept_effects = [] if self._output else finished_effects_to_keep(self._targets, self._downstream)
        if kept_effects:
            keep_effects(tree, kept_effects, self._downstream, now, by)
        for container in self._containers:
            # While a person's output replaced the container's, changes upstream did not reach its children.
            behind = container.step.source is Source.HUMAN
            reopen_container(tree, container, now, by)
            if behind:
                container.step.state.is_stale = True
        for target in self._targets:
            self._replace(target, now, by)
        for tree_node in self._downstream:
            if self._output or kept_effects:
                tree.touch(tree_node).state.is_stale = True
            else:
                reset_step(tree, tree_node, now, by)
        for kept in comments:  # Nobody has looked at this run, so what people asked of its steps stands.
            kept.deliver()
        if self.by_hand:
            note_deciders(tree, self._targets[0], [by])
            note_supplier(tree, self._targets[0], by, is_input=self.by_hand == "input")
            BindingGates(is_starter=True).force_review(tree, self._targets[0])
        revive_run(tree, now)
        return impact

    def _check_value_is_used(self, target: TreeNode) -> None:
        """Otherwise people would be asked about the new value, and the run would act on the old one."""
        nodes = (node for each in (target, *self._downstream) for node in each.node.nested())
        if not any(node.review or node.runs == "human" for node in nodes):
            return
        if self._input is not None:
            check_input_is_used(target, self._input)
        elif self._output is not None:
            check_output_is_used(target, self._output, _machine_output(target.step))

    def _executed_again(self, discarded: set[TreeNode]) -> set[TreeNode]:
        # A step whose output is replaced is not executed again, and the steps inside it are cancelled.
        replaced = set() if self._output is None else _with_descendants(self._targets[:1])
        return (discarded - replaced) | set(self._interrupted(self._tree.root))

    def _containers_with_fallback(self) -> set[TreeNode]:
        """A reopened container may fail this time, and then calls its fallback tool."""
        return {container for container in self._containers if container.node.fallback_use}

    def _growing(self) -> set[TreeNode]:
        """A reopened loop may go on to further rounds."""
        return {container for container in self._containers if container.kind.grows}

    def _repeated_effects(self) -> list[TreeNode]:
        unrecorded = set(self._tree.frontier()) if self._leased else set()
        effects = {
            tree_node
            for tree_node in self._again
            if may_have_had_effect(tree_node) or (tree_node in unrecorded and has_effect(tree_node))
        }
        effects |= {container for container in self._containers_with_fallback() if has_effect(container)}
        # Those rounds may have acted, and then been moved to the history by an earlier rerun.
        effects |= {container for container in self._growing() if container.step.state.had_effect}
        return self._in_order(
            effects | {container for tree_node in effects for container in tree_node.containers()}
        )

    def _decisions(self) -> list[Discarded]:
        found, containers = [], set(self._containers)
        for tree_node in self._replaced:
            pause = tree_node.step.state.pause
            approval_stays = tree_node in containers and pause and pause["reason"] == Reason.APPROVAL
            if (made := tree_node.step.state.decision) and (tree_node.step.is_rejected or not approval_stays):
                found.append(Discarded(tree_node.step.name, made["by"], made["action"], made["comment"]))
        names = {tree_node.step.name for tree_node in self._replaced}
        return found + [each for each in self._unsettled if each.node in names]

    def _preview(self) -> str:
        decided = [(tree_node.step.name, tree_node.step.state.decision) for tree_node in self._replaced]
        return digest(
            [
                [tree_node.step.epoch for tree_node in self._targets],
                [(name, decision["at"]) for name, decision in decided if decision],
                [(each.node, each.by) for each in self._decisions()],
            ]
        )

    def _replace(self, target: TreeNode, now: float, by: str) -> None:
        tree, step = self._tree, target.step
        if self._output is None:
            original, dependency_digest = step.uncorrected_input, step.state.dependency_digest
            # An input that a person gave where the definition could give none has no original to follow.
            given = self._input or (step.input if original is None else None)
            reset_step(tree, target, now, by)
            if given is not None:
                step.state.saved_correction = None
                step.input = original
                give_input(step, given)
                step.state.dependency_digest = dependency_digest
            return
        machine = _machine_output(step)
        cancel_within(tree, target, now)
        asked_at = step.state.pause["at"] if step.state.pause else step.state.asked_at
        archive_step(tree, target, now, by, keep_input=True).state.asked_at = asked_at
        finish_step(tree, target, StepStatus.SUCCEEDED, now, self._output, Source.HUMAN)
        step.state.decision = Decided(by=by, action="edit", comment="", at=now, ticket=None)
        step.state.decided_output = None
        if machine is not None:
            step.state.proposal = machine

    def _interrupted(self, container: TreeNode) -> list[TreeNode]:
        """The steps that the end of the run, or of a container, kept from executing, and that now may."""
        found = []
        for child in container.children:
            if self._output is not None and child in self._targets:
                continue
            was = child.step.state.status_before_cancel
            unreached = child.step.status is StepStatus.PENDING and self._tree.run.status in ENDED
            if unreached or was in (StepStatus.RUNNING, StepStatus.PENDING):
                found.append(child)
            if child.step.state.is_stale:  # An earlier rerun affected it, and has not reached it yet.
                found += [child, *child.within()]
            if StepStatus.RUNNING in (was, child.step.status) or child in self._containers:
                found += self._interrupted(child)
        return found

    def _in_order(self, tree_nodes: set[TreeNode]) -> list[TreeNode]:
        return [tree_node for tree_node in self._tree.root.within() if tree_node in tree_nodes]


def _unique(tree_nodes: Iterable[TreeNode]) -> list[TreeNode]:
    return list(dict.fromkeys(tree_nodes))


def _with_descendants(tree_nodes: Iterable[TreeNode]) -> set[TreeNode]:
    return {each for tree_node in tree_nodes for each in (tree_node, *tree_node.within())}


def _machine_output(step: StepData) -> JsonObject | None:
    return step.state.proposal if step.source in (None, Source.HUMAN) else step.result


def _new_output(tree_node: TreeNode, given: JsonObject) -> str:
    replaced = tree_node.step.state.proposal if tree_node.step.output is None else tree_node.step.result
    node = node_to_answer(tree_node)
    return checked_output(node, completed_output(node, replaced, given))


def revive_run(tree: Tree, now: float) -> None:
    """Lets a run go on, with the steps that its end cancelled."""
    run = tree.run
    if run.status in ENDED:
        run.status, run.output, run.error, run.finished_at = RunStatus.RUNNING, None, None, None
    tree.root.step.status = StepStatus.RUNNING
    revive_within(tree, tree.root, now)
    for tree_node in tree.live():
        if tree_node.is_fatal:
            tree.touch(tree_node).state.failed_before_rerun = True


def cancel_tree(tree: Tree, now: float, *, leased: bool) -> None:
    if leased:
        for tree_node in tree.frontier():
            if tree_node.step.wake_at is None and tree_node.use and tree_node.use.effect is not Effect.ONCE:
                step = tree.touch(tree_node)
                step.status, step.started_at = StepStatus.RUNNING, step.started_at or now
    end_run(tree, RunStatus.CANCELLED, now)
