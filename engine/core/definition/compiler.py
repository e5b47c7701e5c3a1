"""Checks a definition and compiles it into a plan."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from graphlib import CycleError, TopologicalSorter
from typing import Any

from engine.core.definition.allowed_tools import flows_allowed_by
from engine.core.definition.confidence_readers import nodes_with_read_confidence
from engine.core.definition.ignored_rejections import ignored_rejections
from engine.core.definition.node_compiler import RESERVED, NodeCompiler
from engine.core.definition.plan import NodePlan, Plan
from engine.core.definition.registry import Registry
from engine.core.definition.routing import routing_faults
from engine.core.definition.schemas import Schema
from engine.core.definition.section_reader import read_section
from engine.core.definition.sections import LONGEST_NAME, Flow
from engine.core.definition.tool_uses import UseResolver
from engine.core.errors import Fault, InvalidInput, Unreadable, unknown
from engine.core.expressions.compiler import ExpressionCompiler
from engine.core.limits import LIMITS
from engine.core.values import JsonObject, Path, encode_object, load

_MOST_FAULTS = 200
_MOST_CYCLES = 20


def check_definition(
    definition: Any, registry: Registry, flows: Mapping[str, JsonObject], *, checks_configs: bool = True
) -> Plan:
    """The plan of a new definition, or `InvalidInput` with its faults. `flows` may be its sub-flows.

    Without `checks_configs`, a config need only fit its schema: what it names need not exist here.
    """
    definition = load(encode_object(definition))
    nodes = definition.get("nodes")
    if isinstance(nodes, dict) and len(nodes) > LIMITS.max_nodes:
        message = f"The flow has {len(nodes):,} nodes, over {LIMITS.describe('max_nodes')}."
        raise InvalidInput(Fault(("nodes",), message))
    faults = _BoundedFaults()
    with suppress(_EnoughFaults):
        plan = _Compiler(registry, flows, checks_configs).compile(definition, faults, publishing=True)
    if found := faults or ignored_rejections(plan):
        raise InvalidInput(*dict.fromkeys(found))
    return plan


def compile_published(definition: JsonObject, registry: Registry, flows: Mapping[str, JsonObject]) -> Plan:
    """The plan of a stored definition, which another version or another set of tools may have published.

    A tool or a layer that this process lacks becomes `Unavailable`. Any other fault, a sub-flow's too,
    makes the plan `unreadable`.
    """
    faults: list[Fault] = []
    plan = _Compiler(registry, flows).compile(definition, faults, publishing=False)
    if of_input := [fault for fault in faults if fault.path[:1] == ("input_schema",)]:
        plan = replace(plan, input_schema=_UnreadableSchema(of_input))
    return replace(plan, unreadable=tuple(dict.fromkeys(faults))) if faults else plan


def sub_flow_names(definition: JsonObject) -> set[str]:
    nodes = definition["nodes"].values()
    return {node["flow"] for node in nodes if node.get("flow")}.union(*map(flows_allowed_by, nodes))


def too_deep(plan: Plan, above: int = 0) -> str | None:
    if plan.depth + above > LIMITS.max_flow_depth:
        return f"Sub-flows nest {plan.depth + above} deep, over {LIMITS.describe('max_flow_depth')}."
    return None


class _EnoughFaults(Exception):
    pass


class _BoundedFaults(list[Fault]):
    """Ends the check of a definition that has more faults than anyone would read."""

    def append(self, fault: Fault) -> None:
        super().append(fault)
        if len(self) >= _MOST_FAULTS:
            raise _EnoughFaults

    def extend(self, faults: Iterable[Fault]) -> None:
        for fault in faults:
            self.append(fault)


class _UnreadableSchema(Schema):
    """A run may start for a worker that can read more of its flow, but not with an unchecked input."""

    def __init__(self, faults: list[Fault]) -> None:
        super().__init__({})
        self._faults = faults

    def coerce(self, value: JsonObject, *path: str | int) -> JsonObject:
        raise Unreadable(self._faults)


class _Compiler:
    def __init__(
        self, registry: Registry, flows: Mapping[str, JsonObject], checks_configs: bool = False
    ) -> None:
        self._registry, self._flows, self._checks_configs = registry, flows, checks_configs
        self._compiled: dict[tuple[str, bool], Plan] = {}
        self._within: list[str] = []
        self._loop: list[str] = []

    def compile(
        self, definition: JsonObject, faults: list[Fault], *, publishing: bool, confidence_read: bool = False
    ) -> Plan:
        """`confidence_read`: the caller of this sub-flow reads a confidence, which any node may give."""
        flow = read_section(
            Flow, definition, (), faults, placeholders={"name": "unnamed", "nodes": {"_": {}}}
        )
        given = flow.nodes if flow.nodes == definition.get("nodes") else {}
        uses = UseResolver(
            registry=self._registry,
            flow=flow.name,
            faults=faults,
            publishing=publishing,
            checks_configs=publishing and self._checks_configs,
        )
        uses.flow_layers = uses.layers(flow.middleware, ("middleware",))
        defaults = flow.defaults.model_dump(exclude_unset=True) if flow.defaults else {}
        read = set(given) if confidence_read else nodes_with_read_confidence(given, defaults, flow.output)
        uses.unread_confidence = given.keys() - read

        self._within.append(flow.name)
        nodes = {}
        for name in given:
            if not name.isidentifier() or name in RESERVED or len(name) > LONGEST_NAME:
                message = f"A node's name is an identifier of up to {LONGEST_NAME} characters, "
                message += f"other than {', '.join(RESERVED)}."
                faults.append(Fault(("nodes", name), message))
            sub_flow = partial(self._sub_flow, faults, publishing, name in read)
            compiler = NodeCompiler(name, given, defaults, uses, sub_flow)
            nodes[name] = compiler.compile()
        self._within.pop()

        faults.extend(cycles(nodes))
        faults.extend(routing_faults(nodes, output=flow.output, subject=flow.subject))
        outputs = ExpressionCompiler({*nodes, "input", "run"}, nodes, faults)
        return Plan(
            name=flow.name,
            description=flow.description,
            definition=definition,
            nodes=nodes,
            input_schema=uses.schema(flow.input_schema, ("input_schema",)),
            output=None if flow.output is None else outputs.typed(flow.output, ("output",)),
            subject=None if flow.subject is None else outputs.typed(flow.subject, ("subject",)),
        )

    def _sub_flow(
        self, faults: list[Fault], publishing: bool, confidence_read: bool, name: str, path: Path
    ) -> Plan | None:
        key = name, confidence_read
        if name in self._within:
            self._loop = [*self._within, name]
        elif name not in self._flows:
            faults.append(Fault(path, unknown("flow", name, self._flows)))
        elif key not in self._compiled:
            inner: list[Fault] = []
            self._compiled[key] = self.compile(
                self._flows[name], inner, publishing=False, confidence_read=confidence_read
            )
            faults.extend(Fault(path, f"In the flow '{name}': {fault}") for fault in inner)
        plan = self._compiled.get(key)
        if self._loop and len(self._within) == 1:
            faults.append(Fault(path, f"Flows cannot run one another in a cycle: {' → '.join(self._loop)}."))
            self._loop = []
        elif publishing and plan and (message := too_deep(plan, above=1)):
            faults.append(Fault(path, message))
        return plan


def cycles(nodes: dict[str, NodePlan]) -> list[Fault]:
    graph = {name: list(node.needs) for name, node in nodes.items()}
    faults: list[Fault] = []
    while len(faults) < _MOST_CYCLES:
        try:
            TopologicalSorter(graph).prepare()
        except CycleError as error:
            cycle = error.args[1]
            faults.append(Fault(("nodes", cycle[0]), f"These nodes form a cycle: {' → '.join(cycle)}."))
            graph[cycle[1]].remove(cycle[0])
        else:
            break
    return faults
