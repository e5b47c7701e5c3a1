"""One step as one person may see it. The steps inside it, and its large values, are read when asked for."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from itertools import islice
from typing import Any
from uuid import UUID

from engine.core.definition.plan import NodePlan
from engine.core.definition.stand_ins import StandIn
from engine.core.definition.step_path import StepPath
from engine.core.scheduling.step_state import AwaitedEvent, Decided, Pause
from engine.core.scheduling.steps import StepData
from engine.core.states import SETTLED, Reason, Source, StepStatus, WaitKind
from engine.core.values import JsonObject, load_optional
from engine.runs.item_summary import ItemSummary
from engine.runs.items import item_nodes
from engine.runs.stored_steps import StoredStep, StoredSteps, start_of_value
from engine.runs.visibility import RunVisibility, Visibility
from engine.runtime import clock
from engine.sql.step_reads import ValueColumn, slowest_items

FEW_ITEMS = 100
"""Up to this many items are read one by one. The database sums up more."""


@dataclass(frozen=True, kw_only=True)
class RunReader:
    """What all the steps of one `RunView` share. It refers to none of them, so they are freed at once."""

    run_id: UUID
    ended: bool
    stored: StoredSteps
    visibility: RunVisibility


class StepView:
    def __init__(
        self,
        reader: RunReader,
        node: NodePlan,
        stored: StoredStep,
        visibility: Visibility,
        container: "StepView | None" = None,
    ) -> None:
        self._reader, self.node, self.visibility, self.stored = reader, node, visibility, stored
        self.name: str = stored.data.name
        self.parent: str | None = container.name or None if container else None
        self._unstarted = container._status_of_unstarted_child if container else StepStatus.PENDING
        self.withheld = not visibility.shows(self.name)
        self.shows_result = visibility.shows_whole(self.name) or not (self.withheld or node.use is None)
        """False also for a container of which the user had only the approval: steps in it made its result."""
        # A blank stands in for a withheld step, so that none of its fields can give it away.
        self._shown = StoredStep(StepData(self.name)) if self.withheld else stored
        step = self._step = self._shown.data
        self.source: Source | None = step.source
        self.attempts: int = step.attempts + (
            step.status is StepStatus.RUNNING and not step.state.uses_fallback
        )
        self.fell_back = step.state.uses_fallback
        """Whether the fallback tool has taken over."""
        pause = step.state.pause
        self.pause: Pause | None = pause if visibility.operator else _without_audit_details(pause)
        self.ticket: int | None = step.question[0] if step.question else None
        self.decision: Decided | None = step.state.decision
        self.asked_at: float | None = pause["at"] if pause else step.state.asked_at
        self.earlier_waits = step.state.earlier_waits
        self.event: AwaitedEvent | None = step.state.event
        """Its last wait for an event, which may have ended."""
        self.awaits_event = step.waits_for is WaitKind.EVENT and not reader.ended
        self.may_have_history = self.shows_result and step.epoch > 0
        self._children: dict[int, StepView] = {}

    @cached_property
    def status(self) -> StepStatus:
        """The status to show. A pending step of an ended run, for example, shows as cancelled."""
        step = self.stored.data
        if step.state.is_stale and step.status in SETTLED:
            return self._status_when_stale
        if step.status is StepStatus.PENDING:
            return self._unstarted
        use = self.node.fallback_use if step.state.uses_fallback else self.node.use
        is_open = step.status is StepStatus.RUNNING and use is None
        if is_open and self.counts[StepStatus.WAITING] and not self.counts[StepStatus.RUNNING]:
            return StepStatus.WAITING
        return step.status

    @property
    def not_called(self) -> bool:
        """Whether its result is a blank, which a test run gave in place of calling a tool."""
        use = self.node.fallback_use if self.source is Source.FALLBACK else self.node.use
        return bool(use and isinstance(use.tool, StandIn)) and self.source in (Source.TOOL, Source.FALLBACK)

    @property
    def input(self) -> JsonObject | None:
        return self._value("input")

    @property
    def original_input(self) -> JsonObject | None:
        """The input that a person replaced, if one did."""
        return load_optional(self._reader.stored.state(self._shown).original_input)  # type: ignore[no-any-return]

    @property
    def output(self) -> JsonObject | None:
        return self._value("output") if self.shows_result else None

    @property
    def error(self) -> JsonObject | None:
        return self.visibility.error(self._value("error")) if self.shows_result else None

    @property
    def start_of_value(self) -> Any:
        """The start of its output, or else of its input, for a line in a list."""
        output = start_of_value(self._shown, "output") if self.shows_result else None
        return output or start_of_value(self._shown, "input")

    @property
    def proposal(self) -> JsonObject | None:
        return self._reader.stored.state(self._shown).proposal

    @property
    def feedback(self) -> list[JsonObject]:
        """The drafts that people sent back, with their comments."""
        return list(self._reader.stored.state(self._shown).feedback) if self.shows_result else []

    @property
    def errors(self) -> list[JsonObject | None]:
        """The errors of earlier attempts."""
        errors = self._reader.stored.state(self._shown).earlier_errors if self.shows_result else ()
        return [self.visibility.error(each) for each in errors]

    @property
    def run_id(self) -> UUID:
        return self._reader.run_id

    @property
    def started_at(self) -> datetime | None:
        return moment(self._step.started_at)

    @property
    def finished_at(self) -> datetime | None:
        return moment(self._step.finished_at)

    @property
    def wake_at(self) -> datetime | None:
        return moment(self._step.wake_at)

    @cached_property
    def child_nodes(self) -> Sequence[NodePlan]:
        """The node of each step directly inside it. No such step is read for this."""
        if not self.stored.data.state.is_expanded or not self.node.is_container:
            return ()
        if self.node.flow:
            return list(self.node.flow.nodes.values())
        return item_nodes(
            self.node, self.stored.data, lambda: self._reader.stored.value(self.stored, "input")
        )

    @property
    def child_count(self) -> int:
        return len(self.child_nodes)

    @property
    def has_many_items(self) -> bool:
        return not self.node.flow and self.child_count > FEW_ITEMS

    @cached_property
    def summary(self) -> ItemSummary | None:
        """None if its children are few and simple enough to be read instead."""
        if self.node.flow or not self.child_nodes:
            return None
        if not self.has_many_items and (self._reader.stored.is_small or not self._items_hold_steps):
            return None
        return ItemSummary(
            self.run_id,
            self.name,
            self.child_count,
            nested=self._items_hold_steps,
            unstarted=self._status_of_unstarted_child,
            stale=None if self.stored.data.status is StepStatus.SUCCEEDED else self._status_when_stale,
        )

    @cached_property
    def counts(self) -> Counter[StepStatus]:
        """How many of its children show each status."""
        if self.summary:
            return self.summary.counts
        return Counter(child.status for child in self.children(range(self.child_count)))

    def indexes_with(self, status: str) -> Sequence[int]:
        if self.summary:
            return self.summary.indexes(status)
        return [i for i, child in enumerate(self.children(range(self.child_count))) if child.status == status]

    def slowest_indexes(self, count: int) -> list[int]:
        if not self.shows_result:
            return []
        found = slowest_items(self.run_id, self.name, count, nested=self._items_hold_steps, now=clock.now())
        return [index for index in found if index < self.child_count]

    def children(self, indexes: Sequence[int]) -> list["StepView"]:
        """The steps at these places inside it. They are kept for as long as this one is."""
        read_children([(self, indexes)])
        return [self._children[index] for index in indexes]

    def forget_children(self) -> None:
        self._children = {}

    def child_name(self, index: int) -> str:
        path = StepPath(self.name)
        return path.member(self.child_nodes[index].name) if self.node.flow else path.item(index)

    @cached_property
    def _items_hold_steps(self) -> bool:
        return any(node.is_container for node in set(self.child_nodes))

    @property
    def _status_of_unstarted_child(self) -> StepStatus:
        is_over = self._reader.ended or self.stored.data.status in (*SETTLED, StepStatus.WAITING)
        return StepStatus.CANCELLED if is_over else StepStatus.PENDING

    @property
    def _status_when_stale(self) -> StepStatus:
        return StepStatus.CANCELLED if self._reader.ended else StepStatus.PENDING

    def _value(self, column: ValueColumn) -> JsonObject | None:
        return self._reader.stored.value(self._shown, column)  # type: ignore[no-any-return]


def read_children(wanted: Iterable[tuple[StepView, Iterable[int]]]) -> None:
    """Reads these children of any number of containers in one query, so that `children` needs none."""
    missing = [
        (
            container,
            {index: container.child_name(index) for index in indexes if index not in container._children},
        )
        for container, indexes in wanted
    ]
    if not (names := [name for _, each in missing for name in each.values()]):
        return
    reader = missing[0][0]._reader
    rows = iter(reader.stored.read(names))
    for container, places in missing:
        visibility = container.visibility
        if places and not container.node.flow and "[" not in container.name:
            # A task in any of an agent's turns shows the turns before it.
            indexes = range(container.child_count) if container.node.agent else places
            visibility = reader.visibility.of_items(
                container.name,
                list(map(container.child_name, indexes)),
                hold_steps=container._items_hold_steps,
            )
        for index, stored in zip(places, islice(rows, len(places)), strict=True):
            container._children[index] = StepView(
                reader, container.child_nodes[index], stored, visibility, container
            )


def moment(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)


def _without_audit_details(pause: Pause | None) -> Pause | None:
    """Hides whether the step was drawn for an audit, which would bias its reviewer."""
    if pause is None:
        return None
    shown = pause.copy()
    shown.pop("drawn", None)
    shown.pop("passable", None)
    shown["reason"] = Reason.CHECK.value if pause.get("neutral") else pause["reason"]
    return shown
