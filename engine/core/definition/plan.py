"""A definition in the form that the scheduler runs: checked, resolved and compiled."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from graphlib import TopologicalSorter

from engine.core.definition.onion import Layer
from engine.core.definition.schemas import Schema
from engine.core.definition.sections import Retry, Review
from engine.core.definition.step_path import StepPath
from engine.core.definition.tool import ToolsNode
from engine.core.errors import Fault
from engine.core.expressions.compiler import Expression
from engine.core.states import Effect
from engine.core.values import JsonObject


class Kind(StrEnum):
    """What a node is. The steps of all but `TOOL` are containers."""

    TOOL = "tool"
    MAP = "map"
    LOOP = "loop"
    FLOW = "flow"
    CALLS = "calls"
    AGENT = "agent"


@dataclass(frozen=True, kw_only=True, eq=False)
class ToolUse:
    """A tool as one node calls it: all that the middleware layers need."""

    tool: ToolsNode
    flow: str
    node: str
    config: JsonObject
    effect: Effect
    input_schema: Schema | None
    output_schema: Schema | None
    timeout: float | None
    idempotent: bool = False
    """See `ToolsNode.idempotent_for`."""
    closed_inputs: JsonObject = field(default_factory=dict)
    """The tool's restricted input fields that the flow's author has not opened, with their defaults."""
    cache_ttl: float | None = None
    rate_limit: str | None = None
    layers: tuple[Layer, ...] = ()
    """The flow's layers, then the node's."""
    measured: bool = True
    """Whether its attempts count in the flow's metrics. Those of test runs and replays do not."""


@dataclass(frozen=True, kw_only=True, eq=False)
class ReviewPlan:
    policy: Review
    before: Expression | None = None
    """Whether the step needs approval. None if it never does."""
    when: Expression | None = None
    prompt: Expression | None = None
    mapping: JsonObject | str | None = None
    """The node's `input` as it was written."""
    routing: dict[str, Expression] = field(default_factory=dict)
    """Those of the `ROUTING_KEYS` that are expressions."""

    @cached_property
    def is_routed(self) -> bool:
        """Whether a pause must work out who decides, and not just take the policy's fixed values."""
        policy = self.policy
        return bool(self.routing or policy.assignee or policy.guest or policy.exclude_deciders_of)


@dataclass(frozen=True, kw_only=True, eq=False)
class LoopPlan:
    until: Expression
    next: Expression | None
    max: int
    on_max: str
    closed_to_next: JsonObject
    """The restricted input fields that `next` may not set, in the form of `ToolUse.closed_inputs`."""


@dataclass(frozen=True, kw_only=True, eq=False)
class AgentPlan:
    max_turns: int
    token_budget: int | None
    has_schema: bool
    """Whether the answer is an object that fits the config's `schema`, and not text."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Offer:
    """How a tool or a flow is offered to a model."""

    description: str
    parameters: Schema | None
    """The author's schema for the arguments. Without one, the model sees the node's input schema."""
    closed_inputs: JsonObject
    """The restricted input fields that the model may not set, in the form of `ToolUse.closed_inputs`."""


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
    decisions_read: tuple[str, ...] = ()
    """The dependencies that it mentions as `run.decisions.NODE`."""
    branches_on: frozenset[str] = frozenset()
    """Those of `may_skip` that are so only because `when` reads their decisions."""
    when: Expression | None = None
    input: Expression | None = None
    input_schema: Schema | None = None
    output_schema: Schema | None = None
    retry: Retry = field(default_factory=Retry)
    review: ReviewPlan | None = None
    fallback_use: ToolUse | None = None
    fallback_output: Expression | None = None

    use: ToolUse | None = None
    """The tool that a `TOOL` node calls."""
    items: Expression | None = None
    """The list of a `MAP` node. Each item is a step of the node `each`."""
    loop: LoopPlan | None = None
    """The rules of a `LOOP` node. Each round is a step of the node `each`."""
    each: NodePlan | None = None
    concurrency: int = 0
    flow: Plan | None = None
    """The sub-flow that a `FLOW` node runs."""
    calls: dict[str, NodePlan] = field(default_factory=dict)
    """The allowed tools of a `CALLS` node, by the name that a model calls them."""
    takes_bind: bool = False
    """Whether the author of a `CALLS` node lets its input have `bind`."""
    offer: Offer | None = None
    """Set on each allowed tool."""
    agent: AgentPlan | None = None
    turn: tuple[NodePlan, ...] = ()
    """The two nodes that an `AGENT` node's children take in turn: a request, and the calls of its reply."""

    @cached_property
    def is_container(self) -> bool:
        return self.kind is not Kind.TOOL

    @cached_property
    def takes_events(self) -> bool:
        """Whether its own tool, or its fallback, waits for an event."""
        return any(use.tool.takes_events for use in (self.use, self.fallback_use) if use)

    @cached_property
    def may_act(self) -> bool:
        """Whether a step of this node, or a step inside it, may call a tool with any side effect."""
        return any(use.effect is not Effect.NONE for use in self.uses())

    @property
    def is_approval(self) -> bool:
        """Whether its own step may ask people before anything is called."""
        return self.runs == "human" or bool(self.review and self.review.before)

    @cached_property
    def may_call_once(self) -> bool:
        """Whether a step of this node, or a step inside it, may call a `once` tool."""
        return any(use.effect is Effect.ONCE for use in self.uses())

    @cached_property
    def may_skip_on_reject(self) -> bool:
        """Whether it, or a node in it, has `on_reject: skip`. On a model's call that key changes nothing."""
        reviews = (node.review for node in self.nested() if node.offer is None)
        return any(review and review.policy.on_reject == "skip" for review in reviews)

    @property
    def is_gate(self) -> bool:
        """Whether its review is one that an operator cannot always decide alone."""
        return self.review is not None and (self.review.policy.quorum != 1 or self.separates_duties)

    @property
    def separates_duties(self) -> bool:
        policy = self.review and self.review.policy
        return bool(policy and (policy.exclude_starter or policy.exclude_deciders_of))

    @property
    def excludes_deciders_of(self) -> list[str]:
        return self.review.policy.exclude_deciders_of if self.review else []

    @property
    def allowed(self) -> dict[str, NodePlan]:
        """The tools that an `AGENT` or a `CALLS` node lets a model call."""
        return self.turn[1].calls if self.turn else self.calls

    def nested(self) -> Iterator[NodePlan]:
        """This node, and every node inside it."""
        yield self
        for inner in filter(None, (self.each, *self.turn, *self.calls.values())):
            yield from inner.nested()
        if self.flow:
            yield from self.flow.nested

    def uses(self) -> Iterator[ToolUse]:
        """Every call that a step of this node, or a step inside it, may make."""
        return (use for node in self.nested() for use in (node.use, node.fallback_use) if use)


@dataclass(frozen=True, kw_only=True, eq=False)
class Plan:
    name: str
    description: str = ""
    definition: JsonObject = field(default_factory=dict)
    nodes: dict[str, NodePlan]
    """In the order of the definition."""
    input_schema: Schema | None = None
    output: Expression | None = None
    subject: Expression | None = None
    """Says whom a run is about."""
    unreadable: tuple[Fault, ...] = ()
    """What this process could not read of a stored definition. Such a plan can be shown, but not run."""

    @cached_property
    def as_node(self) -> NodePlan:
        """The flow as a node, for the root of a run's tree."""
        return NodePlan(name="", kind=Kind.FLOW, runs=self.name, flow=self)

    @cached_property
    def depth(self) -> int:
        """How deep its sub-flows nest: 0 if it has none."""
        bodies = (node.each or node for node in self.nodes.values())
        inner = (each.flow for body in bodies for each in (body, *body.allowed.values()))
        return max((flow.depth + 1 for flow in inner if flow), default=0)

    @cached_property
    def nested(self) -> list[NodePlan]:
        """Its nodes and those inside them. A sub-flow that several nodes run is listed once."""
        return list(dict.fromkeys(inner for node in self.nodes.values() for inner in node.nested()))

    @cached_property
    def needs_approval(self) -> bool:
        """Whether any node in it has `review.before`, or is a gate."""
        return any(node.is_gate or (node.review and node.review.before) for node in self.nested)

    @cached_property
    def separates_duties(self) -> bool:
        return any(node.separates_duties for node in self.nested)

    @cached_property
    def has_exclusions(self) -> bool:
        return any(node.excludes_deciders_of for node in self.nested)

    @cached_property
    def takes_events(self) -> bool:
        return any(node.takes_events for node in self.nested)

    @cached_property
    def uses(self) -> list[ToolUse]:
        """Every call that a run may make, in an order that is the same in every process."""
        return list(self.as_node.uses())

    @cached_property
    def dependents(self) -> dict[str, list[str]]:
        dependents: dict[str, list[str]] = {name: [] for name in self.nodes}
        for node in self.nodes.values():
            for need in node.needs:
                dependents[need].append(node.name)
        return dependents

    @cached_property
    def in_order(self) -> list[str]:
        """The names of its nodes, each after those on which it depends."""
        graph = {name: node.needs for name, node in self.nodes.items()}
        return list(TopologicalSorter(graph).static_order())

    def descendants(self, name: str) -> list[str]:
        """The nodes that depend on this one, however indirectly, as they come in `in_order`."""
        found, todo = set[str](), [name]
        while todo:
            fresh = set(self.dependents[todo.pop()]) - found
            found |= fresh
            todo += fresh
        return [each for each in self.in_order if each in found]

    def tolerates_failure_of(self, name: str) -> bool:
        dependents = self.dependents[name]
        return bool(dependents) and all(name in self.nodes[each].optional for each in dependents)

    def ancestors(self, step: str) -> list[str]:
        """The steps that this one, or one of its containers, depends on, in the flow's order."""
        outer, inner = StepPath(step).split_at_sub_flow()
        if (node := self.nodes.get(outer.outermost_node)) is None:  # As after a move to another version.
            return []
        found, todo = set(node.needs), list(node.needs)
        while todo:
            fresh = set(self.nodes[todo.pop()].needs) - found
            found |= fresh
            todo += fresh
        return [name for name in self.nodes if name in found] + _ancestors_inside(node, outer, inner)


def _ancestors_inside(node: NodePlan, outer: StepPath, inner: StepPath) -> list[str]:
    """The ancestors that lie in the node's own step: an agent's earlier turns, and a sub-flow's nodes."""
    found: list[str] = []
    path = StepPath(outer.outermost_node)
    for index in map(int, re.findall(r"\[([0-9]+)\]", outer.name)):
        if node.turn:
            found += map(path.item, range(index))
        node, path = node.turn[index % 2] if node.turn else node.each or node, StepPath(path.item(index))
    if not inner.name:
        return found
    # A call's name does not say which of the allowed flows it runs, so only what holds for each is listed.
    flows = (each.flow for each in (node, *node.calls.values()))
    each_flows = [flow.ancestors(inner.name) for flow in flows if flow and inner.outermost_node in flow.nodes]
    first, *others = each_flows or [[]]
    return found + [outer.member(name) for name in first if all(name in other for other in others)]
