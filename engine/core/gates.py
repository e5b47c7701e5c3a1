"""Gates: the nodes whose tasks some one person cannot decide alone, and the ways round them."""

from collections.abc import Iterator

from engine.core.effects import may_have_had_effect
from engine.core.plan import NodePlan
from engine.core.states import Effect
from engine.core.tree import Slot


class Gates:
    """The gates that bind one person: those with a `quorum`, and for the starter those that exclude them."""

    def __init__(self, *, is_starter: bool) -> None:
        self._is_starter = is_starter
        self._found: dict[NodePlan, bool] = {}

    def binds(self, node: NodePlan) -> bool:
        return node.is_gate and (self._is_starter or bool(node.review and node.review.policy.quorum > 1))

    def is_or_holds_one(self, node: NodePlan) -> bool:
        if node not in self._found:
            self._found[node] = any(map(self.binds, node.nested()))
        return self._found[node]

    def bypassed_by(self, slot: Slot, *, output: bool) -> Slot | None:
        """A gate whose deciders would not see a value given by hand at this step, if there is one.

        A value may come before a gate, so long as the gate then asks again, and before anything acts on it.
        """
        after = slot.downstream()
        if gate := next(self._above(slot), None):
            return gate
        if self.is_or_holds_one(slot.node):
            asks_first = not self.binds(slot.node) or bool(slot.node.review and slot.node.review.before)
            # The steps after it may read the run's own input, and not the one that was approved.
            if output or not asks_first or any(_may_act(each.node) for each in after):
                return slot
        return self._bypassed_after(after)

    def _bypassed_after(self, after: list[Slot]) -> Slot | None:
        affected = set(after)
        for slot in after:
            if self.is_or_holds_one(slot.node):
                before = [each for each in (slot, *slot.upstream()) if each in affected]
                if any(each.when for step in before for each in step.node.nested()):
                    return slot  # The new value could have the gate skipped.
            if _may_act(slot.node):
                for gate in slot.upstream():
                    asks_again = gate in affected and not has_acted(gate)
                    if not asks_again and self.is_or_holds_one(gate.node):
                        return gate
        return None

    def _above(self, slot: Slot) -> Iterator[Slot]:
        """The gates that the step comes after, the approval of a step that holds it included."""
        for holder in slot.holders():
            if self.binds(holder.node) and holder.node.review and holder.node.review.before:
                yield holder
        yield from (each for each in slot.upstream() if self.is_or_holds_one(each.node))


def has_acted(slot: Slot) -> bool:
    """Whether the step, or one in it, has called a `once` tool, so that asking again would repeat that."""
    return any(
        may_have_had_effect(each) and any(use.effect is Effect.ONCE for use in each.node.uses())
        for each in (slot, *slot.within())
    )


def _may_act(node: NodePlan) -> bool:
    return any(use.effect is not Effect.NONE for use in node.uses())
