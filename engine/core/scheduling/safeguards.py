"""The one check of whether an action may execute steps again, or give a step a value by hand.

A reviewer's decision, a rerun, a bulk retry, a deadline and the release after a restore each describe what
they would do as a `Change`, and make no change until `check_change` has passed it.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from engine.core.definition.tool_uses import Unavailable
from engine.core.errors import Conflict, Forbidden
from engine.core.scheduling.carrying_over import rests_on_person
from engine.core.scheduling.deciders import excluded_from, nodes_excluding
from engine.core.scheduling.effects import has_finished_effect, is_in_doubt
from engine.core.scheduling.gates import BindingGates
from engine.core.scheduling.routing import quorum_of
from engine.core.scheduling.suppliers import nodes_supplied_by, suppliers_of
from engine.core.scheduling.tree_node import TreeNode
from engine.core.states import Action, StepStatus


class NeedsConfirmation(Conflict):
    """The action may repeat a side effect or change an approved one, and needs `confirm_effects`."""

    def __init__(self, repeated: Sequence[TreeNode], changed: Sequence[TreeNode] = ()) -> None:
        self.repeated_names, self.changed_names = _listed(repeated), _listed(changed)
        risks = [f"repeat the side effects of {self.repeated_names}"] if repeated else []
        risks += [f"change the side effects of {self.changed_names} after their approval"] if changed else []
        self.risk = f"This may {', and '.join(risks)}."
        super().__init__(f"{self.risk} An operator may send confirm_effects to go on.")


class RepeatsFinishedEffect(Conflict):
    """A retry would make a `repeatable` call again that has done its work. It may be made on its own task."""


class CallInFlight(Conflict):
    """A step that the action would replace is calling a `once` tool. That ends by itself."""


class StalePreview(Conflict):
    """A person decided or changed a step after the preview that the action rests on."""


@dataclass(frozen=True, kw_only=True)
class Requester:
    """Who asks for a change. The defaults are those of someone with every right, who confirms nothing."""

    name: str = ""
    is_starter: bool = False
    has_permission: Callable[[str], bool] = lambda permission: True
    confirms_effects: bool = False
    retries_in_bulk: bool = False
    """They retry many tasks at once, and so have not looked at this one."""


UNCONFIRMED = Requester()


@dataclass(frozen=True, kw_only=True)
class Change:
    """What an action would do to a run."""

    target: TreeNode | None = None
    """The step that the person is looking at."""
    replaced: Collection[TreeNode] = ()
    """The steps whose present state may be discarded."""
    restarted: Collection[TreeNode] = ()
    """Those of them that would start afresh. The others may keep their results."""
    executed: Collection[TreeNode] = ()
    """The steps that may call their tools on the requester's authority, and not by the flow's design."""
    repeated: Sequence[TreeNode] = ()
    """The steps whose side effects may happen again."""
    changed: Sequence[TreeNode] = ()
    """The steps whose side effects may differ from those that an earlier approval let go ahead."""
    by_hand: Literal["input", "output"] | None = None
    """What the target is given, where the flow's author has not opened that to its reviewers."""
    replaces_failure: bool = False
    """The target has failed, and is given an output on its task."""
    agreeing: int = 1
    """How many people must ask for this same change: the quorum of the target's task."""
    unattended: Action | None = None
    """For an action that nobody takes on this one run: a deadline's, or `retry` for a bulk retry."""
    preview_is_stale: bool = False
    deciders: Collection[str] = ()
    """The names of those whose answer it is."""


def check_change(change: Change, requester: Requester) -> None:
    """Raises `Forbidden` or `Conflict`. Refusals that nobody can lift come first."""
    if change.preview_is_stale:
        raise StalePreview(
            "A person has decided or changed one of these steps since your preview. Look again."
        )
    _check_exclusions(change, requester)
    _check_gates(change, requester)
    check_tools_known(
        [*change.executed, change.target] if change.by_hand and change.target else change.executed
    )
    _check_permissions(change.executed, requester)
    if change.unattended or requester.retries_in_bulk:
        _check_unattended(change)
    if doubts := [
        tree_node
        for tree_node in change.replaced
        if is_in_doubt(tree_node.step) and tree_node is not change.target
    ]:
        raise Conflict(f"The outcome of {_listed(doubts)} is unknown. Say first, on its task, what happened.")
    if calling := [tree_node for tree_node in change.replaced if tree_node.step.state.once_call_begun]:
        raise CallInFlight(f"{_listed(calling)} is calling a `once` tool now. Try again when it has ended.")
    if (change.repeated or change.changed) and not requester.confirms_effects:
        raise NeedsConfirmation(change.repeated, change.changed)
    if requester.retries_in_bulk and (done := list(filter(has_finished_effect, change.restarted))):
        raise RepeatsFinishedEffect(f"A retry would make the finished call of {_listed(done)} again.")


def check_tools_known(tree_nodes: Iterable[TreeNode]) -> None:
    """Without a tool, this process knows neither the permission that it needs nor the values that suit it."""
    for node in dict.fromkeys(tree_node.node for tree_node in tree_nodes):
        for use in node.uses():
            if isinstance(use.tool, Unavailable):
                raise Conflict(f"This server cannot check that for {use.node}. {use.tool.reason}")


def _check_exclusions(change: Change, requester: Requester) -> None:
    """Once a step has asked people, even a plain rerun would set their answer, or their task, aside."""
    if (target := change.target) is None:
        return
    state = target.step.state
    if change.by_hand or state.ticket or state.deciders:
        for name in sorted(excluded_from(target).intersection((requester.name, *change.deciders))):
            raise Forbidden(
                f"{name} decided an earlier step of this run, and so may not decide {target.step.name} "
                "or replace its result (review.exclude_deciders_of)."
            )
    for name in sorted(suppliers_of(target).intersection(change.deciders)):
        raise Forbidden(
            f"{name} gave a value that {target.step.name} is to review, and so may not decide it "
            "(review.exclude_starter or exclude_deciders_of)."
        )


def _check_gates(change: Change, requester: Requester) -> None:
    if change.target is None or not (change.by_hand or change.replaces_failure):
        return
    target = change.target
    gates = BindingGates(
        is_starter=requester.is_starter,
        excluding=nodes_excluding(requester.name, target) | nodes_supplied_by(requester.name, target),
        agreeing=change.agreeing,
        without_quorum=target.node if change.replaces_failure or change.agreeing > 1 else None,
    )
    if change.by_hand:
        gate = gates.bypassed_by(target, output=change.by_hand == "output")
    else:
        gate = gates.bypassed_by_replacing_failure(target)
    if gate:
        raise Forbidden(
            f"An {change.by_hand or 'output'} given by hand to {target.step.name} would get round the review "
            f"of {gate.step.name}, which you may not decide alone "
            "(review.quorum, exclude_starter or exclude_deciders_of). "
            "Retry the step, have the value corrected in that review, or start a new run."
        )


def _check_permissions(executed: Collection[TreeNode], requester: Requester) -> None:
    nodes = dict.fromkeys(tree_node.node for tree_node in executed)
    for tool in dict.fromkeys(use.tool for node in nodes for use in node.uses()):
        if tool.permission and not requester.has_permission(tool.permission):
            raise Forbidden(
                f"This may call the tool '{tool.name}', which needs the permission '{tool.permission}'. "
                "You do not have it; an admin can grant it."
            )


def _check_unattended(change: Change) -> None:
    if rejected := [
        each
        for each in change.replaced
        if each.step.is_rejected and (each.step.status is StepStatus.FAILED or each in change.restarted)
    ]:
        raise Conflict(
            f"{_listed(rejected)} was rejected, which a bulk retry leaves alone. "
            "To ask again, rerun that step from the run's page."
        )
    if decided := [tree_node for tree_node in change.restarted if rests_on_person(tree_node.step)]:
        raise Conflict(
            f"A person has decided {_listed(decided)}, which a retry would execute again. "
            "A bulk retry leaves that alone: open the task or the run."
        )
    if tree_node := change.target:
        if is_in_doubt(tree_node.step):
            raise Conflict("Only a person can say what became of the call.")
        needs_person = tree_node.must_ask or tree_node.step.state.decided_output is not None
        if change.unattended is Action.ACCEPT and (quorum_of(tree_node) > 1 or needs_person):
            raise Conflict("Only people can approve this step.")


def _listed(tree_nodes: Iterable[TreeNode]) -> str:
    names = [tree_node.step.name for tree_node in tree_nodes]
    return ", ".join(names[:10]) + (f" and {len(names) - 10:,} more" if len(names) > 10 else "")
