"""Resolves the tools and the layers that a definition names."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from limits import parse_many

from engine.core.definition.context import ExecutionContext
from engine.core.definition.decorator import FunctionTool
from engine.core.definition.onion import Handler, Layer
from engine.core.definition.plan import ToolUse
from engine.core.definition.registry import Registry
from engine.core.definition.restricted_inputs import closed_inputs, how_to_open
from engine.core.definition.schemas import Schema
from engine.core.definition.sections import ToolPolicy
from engine.core.definition.tool import ToolsNode, effect_of
from engine.core.errors import Fault, InvalidInput, ToolError, unknown
from engine.core.states import Effect
from engine.core.values import JsonObject, Path


class Unavailable(ToolsNode):
    """Stands in for a tool or a layer that this process lacks. The runner leaves its steps to another."""

    effect = "once"
    """The real one is unknown here."""

    def __init__(self, name: str, reason: str) -> None:
        self.name = name
        self.reason = reason

    async def execute(self, input_data: JsonObject, context: ExecutionContext) -> JsonObject:
        raise ToolError(self.reason, retryable=False, kind="definition")

    async def __call__(
        self, node: ToolsNode, input_data: JsonObject, context: ExecutionContext, next_fn: Handler
    ) -> JsonObject:
        return await self.execute(input_data, context)


def takes_defaults(tool: ToolsNode) -> bool:
    """False for a schema made from type hints, whose defaults only describe those that Python will apply."""
    return not (isinstance(tool, FunctionTool) and tool.has_own_defaults)


@dataclass(kw_only=True)
class UseResolver:
    registry: Registry
    flow: str
    faults: list[Fault]
    publishing: bool
    """Whether the definition is new, and so must pass every check."""
    checks_configs: bool
    """Whether tools check their configs, which may ask the database."""
    flow_layers: tuple[Layer, ...] = ()
    unread_confidence: Collection[str] = ()
    """The nodes whose confidence nothing reads."""

    def use(self, node: str, policy: ToolPolicy, path: Path) -> ToolUse:
        tool = self._tool(policy.tool or "", policy.config, path)
        effect = effect_of(tool, policy.config, attempts=policy.retry.attempts if policy.retry else 1)
        if policy.cache and effect is not Effect.NONE and not isinstance(tool, Unavailable):
            declared = tool.effect_for(policy.config) or "not declared"
            message = f"Only a tool whose effect is none can be cached; that of '{tool.name}' is {declared}."
            tool = self._unavailable(tool.name, Fault((*path, "cache"), message))
        if policy.cache and tool.takes_events:
            message = "An event cannot be cached: a run would get one from before it was created."
            tool = self._unavailable(tool.name, Fault((*path, "cache"), message))
        output_schema = policy.output_schema
        if output_schema is None:
            output_schema = tool.output_schema_for(policy.config)
        closed = closed_inputs(tool, policy)
        if self.publishing:
            required = (tool.input_schema or {}).get("required", ())
            self.faults.extend(Fault(path, how_to_open(name)) for name in closed if name in required)
        is_unread = node.partition(".")[0] in self.unread_confidence
        return ToolUse(
            tool=tool,
            flow=self.flow,
            node=node,
            config=tool.config_for_unread_confidence(policy.config) if is_unread else policy.config,
            effect=effect,
            input_schema=self.schema(tool.input_schema, (*path, "tool"), defaults=takes_defaults(tool)),
            output_schema=self.schema(output_schema, (*path, "output_schema")),
            timeout=policy.timeout,
            idempotent=tool.idempotent_for(policy.config),
            closed_inputs=closed,
            cache_ttl=policy.cache.ttl if policy.cache and effect is Effect.NONE else None,
            rate_limit=self._rate(policy.rate_limit, (*path, "rate_limit")),
            layers=(*self.flow_layers, *self.layers(policy.middleware, (*path, "middleware"))),
        )

    def schema(self, source: JsonObject | None, path: Path, *, defaults: bool = True) -> Schema | None:
        try:
            schema = None if source is None else Schema(source, *path, defaults=defaults)
        except InvalidInput as error:
            self.faults.extend(error.faults)
            return None
        if schema and self.publishing and path == ("input_schema",):
            self.faults.extend(schema.unfit_defaults(*path))
        return schema

    def layers(self, entries: list[Any], path: Path) -> tuple[Layer, ...]:
        return tuple(self._layer(entry, (*path, index)) for index, entry in enumerate(entries))

    def _tool(self, name: str, config: JsonObject, path: Path) -> ToolsNode:
        tool = self.registry.tools.get(name)
        if tool is None:
            return self._unavailable(name, Fault((*path, "tool"), unknown("tool", name, self.registry.tools)))
        found = Schema(tool.config_schema).faults(config, *path, "config") if tool.config_schema else []
        if not found and self.checks_configs:
            found = [Fault((*path, "config"), sentence) for sentence in tool.check_config(config)]
        return self._unavailable(name, *found) if found else tool

    def _layer(self, entry: Any, path: Path) -> Layer:
        options: JsonObject = {}
        match entry:
            case str(name):
                pass
            case {"name": str(name), "options": dict(options), **rest} if not rest:
                pass
            case {"name": str(name)}:
                options = {key: value for key, value in entry.items() if key != "name"}
            case dict() if len(entry) == 1 and isinstance(next(iter(entry.values())), dict | None):
                name = next(iter(entry))
                options = entry[name] or {}
            case _:
                return self._unavailable("", Fault(path, "Write a layer as `NAME`, or as `NAME: {options}`."))
        if name not in self.registry.layers:
            return self._unavailable(name, Fault(path, unknown("middleware", name, self.registry.layers)))
        try:
            return self.registry.layers[name](**options)
        except Exception as error:
            return self._unavailable(name, Fault(path, f"The layer '{name}' refused its options: {error}"))

    def _rate(self, text: str | None, path: Path) -> str | None:
        if text is None:
            return None
        try:
            (rate,) = parse_many(text)
            if rate.amount > 0:
                return text
        except ValueError:
            pass
        self.faults.append(Fault(path, f"'{text}' is not a rate. Write one such as 10/second or 500/hour."))
        return None

    def _unavailable(self, name: str, *faults: Fault) -> Unavailable:
        if self.publishing:
            self.faults.extend(faults)
        return Unavailable(name, faults[0].message if faults[0].path[-1] == "tool" else str(faults[0]))
