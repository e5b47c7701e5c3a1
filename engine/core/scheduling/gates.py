"""Keeps a value that is given by hand from bypassing a gate: a node that one person may not decide alone."""

from collections.abc import Collection, Iterator

from engine.core.definition.plan import NodePlan
from engine.core.scheduling.effects import may_have_had_effect
from engine.core.scheduling.tree import Tree
from engine.core.scheduling.tree_node import TreeNode
from engine.core.states import Effect


class BindingGates:
    """The gates that apply to one person: those that need more people, and those that exclude them.

    `agreeing` is how many people must give the value, this one included. A quorum that is an expression
    always needs more, since the value could raise it.
    `excluding` are the nodes that exclude the person as a decider or a supplier. Without it, all that have
    `exclude_deciders_of` do.
    `without_quorum` is a node whose quorum is known to have come out as `agreeing`.
    """

    def __init__(
        self,
        *,
        is_starter: bool,
        excluding: Collection[NodePlan] | None = None,
        agreeing: int = 1,
        without_quorum: NodePlan | None = None,
    ) -> None:
        self._is_starter, self._excluding, self._without_quorum = is_starter, excluding, without_quorum
        self._agreeing = agreeing
        self._found: dict[NodePlan, bool] = {}

    def binds(self, node: NodePlan) -> bool:
        if node.review is None:
            return False
        policy = node.review.policy
        needs_more = not isinstance(policy.quorum, int) or policy.quorum > self._agreeing
        return (
            (needs_more and node is not self._without_quorum)
            or (policy.exclude_starter and self._is_starter)
            or (bool(policy.exclude_deciders_of) if self._excluding is None else node in self._excluding)
        )

    def is_or_contains_gate(self, node: NodePlan) -> bool:
        if node not in self._found:
            self._found[node] = any(map(self.binds, node.nested()))
        return self._found[node]

    def bypassed_by(self, tree_node: TreeNode, *, output: bool) -> TreeNode | None:
        """A gate whose deciders would not see a value given by hand at this step, if there is one.

        A value may come before a gate, so long as the gate then asks again, and before anything acts on it.
        """
        after = tree_node.downstream()
        if gate := next(self._above(tree_node), None):
            return gate
        if self.is_or_contains_gate(tree_node.node):
            asks_first = not self.binds(tree_node.node) or bool(
                tree_node.node.review and tree_node.node.review.before
            )
            if output or not asks_first or _acts_on_other_values(tree_node, after):
                return tree_node
        return self._bypassed_after(after, asking={tree_node}) or self._bypassed_by_later_rounds(tree_node)

    def bypassed_by_replacing_failure(self, tree_node: TreeNode) -> TreeNode | None:
        """`bypassed_by`, for the output that a reviewer gives a failed step.

        The flow's author asked for that task, so only a later side effect is protected from it. Before a
        gate it is taken like any other reviewer's correction, unless the gate excludes this very person.
        """
        after = [*tree_node.downstream(), *_loops_around(tree_node)]
        if not any(each.node.may_act for each in after):
            return None
        if self.is_or_contains_gate(tree_node.node):
            return tree_node
        if (gate := next(self._above(tree_node), None)) and any(
            each.node.may_act for each in _readers(tree_node)
        ):
            return gate
        gate = self._bypassed_after(after) if self._is_starter else None
        return gate if gate and gate in after and any(map(_excludes_starter, gate.node.nested())) else None

    def force_review(self, tree: Tree, tree_node: TreeNode) -> None:
        """Makes the gates at and after this step ask people, even if a new value fails their conditions."""
        later = (tree_node, *tree_node.downstream(), *_loops_around(tree_node))
        gates = [each for each in later if self.is_or_contains_gate(each.node)]
        for gate in (
            *gates,
            *(container for container in tree_node.containers() if self.binds(container.node)),
        ):
            tree.touch(gate).state.must_ask = True

    def _bypassed_after(self, after: list[TreeNode], asking: Collection[TreeNode] = ()) -> TreeNode | None:
        """The first gate that the steps in `after` bypass. The gates in `asking` do see the new value."""
        affected, seen = set(after), set()
        for tree_node in after:
            if (tree_node.parent, tree_node.node) in seen and not self.is_or_contains_gate(
                tree_node.parent.node
            ):
                continue  # All rounds of such a loop come after the same gates.
            seen.add((tree_node.parent, tree_node.node))
            if self.is_or_contains_gate(tree_node.node):
                before = [each for each in (tree_node, *tree_node.upstream()) if each in affected]
                if any(each.when for step in before for each in step.node.nested()):
                    return tree_node  # The new value could have the gate skipped.
            if tree_node.node.may_act:
                for gate in tree_node.upstream():
                    asks_again = (gate in affected or gate in asking) and not has_acted(gate)
                    if not asks_again and self.is_or_contains_gate(gate.node):
                        return gate
        return None

    def _bypassed_by_later_rounds(self, tree_node: TreeNode) -> TreeNode | None:
        """`_bypassed_after` for the rounds that do not exist yet. They come after the gates of this round."""
        for loop in _loops_around(tree_node):
            if self.is_or_contains_gate(loop.node):
                may_skip_gate = any(each.when for each in loop.node.nested() if each is not loop.node)
                if may_skip_gate or (loop is not tree_node.parent and loop.node.may_act):
                    return loop
        return None

    def _above(self, tree_node: TreeNode) -> Iterator[TreeNode]:
        """The gates that the step comes after, including the approval of one of its containers."""
        for container in tree_node.containers():
            if self.binds(container.node) and container.node.review and container.node.review.before:
                yield container
        yield from (each for each in tree_node.upstream() if self.is_or_contains_gate(each.node))


def has_acted(tree_node: TreeNode) -> bool:
    """Whether the step, or one in it, has called a `once` tool, so that asking again would repeat that."""
    return any(
        may_have_had_effect(each) and any(use.effect is Effect.ONCE for use in each.node.uses())
        for each in (tree_node, *tree_node.within())
    )


def _loops_around(tree_node: TreeNode) -> list[TreeNode]:
    """Each stands for its rounds that are yet to come, which will be after this step too."""
    return [container for container in tree_node.containers() if container.kind.grows]


def _readers(tree_node: TreeNode) -> list[TreeNode]:
    """The later steps whose inputs may be made from this step's output, however indirectly."""
    sources, after = (
        {tree_node, *tree_node.containers()},
        [*tree_node.downstream(), *_loops_around(tree_node)],
    )
    while fresh := [
        each for each in after if each not in sources and (sources - {each.enclosing_flow}) & {*read_by(each)}
    ]:
        sources.update(fresh)
    return [each for each in after if each in sources]


def _acts_on_other_values(tree_node: TreeNode, after: list[TreeNode]) -> bool:
    """Whether a later side effect may use a value that does not come through this step, such as `input`."""
    through = {tree_node, *tree_node.containers(), *after}
    acts = any(each.node.may_act for each in after)
    return acts and any(
        source is each.enclosing_flow or source not in through for each in after for source in read_by(each)
    )


def read_by(tree_node: TreeNode) -> list[TreeNode]:
    """The steps from which a step's input is made. The enclosing flow stands for `input`."""
    if tree_node.parent.kind.grows:
        return [tree_node.parent]
    own, members = tree_node.node, tree_node.enclosing_flow.members
    node = own if own.loop else own.each or own
    names = [name for each in (own.items, node.input) if each for name in each.names]
    if not (node.input or own.items):
        names = list(node.needs)
    if own.loop and own.loop.next:
        names += own.loop.next.names
    return [members[name] for name in names if name in members] + (
        [tree_node.enclosing_flow] if "input" in names else []
    )


def _excludes_starter(node: NodePlan) -> bool:
    return bool(node.review and node.review.policy.exclude_starter)
