"""A run's steps, laid out along its plan. Maps, sub-flows and tool calls hold steps of their own."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from engine.core.errors import Fault, InvalidInput, unknown
from engine.core.plan import Kind, NodePlan, Plan, ToolUse
from engine.core.states import ENDED, SETTLED, StepStatus
from engine.core.steps import RunState, Step
from engine.core.tool_calls import calls_in
from engine.core.values import JsonObject, load


class Slot:
    """A step in its place."""

    __slots__ = (
        "backlog",
        "blockers",
        "busy",
        "children",
        "frame",
        "given",
        "index",
        "item",
        "members",
        "node",
        "parent",
        "reached",
        "step",
        "taken",
        "unsettled",
    )

    given: JsonObject
    """Of a flow: its input."""
    members: dict[str, Slot]
    """Of a flow: its children by node name."""

    # The scheduler's counts, which it sets as it enters a holder.
    blockers: int
    """Dependencies that have not settled."""
    unsettled: int

    def __init__(
        self, node: NodePlan, step: Step, parent: Slot | None, index: int | None = None, item: Any = None
    ) -> None:
        self.node = node
        self.step = step
        self.parent: Slot = parent or self
        self.frame: Slot = self.parent if index is None else self.parent.frame
        """The flow whose names the step's expressions see."""
        self.index = index
        self.item = item
        self.children: list[Slot] = []
        self.reached = False
        self.busy = 0
        """How many steps are at work in it."""
        self.taken = 0
        """How many of its items are at work."""
        self.backlog: deque[Slot] | None = None
        """Its items that wait for a place."""

    @property
    def use(self) -> ToolUse | None:
        """The tool to call now. None for a step that holds others."""
        return self.node.fallback_use if "fallback" in self.step.notes else self.node.use

    @property
    def plan(self) -> Plan:
        """Of a flow: its plan."""
        assert self.node.flow is not None
        return self.node.flow

    @property
    def is_open(self) -> bool:
        """Whether it is a holder whose children may move."""
        return self.step.status is StepStatus.RUNNING and self.use is None

    @property
    def is_fatal(self) -> bool:
        """Whether it has failed, and with it the step that holds it."""
        if self.step.status is not StepStatus.FAILED or self.parent.node.kind is Kind.CALLS:
            return False
        return self.index is not None or not self.frame.plan.tolerates_failure_of(self.node.name)

    @property
    def must_ask(self) -> bool:
        """Whether its review asks people whatever its conditions say. A holder's mark is for its gates."""
        if "must_ask" in self.step.notes:
            return True
        return self.node.is_gate and any("must_ask" in each.step.notes for each in self.holders())

    def root_causes(self) -> list[Slot]:
        """The innermost of the failures that failed this holder."""
        return [
            cause for child in self.children if child.is_fatal for cause in child.root_causes() or [child]
        ]

    def dependencies(self) -> list[Slot]:
        members = self.frame.members
        return [members[name] for name in self.node.needs]

    def dependents(self) -> list[Slot]:
        if self.index is not None:
            return []
        members = self.frame.members
        return [members[name] for name in self.frame.plan.dependents[self.node.name]]

    def holders(self) -> Iterator[Slot]:
        """The steps that hold this one, innermost first. The run itself is not among them."""
        slot = self.parent
        while slot.parent is not slot:
            yield slot
            slot = slot.parent

    def within(self) -> Iterator[Slot]:
        """Every step that this one holds, each before its own."""
        for child in self.children:
            yield child
            yield from child.within()

    def downstream(self) -> list[Slot]:
        """What depends on it, or on a step that holds it, however indirectly."""
        return self._reachable(Slot.dependents)

    def upstream(self) -> list[Slot]:
        """What it, or a step that holds it, depends on, however indirectly."""
        return self._reachable(Slot.dependencies)

    def _reachable(self, neighbours: Callable[[Slot], list[Slot]]) -> list[Slot]:
        found: dict[Slot, None] = {}
        todo = [self, *self.holders()]
        while todo:
            fresh = [each for each in neighbours(todo.pop()) if each not in found]
            found |= dict.fromkeys(fresh)
            todo += fresh
        return list(found)


class Tree:
    def __init__(self, plan: Plan, run: RunState, stored: Iterable[Step] = ()) -> None:
        self.plan = plan
        self.run = run
        self.slots: dict[str, Slot] = {}
        self.changed: dict[str, Slot] = {}
        """The steps to write. Whoever writes them empties it."""
        self._stored = {step.name: step for step in stored}
        status = StepStatus.CANCELLED if run.status in ENDED else StepStatus.RUNNING
        self.root = Slot(plan.as_node, Step("", status, run.input), None)
        self.lay_out(self.root)

    def find(self, name: str) -> Slot:
        if name not in self.slots:
            raise InvalidInput(Fault(("node",), unknown("step", name, self.slots)))
        return self.slots[name]

    def touch(self, slot: Slot) -> Step:
        """The slot's step, noted as changed."""
        self.changed[slot.step.name] = slot
        return slot.step

    def lay_out(self, holder: Slot) -> None:
        """Gives a holder the children that its input calls for, each with the state that it has."""
        self.detach(holder)
        node, name = holder.node, holder.step.name
        given = load(holder.step.input or "{}")
        if node.kind is Kind.FLOW:
            prefix = f"{name}." if name else ""
            holder.given = given
            holder.members = {
                key: self._place(each, prefix + key, holder) for key, each in holder.plan.nodes.items()
            }
            holder.children = list(holder.members.values())
        else:
            items = given["items"] if node.each else calls_in(given)
            holder.children = [
                self._place(node.each or _called(node, item["name"]), f"{name}[{index}]", holder, index, item)
                for index, item in enumerate(items)
            ]

    def detach(self, holder: Slot) -> None:
        """Takes a holder's children out of the tree. Their state is kept for when it is laid out again."""
        for slot in holder.within():
            self._stored[slot.step.name] = self.slots.pop(slot.step.name).step
        holder.children = []

    def dismantle(self) -> None:
        """Ends the tree's use. Its slots refer to each other, and would wait for the cycle collector."""
        for slot in (self.root, *self.slots.values()):
            del slot.parent, slot.frame

    def live(self, holder: Slot | None = None) -> Iterator[Slot]:
        """The steps of the run, and of each holder that is under way by the time that it has been yielded."""
        for child in (holder or self.root).children:
            yield child
            if child.is_open:
                yield from self.live(child)

    def frontier(self) -> list[Slot]:
        """The steps that a worker may have started without having stored that yet."""
        return [
            slot
            for slot in self.live()
            if slot.step.status is StepStatus.PENDING
            and slot.use
            and all(each.step.status in SETTLED for each in slot.dependencies())
        ]

    def _place(
        self, node: NodePlan, name: str, parent: Slot, index: int | None = None, item: Any = None
    ) -> Slot:
        step = self._stored.pop(name, None) or Step(name)
        slot = self.slots[name] = Slot(node, step, parent, index, item)
        if "opened" in step.notes:
            self.lay_out(slot)
        return slot


def _called(holder: NodePlan, tool: str) -> NodePlan:
    return holder.calls.get(tool) or NodePlan(name=f"{holder.name}.{tool}", kind=Kind.TOOL, runs=tool)
