"""The events of one run that is only in memory. A stored run gets its events from `engine.events`."""

from collections import defaultdict, deque

from engine.core.scheduling.event_waits import end_event_wait, open_event_wait
from engine.core.scheduling.step_state import AwaitedEvent
from engine.core.scheduling.tree import Tree
from engine.core.scheduling.tree_node import TreeNode


class EventMailbox:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._untaken: dict[tuple[str, str], deque[tuple[float, str]]] = defaultdict(deque)
        """When each event came, and its data as JSON text, by name and key."""

    def add(self, name: str, key: str, data: str, now: float) -> None:
        self._untaken[name, key].append((now, data))

    def deliver(self, now: float) -> list[TreeNode]:
        """Ends the waits whose event has come or whose time is up, and returns their steps."""
        ended = []
        for tree_node, wait in self._waits():
            events, until = self._untaken.get((wait["name"], wait["key"])), wait["until"]
            if events and (until is None or events[0][0] <= until):
                end_event_wait(self._tree, tree_node, now, data=events.popleft()[1])
            elif until is not None and until <= now:
                end_event_wait(self._tree, tree_node, now, data=None)
            else:
                continue
            ended.append(tree_node)
        return ended

    def next_timeout(self) -> float | None:
        return min((wait["until"] for _, wait in self._waits() if wait["until"] is not None), default=None)

    def _waits(self) -> list[tuple[TreeNode, AwaitedEvent]]:
        """The longest-waiting step comes first."""
        if not self._tree.plan.takes_events:
            return []
        waits = ((each, wait) for each in self._tree.by_name.values() if (wait := open_event_wait(each.step)))
        return sorted(waits, key=lambda pair: pair[1]["at"])
