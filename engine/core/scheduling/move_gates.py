"""Keeps a move from getting round a gate: a node that one person may not decide alone."""

from collections.abc import Iterator

from engine.core.definition.plan import NodePlan, Plan
from engine.core.errors import Forbidden
from engine.core.scheduling.node_changes import asks_for_more, policy
from engine.core.scheduling.rechecking import is_final
from engine.core.scheduling.tree import Tree
from engine.core.scheduling.tree_node import TreeNode


def hold_gates(before: Tree, tree: Tree, *, is_current_version: bool) -> None:
    """Raises `Forbidden` if the new plan weakens a gate. One whose conditions have changed asks regardless.

    A gate that the run has passed counts only on the way to a version on which nobody could start a run.
    """
    for name, old in before.plan.nodes.items():
        if not _has_gate(old):
            continue
        tree_node, earlier = tree.root.members.get(name), before.root.members[name]
        is_passed = is_final(earlier) and (
            tree_node is None or (is_final(tree_node) and tree_node.step.epoch == earlier.step.epoch)
        )
        if is_passed and is_current_version:
            continue
        if why := next(_weakenings(before.plan, tree.plan, name), None):
            raise Forbidden(
                f"The move would get round a review that one person may not decide alone: {why}. "
                "Start a new run. Or let this one pass that review by its present rules, and then move it "
                "to the latest version."
            )
        if tree_node and not is_passed:
            _force_changed_gates(tree, tree_node, old)


def _weakenings(old: Plan, new: Plan, name: str) -> Iterator[str]:
    """The ways in which the new plan asks for less, at this node or inside it."""
    if name not in new.nodes:
        yield f"that version has no node '{name}'"
        return
    if len({str(plan.definition["nodes"][name].get("when")) for plan in (old, new)}) > 1:
        yield f"that version has another `when` on '{name}'"
    (guarded, free), (still_guarded, now_free) = _effects_around(old, name), _effects_around(new, name)
    if guarded - still_guarded and (freed := now_free - free):
        yield f"in that version '{min(freed)}' does not wait for '{name}'"
    yield from _weakenings_within(old.nodes[name], new.nodes[name])


def _weakenings_within(old: NodePlan, new: NodePlan) -> Iterator[str]:
    old, new = old.each or old, new.each or new
    if old.is_gate and (asks_for_more(policy(old), policy(new)) or not _occasions(old) <= _occasions(new)):
        yield f"that version asks for less on '{old.name}'"
    for name, call in old.allowed.items():
        if name in new.allowed:
            yield from _weakenings_within(call, new.allowed[name])
        elif _has_gate(call) and (new.use or new.flow or new.allowed.keys() - old.allowed.keys()):
            yield f"that version has replaced '{call.name}'"
    for name, member in old.flow.nodes.items() if old.flow else ():
        if old.flow and _has_gate(member):
            yield from _weakenings(old.flow, new.flow, name) if new.flow else [f"'{old.name}' is no sub-flow"]


def _occasions(node: NodePlan) -> set[str]:
    """When the node may ask people."""
    review = policy(node)
    found = {
        "before": review.before,
        "after": review.when or review.below is not None,
        "always": node.runs == "human",
    }
    return {occasion for occasion, applies in found.items() if applies}


def _effects_around(plan: Plan, gate: str) -> tuple[set[str], set[str]]:
    """The nodes with side effects that need the gate's consent, and those that do not."""
    guarded, todo = {gate}, [gate]
    while todo:
        name = todo.pop()
        fresh = {each for each in plan.dependents[name] if name not in plan.nodes[each].optional} - guarded
        guarded |= fresh
        todo += fresh
    acting = {name for name, node in plan.nodes.items() if node.may_act}
    return acting & guarded, acting - guarded


def _force_changed_gates(tree: Tree, tree_node: TreeNode, old: NodePlan) -> None:
    """Gates inherit `must_ask` from their containers, so this covers the steps that do not exist yet."""
    if not _conditions(old) <= _conditions(tree_node.node):
        tree.touch(tree_node).state.must_ask = True


def _conditions(node: NodePlan) -> set[tuple[object, ...]]:
    gates = ((each.name, policy(each)) for each in node.nested() if each.is_gate)
    return {(name, review.before, review.when, review.below) for name, review in gates}


def _has_gate(node: NodePlan) -> bool:
    return any(each.is_gate for each in node.nested())
