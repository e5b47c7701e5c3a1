"""Keeps a move from quietly changing a `once` call that comes after an approval which people have given."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from engine.core.definition.dotted_paths import value_at
from engine.core.errors import Forbidden
from engine.core.expressions.field_reads import paths_read
from engine.core.scheduling.call_changes import CallChanges
from engine.core.scheduling.move_impact import ChangedCall, Comparison, calls_once
from engine.core.scheduling.node_changes import asks_for_more, does_the_same, policy
from engine.core.scheduling.reruns import Discarded
from engine.core.scheduling.tree import Tree
from engine.core.scheduling.tree_node import TreeNode
from engine.core.states import Action
from engine.core.values import dump

_MOST_WITH_INPUTS = 10
_EXPRESSION = re.compile(r"\{\{.*?\}\}")
_FIELD_NAME = re.compile(r"""('[^']*'|\\".*?\\")|\.[^\W\d]\w*""")


@dataclass
class ApprovedCalls:
    """`unsettled` are the answers that wait for a quorum or an undo hold. They too were given before."""

    before: Tree
    tree: Tree
    comparison: Comparison
    unsettled: Sequence[Discarded]
    is_current_version: bool

    def __post_init__(self) -> None:
        self._calls = CallChanges(self.before, self.tree)
        self._answered = {each.node for each in self.unsettled}
        self._inside: dict[TreeNode, list[TreeNode]] = {}

    @cached_property
    def changed(self) -> list[ChangedCall]:
        return [
            ChangedCall(
                new.step.name,
                approvals[0].step.name,
                *(self._calls.inputs(new) if index < _MOST_WITH_INPUTS else (None, None)),
            )
            for index, (new, approvals) in enumerate(self._changed.items())
        ]

    def check_gates(self) -> None:
        """Raises `Forbidden`. One person's confirmation cannot stand in for a gate."""
        for new, approvals in self._changed.items():
            gate = next((each for each in approvals if each.node.is_gate), None)
            if gate and not (self.is_current_version and self._only_mends_names(new)):
                raise Forbidden(
                    f"The move could change what {new.step.name} does, which would get round the review of "
                    f"{gate.step.name}: one person may not decide that alone. Move to the latest version "
                    f"with a rerun of {gate.step.name}, which asks again, or give {new.node.name} "
                    "`review.before: true` with the same quorum and exclusions."
                )

    @cached_property
    def _changed(self) -> dict[TreeNode, list[TreeNode]]:
        """Each step whose call may change, with the stored steps on which people let it go ahead."""
        comparison, found = self.comparison, dict[TreeNode, list[TreeNode]]()
        if not any(map(self._stands, self.before.root.within())):
            return found
        # These may make calls that have no steps yet.
        open_ended = (each for each in comparison.steps.values() if each.step.state.is_expanded)
        open_ended = (
            each for each in open_ended if each.step.state.is_stale or (each.is_open and each.kind.grows)
        )
        acting = [
            *filter(calls_once, comparison.affected),
            *(each for each in open_ended if each.node.may_call_once),
        ]
        for new in dict.fromkeys(acting):
            approvals = dict.fromkeys(self._approvals_before(new))
            if unseen := [each for each in approvals if self._calls.may_differ(new, partial(_asks_as, each))]:
                found[new] = unseen
        return found

    def _approvals_before(self, new: TreeNode) -> list[TreeNode]:
        stored = self.before.by_name
        found = self._approvals_of(new)
        if old := stored.get(new.step.name):
            return found + self._approvals_of(old)
        return found + self._approvals_of_removed

    @cached_property
    def _approvals_of_removed(self) -> list[TreeNode]:
        """A step that the old version lacks may be one of these under another name."""
        gone = (old for old in self.comparison.replaced if old.step.name not in self.comparison.steps)
        return list(
            dict.fromkeys(each for old in gone if calls_once(old) for each in self._approvals_of(old))
        )

    def _approvals_of(self, tree_node: TreeNode) -> list[TreeNode]:
        around = filter(self._stands, self._stored(tree_node.containers()))
        return [*around, *(each for old in self._stored(tree_node.upstream()) for each in self._within(old))]

    def _stored(self, tree_nodes: Iterable[TreeNode]) -> Iterator[TreeNode]:
        return filter(None, (self.before.by_name.get(each.step.name) for each in tree_nodes))

    def _within(self, old: TreeNode) -> list[TreeNode]:
        """One standing approval for each node, of the step and those in it."""
        if old not in self._inside:
            standing = filter(self._stands, (old, *old.within()))
            self._inside[old] = list({each.node: each for each in standing}.values())
        return self._inside[old]

    def _stands(self, old: TreeNode) -> bool:
        """Whether people have let the run go on at this stored step, and may not be asked again."""
        if old.node.is_gate and not self.is_current_version:
            return True  # Whenever they decide it, they mean what the latest version does.
        new = self.comparison.steps.get(old.step.name)
        if old.step.name in self._answered:
            return new is None or new.step.state.ticket == old.step.state.ticket
        may_ask = new is not None and (new.node.review is not None or new.node.runs == "human")
        return _is_approved(old) and not (new and may_ask and not _is_approved(new))

    def _only_mends_names(self, new: TreeNode) -> bool:
        """Whether the versions differ only in the names of fields, where the old ones do not exist."""
        old = self.before.by_name.get(new.step.name)
        if old is None or not (new.node.use and does_the_same(old.node, new.node)):
            return False
        was, now = self._calls.inputs(new)
        written = [each.enclosing_flow.plan.definition["nodes"].get(each.node.name) for each in (old, new)]
        if was is not None or now is None or None in written or len(set(map(_without_names, written))) > 1:
            return False
        flow = old.enclosing_flow
        values = {name: each.step.result for name, each in flow.members.items()}
        values |= {"input": flow.flow_input, "item": old.item}
        dropped = paths_read(written[0]) - paths_read(written[1])
        return bool(dropped) and all(value_at(values, path, ...) is ... for path in dropped)


def _is_approved(tree_node: TreeNode) -> bool:
    state = tree_node.step.state
    return state.approved or bool(state.decision and state.decision["action"] in (Action.ACCEPT, Action.EDIT))


def _asks_as(approval: TreeNode, new: TreeNode) -> bool:
    """Whether another input for this step is first shown to as many people as gave the approval."""
    body, state = new.node.each or new.node, new.step.state
    own, is_under_way = policy(body), state.approved and not state.is_stale
    asks = own.before is True or (bool(own.before) and new.step.name == approval.step.name)
    return asks and not (body.flow or is_under_way or asks_for_more(policy(approval.node), own))


def _without_names(written: object) -> str:
    return _EXPRESSION.sub(lambda found: _FIELD_NAME.sub(r"\1", found[0]), dump(written))
