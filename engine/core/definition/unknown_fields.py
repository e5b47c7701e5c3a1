"""Finds the fields that a definition reads or gives, and that a closed schema lacks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

from engine.core.definition.allowed_keys import Keys, keys_in_flow, keys_in_output, keys_in_schema
from engine.core.definition.allowed_tools import CALLERS
from engine.core.definition.plan import Plan
from engine.core.definition.schemas import Schema
from engine.core.definition.sections import is_expression
from engine.core.errors import Fault, unknown
from engine.core.expressions.field_reads import ANY_ITEM, FieldRead, field_reads, sole_path
from engine.core.values import JsonObject, Path

_MOST_FAULTS = 200
_OF_NODE = ("map", "loop", "when", "input")
_READING_CHECKED_OUTPUT = (("review", "when"), ("loop", "until"), ("loop", "next"))
"""Elsewhere `output` may be a tool's own proposal, which no schema has checked."""


@dataclass(frozen=True)
class UnknownFields:
    failing: list[Fault]
    """Each fails the step that comes to it."""
    always_absent: list[Fault]
    """Fields that the flow reads with `default` or the like, and that can never be there."""


def unknown_fields(plan: Plan) -> UnknownFields:
    """Looks at the flow's own definition, and not at those of its sub-flows."""
    reads = [(place, read) for place, text in _expressions(plan.definition) for read in field_reads(text)]
    # One step's test may keep another step from reading the field.
    guarded = {read.path for _, read in reads if read.may_be_absent}
    found = UnknownFields(list(islice(_in_inputs(plan), _MOST_FAULTS)), [])
    for place, read in dict.fromkeys(reads):
        if len(found.failing) + len(found.always_absent) >= _MOST_FAULTS:
            break
        if missing := _first_missing(read, partial(_keys_seen_at, plan, place)):
            path, keys = missing
            holder = Fault(path[:-1], "").place.replace(f"[{ANY_ITEM}]", "[…]")
            message = f"In {holder}: {unknown('field', str(path[-1]), sorted(keys))}"
            if path in guarded:
                found.always_absent.append(Fault(place, f"{message} As written, it is always absent."))
            else:
                found.failing.append(Fault(place, message))
    return UnknownFields(list(dict.fromkeys(found.failing)), list(dict.fromkeys(found.always_absent)))


def _first_missing(read: FieldRead, keys_at: Callable[[Path], Keys]) -> tuple[Path, frozenset[str]] | None:
    for length, key in enumerate(read.path[1:], 1):
        if isinstance(key, str) and (keys := keys_at(read.path[:length])) is not None and key not in keys:
            return read.path[: length + 1], keys
    return None


def _keys_seen_at(plan: Plan, place: Path, path: Path) -> Keys:
    if place[0] == "nodes" and place[2] != "config":
        node = plan.nodes[str(place[1])]
        if path[0] == "output" and place[2:4] in _READING_CHECKED_OUTPUT:
            return keys_in_output(node.each or node, path[1:])
        if path[0] == "item" and (items := sole_path(plan.definition["nodes"][node.name].get("map"))):
            return keys_in_flow(plan, (*items, ANY_ITEM, *path[1:]))
    return keys_in_flow(plan, path)


def _expressions(definition: JsonObject) -> Iterator[tuple[Path, str]]:
    for key in ("output", "subject", "defaults"):
        yield from _texts(definition.get(key), (key,))
    for name, node in definition["nodes"].items():
        for key in _OF_NODE:
            yield from _texts(node.get(key), ("nodes", name, key))
        yield from _in_policies(node, ("nodes", name))
        tools = (node.get("config") or {}).get("tools") if node.get("tool") in CALLERS else None
        for called, entry in tools.items() if isinstance(tools, dict) else ():
            yield from _in_policies(entry or {}, ("nodes", name, "config", "tools", called))


def _in_policies(written: JsonObject, path: Path) -> Iterator[tuple[Path, str]]:
    yield from _texts(written.get("review"), (*path, "review"))
    yield from _texts((written.get("fallback") or {}).get("output"), (*path, "fallback", "output"))


def _texts(value: Any, path: Path) -> Iterator[tuple[Path, str]]:
    for key, child in _entries(value):
        yield from _texts(child, (*path, key))
    if is_expression(value):
        yield path, value


def _entries(value: Any) -> Iterator[tuple[str | int, Any]]:
    yield from (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )


def _in_inputs(plan: Plan) -> Iterator[Fault]:
    for name, written in plan.definition["nodes"].items():
        body = plan.nodes[name].each or plan.nodes[name]
        yield from _unknown_keys(written.get("input"), body.input_schema, ("nodes", name, "input"))
        following = (written.get("loop") or {}).get("next")
        yield from _unknown_keys(following, body.input_schema, ("nodes", name, "loop", "next"))


def _unknown_keys(written: Any, schema: Schema | None, place: Path, path: Path = ()) -> Iterator[Fault]:
    keys = keys_in_schema(schema, path) if isinstance(written, dict) else None
    for key, child in _entries(written):
        if keys is None or key in keys:
            yield from _unknown_keys(child, schema, place, (*path, key))
        else:
            yield Fault((*place, *path, key), unknown("input field", str(key), sorted(keys)))
