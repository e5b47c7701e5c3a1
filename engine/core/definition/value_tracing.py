"""Follows one value through a flow's definition: back to where it is made from, and on to what reads it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any

from engine.core.definition.plan import Kind, NodePlan, Plan
from engine.core.expressions.field_reads import (
    ANY_ITEM,
    gives_text,
    overlap,
    paths_counted,
    paths_read,
    sole_path,
)
from engine.core.values import Path


class Form(IntEnum):
    """How much of the value a place has."""

    RELATED = 0
    """None of it: the length of a list that holds it, or any output of a tool that was given it."""
    QUOTED = 1
    """Text that quotes it."""
    VALUE = 2
    """The value itself, or one that is worked out from it."""


@dataclass(frozen=True)
class Place:
    """Where the value is found."""

    path: Path
    is_direct: bool = True
    """False if a tool has had it, whose output may or may not depend on it."""
    form: Form = Form.VALUE
    is_named: bool = True
    """False if it only came along with an object that holds it."""
    field: str | int | None = None
    """For a tool's output: the key under which the tool was given the value."""
    other_fields: frozenset[str] = frozenset()
    """For a tool's output: the tool's other input fields. Those of the same names are taken for copies."""


def any_item(path: Iterable[str | int]) -> Path:
    return tuple(ANY_ITEM if isinstance(key, int) or key.isdecimal() else key for key in path)


def written_at(written: Any, path: Path) -> tuple[Any, Path]:
    """The part of a definition that gives the value at this path, and the rest of the path."""
    for at, key in enumerate(path):
        if isinstance(written, dict):
            written = written.get(key)
        elif isinstance(written, list):
            written = written[int(key)] if str(key).isdecimal() and int(key) < len(written) else None
        else:
            return written, any_item(path[at:])
    return written, ()


def sources_of(plan: Plan, name: str, field: Path) -> list[set[Path]]:
    """The flow's values from which a field of the node's input is made. Each set has one, and its copies."""
    node, written = plan.nodes[name], plan.definition["nodes"][name]
    if written.get("input") is None:
        holders = ["item"] if node.kind is Kind.MAP else node.needs or ["input"]
        found = [{(holder, *any_item(field)) for holder in holders}]
    else:
        found = [{path} for path in _read_for(written["input"], field)]
    lists = (_of_items(written.get("map"), paths) for paths in found)
    return [paths for each in lists if (paths := with_originals(plan, each))]


def _read_for(written: Any, field: Path) -> set[Path]:
    part, rest = written_at(written, field)
    paths = {(*path, *rest)} if (path := sole_path(part)) else paths_read(part)
    return {path for path in paths if path[0] not in ("run", "index")}


def _of_items(items: Any, paths: set[Path]) -> set[Path]:
    """The paths, with `item` replaced by the list that the map runs over."""
    found = {path for path in paths if path[0] != "item"}
    for path in paths - found:
        found |= _read_for(items, (ANY_ITEM, *path[1:]))
    return found


def with_originals(plan: Plan, paths: set[Path]) -> set[Path]:
    """Adds the values of which `echo` nodes have made these."""
    found, todo = set(paths), list(paths)
    while todo:
        name, *field = todo.pop()
        if (node := plan.nodes.get(str(name))) and node.kind is Kind.TOOL and is_echo(node):
            if (given := plan.definition["nodes"][name].get("input")) is None:
                earlier = {(holder, *field) for holder in node.needs or ["input"]}
            elif len(earlier := _read_for(given, tuple(field))) > 1 or is_text(given, tuple(field)):
                continue
            todo += earlier - found
            found |= earlier
    return found


def is_echo(node: NodePlan) -> bool:
    return node.use is not None and node.use.tool.name == "echo"


def is_text(written: Any, field: Path) -> bool:
    """Whether the field is written as text with expressions in it, and not as one expression."""
    return gives_text(written_at(written, field)[0])


def places_in(written: Any, places: set[Place], at: Path = ()) -> set[Place]:
    """Where a value with these expressions in it has the value that the flow has at `places`."""
    if isinstance(written, dict | list):
        parts = written.items() if isinstance(written, dict) else ((ANY_ITEM, each) for each in written)
        return {place for key, part in parts for place in places_in(part, places, (*at, key))}
    if not (places and isinstance(written, str) and "{" in written):
        return set()
    if path := sole_path(written):
        return set(places_under(path, places, at))
    form, counted = Form.QUOTED if gives_text(written) else Form.VALUE, paths_counted(written)
    return {
        Place(at, place.is_direct, Form.RELATED if path in counted else min(form, place.form))
        for path in paths_read(written)
        for place in places_under(path, places)
    }


def places_under(read: Path, places: set[Place], at: Path = ()) -> Iterator[Place]:
    """The places in a copy, at `at`, of the value at `read`."""
    for place in places:
        if not overlap(read, place.path):
            continue
        if len(place.path) >= len(read):
            rest = place.path[len(read) :]
            yield replace(place, path=(*at, *rest), is_named=not rest)
        elif place.field is None or read[-1] == place.field:
            yield Place(at, place.is_direct or place.field is not None, place.form)
        elif read[len(place.path)] not in place.other_fields:
            yield Place(at, is_direct=False, form=place.form)


def with_item(plan: Plan, name: str, places: set[Place]) -> set[Place]:
    """Adds the places in `item`, if the node is a map."""
    items = places_in(plan.definition["nodes"][name].get("map"), places, ("items",))
    return places | set(places_under(("items", ANY_ITEM), items, ("item",)))


def places_in_input(plan: Plan, name: str, places: set[Place]) -> set[Place]:
    """Where the input of the node's step, or of each of its items or rounds, has the value."""
    node, written = plan.nodes[name], plan.definition["nodes"][name]
    places = with_item(plan, name, places)
    found = places_in((written.get("loop") or {}).get("next"), places)
    if written.get("input") is not None:
        return found | places_in(written["input"], places)
    holders = ["item"] if node.kind is Kind.MAP else node.needs or ["input"]
    return found.union(*(places_under((holder,), places) for holder in holders))
