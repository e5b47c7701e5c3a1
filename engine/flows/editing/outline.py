"""The graph of a definition that may still have faults, and what its nodes take and give."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from engine.core.definition.schemas import Schema
from engine.core.definition.section_reader import over_defaults
from engine.core.definition.tool import ToolsNode, effect_of
from engine.core.errors import NotFound
from engine.core.values import JsonObject, dump
from engine.flows.editing.document import dig
from engine.flows.editing.mentions import needs_of
from engine.flows.versions import current_version
from engine.tools.catalog import registry


class Outline:
    def __init__(self, definition: JsonObject) -> None:
        self.definition = definition
        self.nodes = mapping(definition.get("nodes"))
        self._sub_flows: dict[str, JsonObject] = {}

    @cached_property
    def needs(self) -> dict[str, list[str]]:
        return {name: [n for n in needs_of(node) if n in self.nodes] for name, node in self.nodes.items()}

    def ancestors(self, name: str) -> list[str]:
        """The nodes that this one depends on, however indirectly, the nearest first."""
        return _reach(self.needs, name)

    def descendants(self, name: str) -> list[str]:
        dependents: dict[str, list[str]] = {each: [] for each in self.nodes}
        for each, needs in self.needs.items():
            for need in needs:
                dependents[need].append(each)
        return _reach(dependents, name)

    def tool(self, name: str) -> ToolsNode | None:
        return registry().tools.get(str(dig(self.nodes, (name, "tool"))))

    def effect(self, name: str) -> str:
        tool, config = self.tool(name), self._valid_config(name)
        if tool is None or config is None:
            return ""
        node = over_defaults(self.nodes[name], mapping(self.definition.get("defaults")))
        attempts = dig(node, ("retry", "attempts"))
        return str(effect_of(tool, config, attempts=attempts if isinstance(attempts, int) else 1))

    def input_schema(self, name: str) -> Any:
        tool = self.tool(name)
        return tool.input_schema if tool else self._sub_flow(name).get("input_schema")

    def restricted_inputs(self, name: str) -> Sequence[str]:
        tool, config = self.tool(name), self._valid_config(name)
        if tool is None:
            return ()
        return tool.restricted_inputs if config is None else tool.restricted_inputs_for(config)

    def output_fields(self, name: str, *, of_item: bool = False) -> list[str]:
        node, tool, config = mapping(self.nodes[name]), self.tool(name), self._valid_config(name)
        if node.get("map") is not None and not of_item:
            return ["items"]
        schema = node.get("output_schema")
        if tool and not schema:
            schema = tool.output_schema if config is None else tool.output_schema_for(config)
        if schema:
            return list(properties(schema))
        echoed = node.get("input") if node.get("tool") == "echo" else self._sub_flow(name).get("output")
        return list(mapping(echoed))

    def offers(self, name: str | None) -> dict[str, list[str]]:
        """What a node, or the flow's output, can read without making a cycle: by source, upstream first."""
        later = {name, *self.descendants(name)} if name else set()
        others = dict.fromkeys([*(self.ancestors(name) if name else []), *self.nodes])
        sources = {"input": list(properties(self.definition.get("input_schema")))}
        sources |= {each: self.output_fields(each) for each in others if each not in later}
        return {source: [reference(source, key) for key in keys] for source, keys in sources.items()}

    def _valid_config(self, name: str) -> JsonObject | None:
        """A tool may be asked only about a config that suits its schema."""
        tool, config = self.tool(name), mapping(dig(self.nodes, (name, "config")))
        return None if tool and tool.config_schema and Schema(tool.config_schema).faults(config) else config

    def _sub_flow(self, name: str) -> JsonObject:
        flow = dig(self.nodes, (name, "flow"))
        if isinstance(flow, str) and flow not in self._sub_flows:
            with suppress(NotFound):
                self._sub_flows[flow] = current_version(flow).definition
        return self._sub_flows.get(str(flow), {})


def mapping(value: Any) -> JsonObject:
    return (
        {key: each for key, each in value.items() if isinstance(key, str)} if isinstance(value, dict) else {}
    )


def properties(schema: Any) -> JsonObject:
    return {key: mapping(each) for key, each in mapping(dig(schema, ("properties",))).items()}


def reference(source: str, key: str) -> str:
    return f"{source}.{key}" if re.fullmatch(r"[^\W\d]\w*", key) else f"{source}[{dump(key)}]"


def _reach(edges: Mapping[str, Sequence[str]], start: str) -> list[str]:
    found, seen = [start], {start}
    for name in found:
        fresh = [each for each in edges[name] if each not in seen]
        seen.update(fresh)
        found += fresh
    return found[1:]
