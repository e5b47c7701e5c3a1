"""Compiles `config.tools`, the tools and flows that a model may call under `agent` or `tool_calls`."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

from engine.core.definition.plan import Kind, NodePlan, Offer
from engine.core.definition.restricted_inputs import closed_inputs
from engine.core.definition.schema_shape import Shape
from engine.core.definition.section_reader import over_defaults, read_section
from engine.core.definition.sections import AllowedTool, Node
from engine.core.definition.tool_uses import UseResolver
from engine.core.errors import Fault, unknown
from engine.core.values import JsonObject, Path, type_name

CALLERS = ("agent", "tool_calls")
"""The built-in tools that have such a list."""

CompileEntry = Callable[[str, AllowedTool, Path, list[str]], NodePlan]
"""Compiles one allowed tool from its name, policy and place, and the input fields that are bound for it."""

_NEARLY_THE_SAME = 0.8


def flows_allowed_by(node: JsonObject) -> set[str]:
    """The flows that a node of a published definition lets a model call."""
    tools = (node.get("config") or {}).get("tools") if node.get("tool") in CALLERS else None
    entries = tools.values() if isinstance(tools, dict) else ()
    return {each["flow"] for each in entries if isinstance(each, dict) and each.get("flow")}


def calls_node(
    name: str, node: Node, inherited: JsonObject, uses: UseResolver, entry: CompileEntry
) -> NodePlan:
    """The container of one message's calls. `inherited` are the policies of an entry that sets none."""
    path: Path = ("nodes", name, "config", "tools")
    written = node.input.get("bind") if isinstance(node.input, dict) else None
    calls = {}
    for called, own in _entries(node.config.get("tools"), path, uses.faults).items():
        place = (*path, called)
        names_flow = isinstance(own, dict) and own.get("flow")
        merged = over_defaults(own or {}, inherited if names_flow else {"tool": called, **inherited})
        policy = read_section(AllowedTool, merged, place, uses.faults)
        bound = written.get(called) if isinstance(written, dict) else None
        policy = policy.model_copy(update={"middleware": node.middleware + policy.middleware})
        plan = entry(f"{name}.{called}", policy, place, list(bound) if isinstance(bound, dict) else [])
        calls[called] = replace(plan, offer=_offer(plan, policy, uses, place))
    if uses.publishing:
        uses.faults.extend(_written_bind_faults(written, calls, ("nodes", name, "input", "bind")))
    tool = uses.registry.tools[node.tool or ""]
    return NodePlan(
        name=name,
        kind=Kind.CALLS,
        runs=tool.name,
        calls=calls,
        concurrency=node.concurrency,
        takes_bind="bind" not in closed_inputs(tool, node),
    )


def _entries(tools: Any, path: Path, faults: list[Fault]) -> JsonObject:
    if isinstance(tools, list) and tools and all(isinstance(each, str) for each in tools):
        return dict.fromkeys(tools)
    if isinstance(tools, dict) and tools:
        return tools
    message = "Give `tools`: a list of the allowed tools, or a mapping from each to its policy."
    faults.append(Fault(path[:-1], message))
    return {}


def _offer(plan: NodePlan, policy: AllowedTool, uses: UseResolver, path: Path) -> Offer:
    parameters = uses.schema(policy.parameters, (*path, "parameters"))
    if parameters and Shape.of(parameters.source).type not in ("object", None):
        uses.faults.append(Fault((*path, "parameters"), "It must be the JSON Schema of an object."))
    described = plan.use.tool if plan.use else plan.flow
    closed: JsonObject = {}
    for use in filter(None, (plan.use, plan.fallback_use)):
        closed |= closed_inputs(use.tool, policy.model_copy(update={"config": use.config}))
    return Offer(
        description=policy.description or (described.description if described else ""),
        parameters=parameters,
        closed_inputs=closed,
    )


def _written_bind_faults(written: Any, calls: dict[str, NodePlan], path: Path) -> Iterator[Fault]:
    """The faults that show without a run's values. Text may be an expression that gives an object."""
    if written is None or isinstance(written, str) or not calls:
        return
    if not isinstance(written, dict):
        yield Fault(path, f"It must be an object, not {type_name(written)}.")
        return
    for name, values in written.items():
        if name not in calls:
            yield Fault((*path, name), unknown("tool", name, calls))
        elif not isinstance(values, dict | str):
            yield Fault((*path, name), f"It must be an object, not {type_name(values)}.")
        elif isinstance(values, dict) and (schema := calls[name].input_schema):
            yield from _misspelt_fields(values, Shape.of(schema.source), (*path, name))


def _misspelt_fields(values: JsonObject, shape: Shape, path: Path) -> Iterator[Fault]:
    """A tool may ignore a field that it does not know, and the model would then choose the real one."""
    unbound = [name for name in shape.properties if name not in values]
    is_closed = (
        shape.keywords.get("additionalProperties") is False and "patternProperties" not in shape.keywords
    )
    for key, value in values.items():
        if key not in shape.properties:
            if is_closed or get_close_matches(key, unbound, cutoff=_NEARLY_THE_SAME):
                yield Fault((*path, key), unknown("input field", key, shape.properties))
        elif isinstance(value, dict):
            yield from _misspelt_fields(value, shape.child(key), (*path, key))
