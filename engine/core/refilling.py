"""Gives a new input to a map, a sub-flow or a set of tool calls whose steps have already been laid out."""

from collections import defaultdict, deque
from copy import deepcopy
from dataclasses import dataclass, replace

from engine.core.changes import reset_step
from engine.core.states import SETTLED
from engine.core.steps import Step
from engine.core.tree import Slot, Tree
from engine.core.values import digest


@dataclass(frozen=True)
class _Finished:
    """A copy of a finished item's step, and of the steps inside it."""

    step: Step
    inside: list["_Finished"]

    @classmethod
    def of(cls, slot: Slot) -> "_Finished":
        return cls(replace(slot.step, notes=deepcopy(slot.step.notes)), list(map(cls.of, slot.children)))


def refill_holder(tree: Tree, holder: Slot, given: str, now: float) -> None:
    """Each child stands only if what it reads stays the same. An item that moved takes its result along."""
    children, before = holder.children, list(holder.within())
    for child in children:
        tree.touch(child).notes["stale"] = True
    tree.touch(holder).input = given
    tree.lay_out(holder)
    moved = _moved_items(children, holder.children) if holder.node.each else {}
    for slot in before:
        if slot.step.name in tree.slots:
            if slot.step.name in tree.changed:
                tree.touch(tree.slots[slot.step.name])
        else:
            slot.children = []
            reset_step(tree, slot, now)
    for slot, finished in moved.items():
        reset_step(tree, slot, now)
        _take_over(tree, slot, finished)


def _moved_items(old: list[Slot], new: list[Slot]) -> dict[Slot, _Finished]:
    """The new places of the finished items that are still in the list, but elsewhere."""
    old_keys, new_keys = [digest(slot.item) for slot in old], [digest(slot.item) for slot in new]
    stays = {index for index, (was, now) in enumerate(zip(old_keys, new_keys, strict=False)) if was == now}
    finished: dict[str, deque[Slot]] = defaultdict(deque)
    for slot, key in zip(old, old_keys, strict=True):
        if slot.index not in stays and slot.step.status in SETTLED:
            finished[key].append(slot)
    return {
        slot: _Finished.of(finished[key].popleft())
        for slot, key in zip(new, new_keys, strict=True)
        if slot.index not in stays and finished.get(key)
    }


def _take_over(tree: Tree, slot: Slot, finished: _Finished) -> None:
    """The step keeps its name, its history and its counts of reruns and questions, which never go back."""
    step, source = tree.touch(slot), finished.step
    step.status, step.input, step.output, step.source = (
        source.status,
        source.input,
        source.output,
        source.source,
    )
    step.attempts, step.error = source.attempts, source.error
    step.started_at, step.finished_at = source.started_at, source.finished_at
    ticket, step.notes = step.notes.get("ticket", 0), source.notes
    if ticket or "ticket" in step.notes:
        step.notes["ticket"] = ticket + 1
    if "opened" in step.notes:
        tree.lay_out(slot)
        for child, inner in zip(slot.children, finished.inside, strict=True):
            _take_over(tree, child, inner)
