"""The beginning and the end of a step's wait for an event. Which event it gets is decided elsewhere."""

from engine.core.events import EVENT_DATA, WantedEvent
from engine.core.scheduling.step_state import AwaitedEvent
from engine.core.scheduling.steps import StepData
from engine.core.scheduling.tree import Tree
from engine.core.scheduling.tree_node import TreeNode
from engine.core.states import WaitKind


def begin_event_wait(step: StepData, wanted: WantedEvent, now: float) -> None:
    """The step gets no timer, so no worker can time it out while its event is being delivered."""
    until = None if wanted.seconds is None else now + wanted.seconds
    step.wake_at, step.state.event = None, AwaitedEvent(name=wanted.name, key=wanted.key, at=now, until=until)


def open_event_wait(step: StepData) -> AwaitedEvent | None:
    """The wait that an event may end now. A stale step has none, as its key may be about to change."""
    return step.state.event if step.waits_for is WaitKind.EVENT and not step.state.is_stale else None


def end_event_wait(
    tree: Tree, tree_node: TreeNode, now: float, *, data: str | None, event_id: int | None = None
) -> None:
    """Makes the step ready to resume, with an event's data as JSON text, or with None if its time is up."""
    state = tree.touch(tree_node).state
    assert state.event is not None
    state.event["ended_at"], state.event["arrived"] = now, data is not None
    if event_id is not None:
        state.event["taken"] = event_id
    state.memo = (state.memo or {}) | {EVENT_DATA: data}
