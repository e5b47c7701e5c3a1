"""Keeps a move from quietly changing a `once` call that comes after an approval which people have given."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial

from engine.core.definition.plan import Kind
from engine.core.errors import Forbidden
from engine.core.scheduling.call_changes import CallChanges
from engine.core.scheduling.effects import has_finished_once_call
from engine.core.scheduling.gates import has_acted
from engine.core.scheduling.move_asking import will_ask
from engine.core.scheduling.move_impact import ChangedCall, Comparison, calls_once
from engine.core.scheduling.move_mends import only_mends_names, only_rewords
from engine.core.scheduling.node_changes import asks_for_more, does_the_same, policy
from engine.core.scheduling.reruns import Discarded
from engine.core.scheduling.tree import Tree
from engine.core.scheduling.tree_node import TreeNode
from engine.core.states import Action, StepStatus

_MOST_WITH_INPUTS = 10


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
        self._will_ask = cache(partial(will_ask, self.tree, calls=self._calls))
        self._answered = {each.node for each in self.unsettled}
        self._inside: dict[TreeNode, list[TreeNode]] = {}

    def listed(self, after_rejections: Mapping[TreeNode, TreeNode]) -> list[ChangedCall]:
        """The changed calls, and then these steps, each of which comes after a rejected one."""
        decided = {new: approvals[0] for new, approvals in self._changed.items()} | dict(after_rejections)
        return [
            ChangedCall(
                new.step.name,
                old.step.name,
                *(self._calls.inputs(new) if index < _MOST_WITH_INPUTS else (None, None)),
            )
            for index, (new, old) in enumerate(decided.items())
        ]

    def check_gates(self) -> None:
        """Raises `Forbidden`. One person's confirmation cannot stand in for a gate."""
        for new, approvals in self._changed.items():
            gate = next((each for each in approvals if each.node.is_gate), None)
            if gate and not (self.is_current_version and self._is_harmless_mend(new, gate)):
                raise Forbidden(
                    f"The move could change what {new.step.name} does, which would get round the review of "
                    f"{gate.step.name}: one person may not decide that alone. {_advice(gate, new)}"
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
            if unseen := [
                each for each in approvals if self._calls.may_differ(new, partial(self._asks_as, each))
            ]:
                found[new] = unseen
        return found

    def _approvals_before(self, new: TreeNode) -> list[TreeNode]:
        stored = self.before.by_name
        found = self._approvals_of(new)
        if old := stored.get(new.step.name):
            own = [old] if old.node.use and old.step.state.approved and self._stands(old) else []
            return own + found + self._approvals_of(old)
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
        if new is None and old.parent.node.kind is Kind.MAP:  # A map that starts afresh has no items yet.
            whole = self.comparison.steps.get(old.parent.step.name)
            new = whole if whole and not whole.step.state.is_expanded else None
        return _is_approved(old) and not (new and not _is_approved(new) and self._will_ask(new))

    def _asks_as(self, approval: TreeNode, new: TreeNode) -> bool:
        """Whether another input for this step is first shown to as many people as gave the approval."""
        body, state = new.node.each or new.node, new.step.state
        own, is_under_way = policy(body), state.approved and not state.is_stale
        asks = own.before is True or (bool(own.before) and new.step.name == approval.step.name)
        if not asks or body.flow or is_under_way or asks_for_more(policy(approval.node), own):
            return False
        return self._will_ask(new)

    def _is_harmless_mend(self, new: TreeNode, gate: TreeNode) -> bool:
        old = self.before.by_name.get(new.step.name)
        if old is None or not (new.node.use and does_the_same(old.node, new.node)):
            return False
        was, now = self._calls.inputs(new)
        written = [each.enclosing_flow.plan.definition["nodes"].get(each.node.name) for each in (old, new)]
        if was is not None or now is None or None in written or old.step.status is StepStatus.SKIPPED:
            return False
        return only_mends_names(old, *written) or (only_rewords(*written) and self._has_paid(gate, old))

    def _has_paid(self, gate: TreeNode, old: TreeNode) -> bool:
        """Whether the step comes after a finished `once` call that the gate let go ahead, and that stays."""
        earlier = (each for outer in old.upstream() for each in (outer, *outer.within()))
        return any(
            has_finished_once_call(each)
            and each not in self._replaced
            and gate.node in (approval.node for approval in (each, *self._approvals_of(each)))
            for each in earlier
        )

    @cached_property
    def _replaced(self) -> set[TreeNode]:
        return set(self.comparison.replaced)


def _is_approved(tree_node: TreeNode) -> bool:
    state = tree_node.step.state
    return state.approved or bool(state.decision and state.decision["action"] in (Action.ACCEPT, Action.EDIT))


def _advice(gate: TreeNode, new: TreeNode) -> str:
    """It names a rerun only if that asks all of the gate's people again, and repeats no `once` call."""
    own = f"{new.node.name} `review.before: true` with the same quorum and exclusions"
    around = set(new.containers())
    if gate.parent.node.kind is Kind.MAP and gate.parent not in around:
        gate = gate.parent
    is_one_of_many = any(each.node.kind is Kind.MAP for each in set(gate.containers()) - around)
    if is_one_of_many or has_acted(gate) or gate.step.name == new.step.name:
        return f"Give {own}."
    return f"Move to the latest version with a rerun of {gate.step.name}, which asks again, or give {own}."
