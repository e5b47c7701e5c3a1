"""Which fields of a flow's input a node reads, as far as its definition tells."""

from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import Any

from jinja2 import TemplateSyntaxError, nodes

from engine.core.definition.plan import Plan
from engine.core.expressions.sandbox import SANDBOX

_EVALUATED = ("map", "loop", "when", "input", "review", "fallback")


def fields_read(plan: Plan, name: str, fields: Collection[str]) -> set[str]:
    """Those of `fields` that the node names. All of them, if it uses the input in any other way."""
    node = plan.nodes[name]
    if not (node.needs or node.input or node.items):
        return set(fields)
    written = (plan.definition.get("defaults") or {}) | plan.definition["nodes"][name]
    named = {field for key in _EVALUATED for text in _texts(written.get(key)) for field in _mentions(text)}
    return {field for field in fields if field in named or None in named}


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _texts(child)
    elif isinstance(value, str) and ("{{" in value or "{%" in value):
        yield value


@lru_cache(maxsize=4096)
def _mentions(source: str) -> tuple[str | None, ...]:
    try:
        return tuple(_walk(SANDBOX.parse(source)))
    except TemplateSyntaxError:  # Text that is never evaluated, such as a fallback tool's config.
        return ()


def _walk(node: nodes.Node) -> Iterator[str | None]:
    """The field of each mention of `input`, or None where it names no single field."""
    match node:
        case nodes.Call(node=nodes.Getattr(node=nodes.Name(name="input"))) | nodes.Name(name="input"):
            yield None
        case nodes.Getattr(node=nodes.Name(name="input"), attr=field):
            yield field
        case nodes.Getitem(node=nodes.Name(name="input"), arg=nodes.Const(value=str(field))):
            yield field
        case _:
            for child in node.iter_child_nodes():
                yield from _walk(child)
