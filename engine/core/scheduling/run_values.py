"""What an expression reads as `run`."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from engine.core.definition.plan import Kind
from engine.core.scheduling.step_state import Decided
from engine.core.states import SETTLED, Action, Source
from engine.core.values import JsonObject

if TYPE_CHECKING:
    from engine.core.scheduling.tree import Tree
    from engine.core.scheduling.tree_node import TreeNode


class RunValues(dict[str, Any]):
    """The times and the decisions may cost a query, so each is worked out only when it is named."""

    def __init__(self, tree: Tree, flow: TreeNode) -> None:
        run = tree.run
        super().__init__(id=run.id, flow=tree.plan.name, version=run.version, user_id=run.user_id)
        self._tree, self._flow = tree, flow

    def __missing__(self, key: str) -> Any:
        if key == "decisions":
            return _Decisions(self._tree, self._flow)
        if key not in ("created_at", "scheduled_for"):
            raise KeyError(key)
        run = self._tree.run
        if run.created_at is None and run.records:
            run.created_at, run.scheduled_for = run.records.times(run.id)
        moment = getattr(run, key)
        return None if moment is None else datetime.fromtimestamp(moment, UTC).isoformat(timespec="seconds")


class _Decisions(dict[str, Any]):
    def __init__(self, tree: Tree, flow: TreeNode) -> None:
        self._tree, self._flow = tree, flow

    def __missing__(self, name: str) -> JsonObject | None:
        return decision_value(self._tree, self._flow.members[name])


def decision_value(tree: Tree, tree_node: TreeNode) -> JsonObject | None:
    """`run.decisions.NODE`."""
    step = tree_node.step
    if step.status not in SETTLED:
        return None
    # Each item of a later map may ask, and a settled step changes only together with its epoch.
    key = step.name, step.epoch
    if key not in tree.decision_values:
        made = _decision(tree_node)
        tree.decision_values[key] = (
            {"action": made["action"], "by": made["by"], "comment": made["comment"]} if made else None
        )
    return tree.decision_values[key]


def _decision(tree_node: TreeNode) -> Decided | None:
    """For a container, a rejection in it comes before any other decision, and then the latest."""
    step, kind = tree_node.step, tree_node.node.kind
    own = step.state.decision or step.state.approval
    is_from_rerun = step.source is Source.HUMAN and own is not None and own["ticket"] is None
    if not step.state.is_expanded or kind is Kind.AGENT or step.is_rejected or is_from_rerun:
        return own
    inside = [tree_node.child(step.state.current_child)] if kind is Kind.LOOP else tree_node.children
    found = filter(None, (own, *map(_decision, inside)))
    return max(found, key=lambda each: (each["action"] == Action.REJECT, each["at"]), default=None)
