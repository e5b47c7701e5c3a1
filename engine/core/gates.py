"""Gates: the nodes whose tasks some one person cannot decide alone, and the ways round them."""

from collections.abc import Collection, Iterator

from engine.core.effects import may_have_had_effect
from engine.core.plan import NodePlan
from engine.core.states import Effect
from engine.core.tree import Slot, Tree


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
            if output or not asks_first or _acts_on_other_values(slot, after):
                return slot
        return self._bypassed_after(after, asking={slot})

    def bypassed_by_mending(self, slot: Slot) -> Slot | None:
        """`bypassed_by`, for the output that a reviewer gives a failed step.

        The flow's author asked for that task, so only a later side effect is protected from it. Before a
        gate it is taken like any other reviewer's correction, unless the gate excludes this very person.
        """
        after = slot.downstream()
        if not any(_may_act(each.node) for each in after):
            return None
        if self.is_or_holds_one(slot.node):
            return slot
        if (gate := next(self._above(slot), None)) and any(_may_act(each.node) for each in _readers(slot)):
            return gate
        gate = self._bypassed_after(after) if self._is_starter else None
        return gate if gate and gate in after and any(map(_excludes_starter, gate.node.nested())) else None

    def have_ask(self, tree: Tree, slot: Slot) -> None:
        """Keeps a value that was given by hand at this step from being what lets a gate pass unseen."""
        gates = [each for each in (slot, *slot.downstream()) if self.is_or_holds_one(each.node)]
        for gate in (*gates, *(holder for holder in slot.holders() if self.binds(holder.node))):
            tree.touch(gate).notes["must_ask"] = True

    def _bypassed_after(self, after: list[Slot], asking: Collection[Slot] = ()) -> Slot | None:
        """`asking` is a step whose gates, if it has any, are known to see the new value."""
        affected = set(after)
        for slot in after:
            if self.is_or_holds_one(slot.node):
                before = [each for each in (slot, *slot.upstream()) if each in affected]
                if any(each.when for step in before for each in step.node.nested()):
                    return slot  # The new value could have the gate skipped.
            if _may_act(slot.node):
                for gate in slot.upstream():
                    asks_again = (gate in affected or gate in asking) and not has_acted(gate)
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


def _readers(slot: Slot) -> list[Slot]:
    """The later steps whose inputs may be made from this step's output, however indirectly."""
    sources, after = {slot, *slot.holders()}, slot.downstream()
    while fresh := [
        each for each in after if each not in sources and (sources - {each.frame}) & {*_read_by(each)}
    ]:
        sources.update(fresh)
    return [each for each in after if each in sources]


def _acts_on_other_values(slot: Slot, after: list[Slot]) -> bool:
    """Whether a later side effect may use a value that does not come through this step, such as `input`."""
    through = {slot, *slot.holders(), *after}
    acts = any(_may_act(each.node) for each in after)
    return acts and any(
        source is each.frame or source not in through for each in after for source in _read_by(each)
    )


def _read_by(slot: Slot) -> list[Slot]:
    """The steps from which a step's input is made. Its flow stands for the flow's own input."""
    node, members = slot.node.each or slot.node, slot.frame.members
    names = [name for each in (slot.node.items, node.input) if each for name in each.names]
    if not (node.input or slot.node.items):
        names = list(node.needs)
    return [members[name] for name in names if name in members] + ([slot.frame] if "input" in names else [])


def _excludes_starter(node: NodePlan) -> bool:
    return bool(node.review and node.review.policy.exclude_starter)


def _may_act(node: NodePlan) -> bool:
    return any(use.effect is not Effect.NONE for use in node.uses())
