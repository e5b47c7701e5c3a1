"""The names of steps: how they are built, and how they are taken apart."""

from __future__ import annotations

import re
from dataclasses import dataclass

_PART_END = re.compile(r"[.\[]|$")
_INDEX = r"\[[0-9]+\]"
_LAST_INDEX = re.compile(r"\[([0-9]{1,9})\]\Z")


@dataclass(frozen=True, slots=True)
class StepPath:
    """A step's name, which is its path in the run. The run itself has the empty name.

    `orders[3].check` is the node `check` of the sub-flow that runs on item 3 of the map `orders`.
    """

    name: str

    def member(self, node: str) -> str:
        """The name of the step that executes this node of the flow at this path."""
        return f"{self.name}.{node}" if self.name else node

    def item(self, index: int) -> str:
        """The name of an item of the map, or a call of the `tool_calls` step, at this path."""
        return f"{self.name}[{index}]"

    @property
    def index(self) -> int | None:
        """The number of an item: 3 for `orders[3]`, and None for `orders[3].check`."""
        found = _LAST_INDEX.search(self.name)
        return int(found[1]) if found else None

    @property
    def outermost_node(self) -> str:
        """The node of the run's own flow that the step belongs to: `orders` for `orders[3].check`."""
        return _PART_END.split(self.name, maxsplit=1)[0]

    @property
    def without_indexes(self) -> str:
        """The name that the same step has in every item: `orders.check` for `orders[3].check`."""
        return re.sub(_INDEX, "", self.name)

    def split_at_sub_flow(self) -> tuple[StepPath, StepPath]:
        """The outermost sub-flow's step, and the path inside it: `orders[3]` and `check`.

        For a step that is in no sub-flow, they are the step itself and the empty path.
        """
        outer, _, inner = self.name.partition(".")
        return StepPath(outer), StepPath(inner)

    def with_containers(self) -> list[str]:
        """The names of the step's containers, outermost first, and then its own."""
        return [self.name[: end.start()] for end in _PART_END.finditer(self.name)]

    @staticmethod
    def pattern_for(node_path: str, *, mapped: bool) -> str:
        """A regular expression, valid in SQL too, for a node's steps, or its items if it is `mapped`."""
        names = rf"({_INDEX})?\.".join(map(re.escape, node_path.split(".")))
        return f"^{names}({_INDEX})$" if mapped else f"^{names}$"
