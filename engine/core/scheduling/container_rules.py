"""What the tree and the scheduler ask of a kind of container.

They ask which children a container has, which come next, and how their results make its output.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

from engine.core.definition.plan import NodePlan
from engine.core.values import JsonObject

if TYPE_CHECKING:
    from engine.core.scheduling.tree import Tree
    from engine.core.scheduling.tree_node import TreeNode
    from engine.core.scheduling.workload import Workload


class ContainerKind(ABC):
    """The rules of one kind of container. An instance has no state, and serves every run."""

    results_follow_items = False
    """Whether a finished child's result moves with its item, when a new input puts the item elsewhere."""
    grows = False
    """Whether it is a `GrowingKind`, and so may yet get children that it does not have."""

    @abstractmethod
    def check_input(self, value: JsonObject) -> None:
        """Raises `InvalidInput` if no children can be made from this input."""

    @abstractmethod
    def create_children(self, tree: Tree, container: TreeNode) -> list[TreeNode]:
        """Makes each child with `Tree.place`. The same stored steps must always give the same children."""

    @abstractmethod
    def first_children(self, container: TreeNode, workload: Workload) -> list[TreeNode]:
        """The children that the scheduler visits as soon as it enters the container."""

    @abstractmethod
    def next_children(self, tree: Tree, settled: TreeNode) -> list[TreeNode]:
        """The children that the scheduler visits because this one has settled."""

    @abstractmethod
    def dependents(self, child: TreeNode) -> list[TreeNode]:
        """The siblings that depend directly on this child, and that a rerun of it therefore affects."""

    def earlier_siblings(self, child: TreeNode) -> list[TreeNode]:
        """The siblings on which this child depends directly, although its node does not name them."""
        return []

    @abstractmethod
    def tolerates_failure(self, container: NodePlan, child: NodePlan) -> bool:
        """Whether the container goes on when this child has failed."""

    def dictated_input(self, child: TreeNode) -> tuple[str, str] | None:
        """The child's input and the name of what it calls, if the container and not its node sets them."""
        return None

    def item_in_expressions(self, child: TreeNode) -> Any:
        """What the child's expressions read as `item`."""
        return child.item

    def whole_input(self, child: TreeNode) -> str | None:
        """What the child's tool is called with, if that is more than the input that the child stores."""
        return None

    def must_ask(self, child: TreeNode) -> bool:
        """Whether the child's review applies whatever its conditions say, because of the other children."""
        return False

    @abstractmethod
    def default_input(self, child: TreeNode) -> str:
        """The input of a child whose node has no `input`."""

    @abstractmethod
    def names_read_by_children(self, container: NodePlan) -> list[str]:
        """The names in the enclosing flow that the children read, other than through this input."""

    @abstractmethod
    def gather_output(self, tree: Tree, container: TreeNode) -> str:
        """The output, once all children have settled. Raises `ToolError` or `InvalidInput`."""


class IndexedKind(ContainerKind):
    """A container whose children are `name[0]`, `name[1]`… The tree makes each one when it is needed.

    So that a step costs the same however many children there are, its rules use `TreeNode.child` and not
    `TreeNode.children`, and keep no child between calls. One that grows uses `Tree.add_child`.
    """

    @abstractmethod
    def count_children(self, container: TreeNode) -> int:
        """How many children the container's step says that it has."""

    @abstractmethod
    def node_for(self, container: TreeNode, index: int) -> NodePlan: ...

    def items_in(self, value: JsonObject) -> list[Any]:
        """The list in the container's input that has an item for each child, if there is such a list."""
        return []

    def item_for(self, child: TreeNode) -> Any:
        """What the child's expressions see as `item`."""
        return None

    def create_children(self, tree: Tree, container: TreeNode) -> list[TreeNode]:
        return container.children


class GrowingKind(IndexedKind):
    """Its children run one after another, and each depends on the one before. It starts with one.

    The scheduler asks `goes_on_after` as each settles. `engine.core.scheduling.growing` then adds the next.
    """

    grows = True

    @abstractmethod
    def goes_on_after(self, tree: Tree, settled: TreeNode) -> bool:
        """Whether another child follows. It must depend on nothing but the stored steps.

        Raises `ToolError` or `InvalidInput` to fail the container.
        """

    def current_child(self, container: TreeNode) -> TreeNode:
        """The child under way. In `gather_output`, it is the last."""
        return container.child(container.step.state.current_child)

    def count_children(self, container: TreeNode) -> int:
        return container.step.state.last_child + 1

    def first_children(self, container: TreeNode, workload: Workload) -> list[TreeNode]:
        return [self.current_child(container)]

    def next_children(self, tree: Tree, settled: TreeNode) -> list[TreeNode]:
        return []  # The scheduler asks `goes_on_after` instead.

    def dependents(self, child: TreeNode) -> list[TreeNode]:
        following = (child.index or 0) + 1
        return [child.parent.child(following)] if following < child.parent.child_count else []

    def earlier_siblings(self, child: TreeNode) -> list[TreeNode]:
        return [child.parent.child(child.index - 1)] if child.index else []
