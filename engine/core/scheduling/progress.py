"""A summary of a container's many children, from which the scheduler tells which of them to load.

It is a function of the stored steps alone. Each commit brings it up to date, in the container's own row.
"""

from __future__ import annotations

import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator
from enum import IntEnum
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from engine.core.definition.plan import Kind, NodePlan
from engine.core.scheduling.step_state import StoredProgress
from engine.core.states import SETTLED, StepStatus, WaitKind

if TYPE_CHECKING:
    from engine.core.scheduling.tree_node import TreeNode

MOST_STEPS_UNSUMMARIZED = 48
"""A container that may have more steps than this keeps a summary. A smaller one is always loaded whole."""
BLOCK = 64
"""Deadlines are kept for blocks of this many children. When one passes, its block's children are loaded."""


class Mark(IntEnum):
    """What a child needs of the scheduler. The values are stored, so never change one."""

    DONE = ord("d")
    """Nothing: it has settled, and its container goes on."""
    WAITING = ord("w")
    """Nothing before its deadline: only a person can move it."""
    EVENT = ord("e")
    """As `WAITING`, but a step in it waits for an event, which keeps its run `running`."""
    QUEUED = ord("q")
    """A visit, once its container has room for it."""
    FAILED = ord("f")
    """A visit at once, as it fails its container."""
    CALLING = ord("c")
    """A visit even if its container has ended, as a call in it may have been interrupted."""


_AT_REST = frozenset({Mark.WAITING, Mark.EVENT})


class Standing(NamedTuple):
    mark: Mark
    deadline: float | None = None
    """The earliest deadline in a waiting child."""


_DONE = Standing(Mark.DONE)


class Progress:
    """One `Mark` for each child, and for each block a time before which none of its deadlines passes."""

    __slots__ = ("deadlines", "marks")

    def __init__(self, marks: bytearray, deadlines: dict[int, float]) -> None:
        self.marks = marks
        self.deadlines = deadlines

    @classmethod
    def decode(cls, stored: StoredProgress) -> Progress:
        deadlines = {int(block): at for block, at in stored["deadlines"].items()}
        return cls(bytearray(zlib.decompress(b64decode(stored["marks"]))), deadlines)

    def encode(self) -> StoredProgress:
        return StoredProgress(
            marks=b64encode(zlib.compress(self.marks, 1)).decode(),
            deadlines={str(block): at for block, at in self.deadlines.items()},
        )

    def update(self, changed: Iterable[int], loaded: dict[int, TreeNode]) -> None:
        """Marks the changed children anew. They are among the `loaded`, and nothing else is read."""
        blocks = set()
        for index in changed:
            self.marks[index], deadline = standing_of(loaded[index])
            if deadline is not None or index // BLOCK in self.deadlines:
                blocks.add(index // BLOCK)
        for block in blocks:
            before = self.deadlines.pop(block, None)
            times = [
                standing_of(loaded[index]).deadline if index in loaded else before
                for index in waiting_in(self.marks, block)
            ]
            if (earliest := _earliest(times)) is not None:
                self.deadlines[block] = earliest


def marked(marks: bytearray, mark: Mark, start: int = 0) -> Iterator[int]:
    """The indexes that have the mark."""
    while (start := marks.find(mark, start) + 1) > 0:
        yield start - 1


def waiting_in(marks: bytearray, block: int) -> Iterator[int]:
    """The indexes of a block's children that wait for a person or for an event."""
    start = block * BLOCK
    return (index for index, mark in enumerate(marks[start : start + BLOCK], start) if mark in _AT_REST)


def needs_summary(container: NodePlan, children: int) -> bool:
    return children * _steps_in_a_child(container) > MOST_STEPS_UNSUMMARIZED


@lru_cache(maxsize=1024)
def _steps_in_a_child(container: NodePlan) -> int:
    """An estimate, in which a container inside the child counts as a dozen steps."""
    inner = [node for node in container.nested() if node is not container]
    return sum(1 if node.kind in (Kind.TOOL, Kind.FLOW) else 12 for node in inner) or 1


def standing_of(child: TreeNode) -> Standing:
    """It errs only towards a visit that turns out to be needless."""
    step = child.step
    if (
        step.status is StepStatus.SUCCEEDED
        and child.use
        and not step.state.is_stale
        and not child.child_count
    ):
        return _DONE  # By far the most common case.
    return Standing(Mark.CALLING) if _may_be_calling(child) else _at_rest_or_not(child)


def _may_be_calling(tree_node: TreeNode) -> bool:
    step = tree_node.step
    has_no_outcome = step.started_at is not None and not step.attempts and step.state.memo is None
    if tree_node.use and (
        step.status is StepStatus.RUNNING or (step.status is StepStatus.PENDING and has_no_outcome)
    ):
        return True
    if tree_node.indexed and tree_node.indexed.progress:
        return Mark.CALLING in tree_node.indexed.progress.marks
    return any(map(_may_be_calling, tree_node.children))


def _at_rest_or_not(tree_node: TreeNode) -> Standing:
    step = tree_node.step
    if step.state.is_stale:
        return Standing(Mark.QUEUED)
    if step.status in SETTLED:
        return Standing(Mark.FAILED if tree_node.is_fatal else Mark.DONE)
    if step.status is StepStatus.WAITING:
        return Standing(Mark.WAITING, step.wake_at)
    if step.waits_for is WaitKind.EVENT:
        return Standing(Mark.EVENT)
    if not tree_node.is_open or step.wake_at is not None:
        return Standing(Mark.QUEUED)
    times: Iterable[float | None]
    if tree_node.indexed and (progress := tree_node.indexed.progress):
        marks, times = {mark for mark in Mark if mark in progress.marks}, progress.deadlines.values()
    else:
        inner = _of_reachable_children(tree_node)
        marks, times = {each.mark for each in inner}, [each.deadline for each in inner]
    marks.discard(Mark.DONE)
    if marks and marks <= _AT_REST:
        return Standing(Mark.EVENT if Mark.EVENT in marks else Mark.WAITING, _earliest(times))
    return Standing(Mark.QUEUED)


def _of_reachable_children(container: TreeNode) -> list[Standing]:
    """Leaves out each member of a flow that has a dependency which is not done."""
    found = {child: _at_rest_or_not(child) for child in container.children}
    if container.node.kind is not Kind.FLOW:
        return list(found.values())
    return [
        standing
        for child, standing in found.items()
        if all(found[each].mark is Mark.DONE for each in child.dependencies())
    ]


def _earliest(times: Iterable[float | None]) -> float | None:
    return min((at for at in times if at is not None), default=None)
