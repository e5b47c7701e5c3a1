"""A definition in the form that the scheduler runs: checked, resolved and compiled."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum

from engine.core.definition import Retry, Review
from engine.core.expressions import Expression
from engine.core.onion import Layer
from engine.core.schemas import Schema
from engine.core.states import Effect
from engine.core.tool import ToolsNode
from engine.core.values import JsonObject


class Kind(StrEnum):
    """What a node is. All but `TOOL` hold other steps."""

    TOOL = "tool"
    MAP = "map"
    FLOW = "flow"
    CALLS = "calls"


@dataclass(frozen=True, kw_only=True, eq=False)
class ToolUse:
    """A tool as one node calls it: all that the onion needs."""

    tool: ToolsNode
    flow: str
    node: str
    config: JsonObject
    effect: Effect
    input_schema: Schema | None
    output_schema: Schema | None
    timeout: float | None
    cache_ttl: float | None = None
    rate_limit: str | None = None
    layers: tuple[Layer, ...] = ()
    """The flow's layers, then the node's."""


@dataclass(frozen=True, kw_only=True, eq=False)
class ReviewPlan:
    policy: Review
    when: Expression | None = None
    prompt: Expression | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class NodePlan:
    name: str
    kind: Kind
    runs: str
    """The name of the tool or the sub-flow."""
    needs: tuple[str, ...] = ()
    """Every dependency, in the order in which their outputs are merged."""
    may_skip: frozenset[str] = frozenset()
    """The dependencies that may be skipped, the optional ones included."""
    optional: frozenset[str] = frozenset()
    when: Expression | None = None
    input: Expression | None = None
    input_schema: Schema | None = None
    output_schema: Schema | None = None
    retry: Retry = field(default_factory=Retry)
    review: ReviewPlan | None = None
    fallback_use: ToolUse | None = None
    fallback_output: Expression | None = None

    use: ToolUse | None = None
    """Of a `TOOL`."""
    items: Expression | None = None
    """Of a `MAP`: its list. Each item is a step of the node `each`."""
    each: NodePlan | None = None
    concurrency: int = 0
    flow: Plan | None = None
    """Of a `FLOW`."""
    calls: dict[str, NodePlan] = field(default_factory=dict)
    """Of `CALLS`: the allowed tools, by the name that a model calls them."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Plan:
    name: str
    description: str = ""
    definition: JsonObject = field(default_factory=dict)
    nodes: dict[str, NodePlan]
    """In the order of the definition."""
    input_schema: Schema | None = None
    output: Expression | None = None
    dependents: dict[str, list[str]] = field(init=False)

    def __post_init__(self) -> None:
        dependents: dict[str, list[str]] = {name: [] for name in self.nodes}
        for node in self.nodes.values():
            for need in node.needs:
                dependents[need].append(node.name)
        object.__setattr__(self, "dependents", dependents)

    def tolerates_failure_of(self, name: str) -> bool:
        dependents = self.dependents[name]
        return bool(dependents) and all(name in self.nodes[each].optional for each in dependents)
