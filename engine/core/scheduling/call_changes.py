"""Tells whether a step of a moved run may make another call than it would have made in the old version."""

from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from itertools import filterfalse

from engine.core.definition.plan import Plan
from engine.core.errors import InvalidInput, ToolError
from engine.core.scheduling.gates import read_by
from engine.core.scheduling.inputs import read
from engine.core.scheduling.node_changes import does_the_same
from engine.core.scheduling.rechecking import is_final
from engine.core.scheduling.steps import StepData
from engine.core.scheduling.tree import Tree
from engine.core.scheduling.tree_node import TreeNode
from engine.core.values import JsonObject, digest, load

_MAKING_THE_CALL = ("tool", "flow", "config", "input", "map", "loop", "when", "fallback")


class CallChanges:
    """It compares the two inputs where both can be known now, and otherwise what they are made from."""

    def __init__(self, before: Tree, tree: Tree) -> None:
        self._before, self._tree = before, tree
        self._inputs: dict[TreeNode, JsonObject | None] = {}
        self._corrected: set[TreeNode] = set()

    def inputs(self, new: TreeNode) -> tuple[JsonObject | None, JsonObject | None]:
        """The step's input in the old version and in the new one. None if it has none, or not yet."""
        old = self._before.by_name.get(new.step.name)
        return self._input(self._before, old) if old else None, self._input(self._tree, new)

    def is_corrected(self, new: TreeNode) -> bool:
        """Whether its input in the new version is one that a person gave."""
        return self._input(self._tree, new) is not None and new in self._corrected

    def may_differ(self, new: TreeNode, is_shown: Callable[[TreeNode], bool]) -> bool:
        """A change does not count if it comes through a step whose input `is_shown` to people."""
        seen, todo = {new}, [new]
        for each in filterfalse(is_shown, todo):
            if (sources := self._unfinished_sources(each, only_effects=each is new)) is None:
                return True
            todo += set(sources) - seen
            seen.update(sources)
        return False

    def _unfinished_sources(self, new: TreeNode, *, only_effects: bool) -> list[TreeNode] | None:
        """The steps that may yet change its input. None if it is known to have changed."""
        old = self._before.by_name.get(new.step.name)
        if old is None or not does_the_same(old.node, new.node):
            return None
        was, now = self.inputs(new)
        is_known = was is not None and now is not None
        if is_known and digest(was) != digest(now):
            return None
        if is_known and new.node.use and not new.node.fallback_use:
            return []
        owner = next(each for each in (new, *new.containers()) if each.parent is new.enclosing_flow)
        plans = old.enclosing_flow.plan, new.enclosing_flow.plan
        if len({_recipe(plan, owner.node.name, only_effects) for plan in plans}) > 1:
            return None
        sources = [*read_by(owner), *([] if owner is new else [new.parent])]
        unfinished = []
        for source in sources:
            if source in (new.parent, new.enclosing_flow) and not _is_stale(source):
                earlier = self._before.by_name.get(source.step.name, self._before.root)
                if source.step.input != earlier.step.input:
                    return None
            elif not is_final(source) or _is_stale(source):
                unfinished.append(source)
            elif (kept := self._before.by_name.get(source.step.name)) is None or (
                digest(kept.step.result) != digest(source.step.result)
            ):
                return None
        return unfinished

    def _input(self, tree: Tree, tree_node: TreeNode) -> JsonObject | None:
        if tree_node not in self._inputs:
            self._inputs[tree_node] = None
            is_ready = not any(map(_is_stale, tree_node.containers())) and all(
                map(is_final, tree_node.dependencies())
            )
            with suppress(ToolError, InvalidInput):
                if is_ready and (resolved := read(tree, tree_node)):
                    if edit := _edit_of(tree_node.step, resolved.input):
                        self._corrected.add(tree_node)
                    self._inputs[tree_node] = load(edit or resolved.input)
        return self._inputs[tree_node]


def _edit_of(step: StepData, resolved: str) -> str | None:
    """A person's input, if the step has one or has saved one that was made from this very input."""
    original, edit = step.state.original_input, step.input
    if saved := step.state.saved_correction:
        original, edit = saved["original"], saved["input"]
    return edit if original is not None and digest(load(original)) == digest(load(resolved)) else None


def _is_stale(tree_node: TreeNode) -> bool:
    return any(each.step.state.is_stale for each in (tree_node, *tree_node.containers()))


@lru_cache(maxsize=4096)
def _recipe(plan: Plan, name: str, only_effects: bool) -> str:
    """A digest of what is written for the node's call. With `only_effects`, of a sub-flow's `once` calls."""
    node, written = plan.nodes[name], plan.definition["nodes"][name]
    parts: list[object] = [written.get(key) for key in _MAKING_THE_CALL]
    parts.append(None if written.get("input") else node.needs)
    body = node.each or node
    for flow in (each.flow for each in (body, *body.allowed.values()) if each.flow):
        names = set(flow.nodes)
        if only_effects and body.flow and not node.loop:
            acting = {each for each in names if flow.nodes[each].may_call_once}
            names = acting.union(*map(flow.ancestors, acting))
        else:
            parts.append(flow.definition.get("output"))
        parts.append(
            [flow.definition.get("input_schema"), {each: _recipe(flow, each, False) for each in names}]
        )
    return digest(parts)
