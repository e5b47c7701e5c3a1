"""Finds the nodes whose decisions an expression reads, as in `run.decisions.approve.action`."""

from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import Any

from jinja2 import TemplateSyntaxError, nodes

from engine.core.errors import Fault, unknown
from engine.core.expressions.sandbox import SANDBOX
from engine.core.values import Path


def decisions_read(value: Any) -> Iterator[str | None]:
    """The node of each mention anywhere in the value, or None for a mention that names no node."""
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from decisions_read(child)
    elif isinstance(value, str) and "decisions" in value and "{" in value:
        yield from _in_source(value)


def decision_faults(value: Any, known: Collection[str], path: Path) -> Iterator[Fault]:
    for name in dict.fromkeys(decisions_read(value)):
        if name is None:
            yield Fault(path, "`run.decisions` must be followed by a node's name: run.decisions.NODE.")
        elif name not in known:
            yield Fault(path, f"In run.decisions: {unknown('node', name, known)}")


@lru_cache(maxsize=1024)
def _in_source(source: str) -> tuple[str | None, ...]:
    try:
        return tuple(_walk(SANDBOX.parse(source)))
    except (TemplateSyntaxError, RecursionError):  # The expression's compiler reports these.
        return ()


def _walk(node: nodes.Node) -> Iterator[str | None]:
    if _is_decisions(node):
        yield None
    elif isinstance(node, nodes.Getattr | nodes.Getitem) and _is_decisions(node.node):
        yield _key(node)
    else:
        for child in node.iter_child_nodes():
            yield from _walk(child)


def _is_decisions(node: nodes.Node) -> bool:
    match node:
        case nodes.Getattr(node=nodes.Name(name="run")) | nodes.Getitem(node=nodes.Name(name="run")):
            return _key(node) == "decisions"
    return False


def _key(node: nodes.Node) -> str | None:
    match node:
        case nodes.Getattr(attr=key) | nodes.Getitem(arg=nodes.Const(value=str(key))):
            return key
    return None
