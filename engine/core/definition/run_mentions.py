"""Finds the nodes whose decisions an expression reads, as in `run.decisions.approve.action`."""

from collections.abc import Callable, Collection, Iterator
from functools import lru_cache
from itertools import chain
from typing import Any

from jinja2 import TemplateSyntaxError, nodes

from engine.core.definition.dotted_paths import texts_in
from engine.core.errors import Fault, unknown
from engine.core.expressions.field_reads import path_of, sole_expression
from engine.core.expressions.sandbox import SANDBOX
from engine.core.states import Action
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
    actions = [action.value for action in Action]
    for source in texts_in(value):
        for text in _compared_with_action(source):
            if text not in actions:  # A condition such as `action != 'rejected'` would hold after a "no".
                yield Fault(
                    path, f"A decision's action is never '{text}'. It is one of {', '.join(actions)}."
                )


def holds_after(condition: Any, name: str, action: str | None) -> bool | None:
    """Whether a condition holds after this action on the node, or with None, if nobody decided it.

    None if that depends on more.
    """

    def test(node: nodes.Node) -> bool | None:
        if list(_walk(node)) != [name]:
            return None
        if comparison := _comparison(node):
            return (action in comparison[0]) is comparison[1]
        return False if action is None and isinstance(node, nodes.Getattr | nodes.Getitem) else None

    return _truth(sole_expression(condition), test)


def needs_rejection(condition: Any, written_for: Callable[[Path], object]) -> bool:
    """Whether a condition is false unless some node was rejected.

    `written_for` gives the expression behind a field that the condition reads, if it is known.
    """

    def compare(node: nodes.Node) -> bool | None:
        comparison = _comparison(node)
        return not comparison[1] if comparison and comparison[0] == ["reject"] else None

    def test(node: nodes.Node) -> bool | None:
        path = path_of(node) or _field_of_own_item(node)
        return _truth(sole_expression(written_for(path)), compare) if path else compare(node)

    return _truth(sole_expression(condition), test) is False


def _field_of_own_item(node: nodes.Node) -> Path | None:
    """`check.items[index].ok` is `check.ok`."""
    match node:
        case nodes.Getattr(node=nodes.Getitem(node=items, arg=nodes.Name(name="index")), attr=key):
            path = path_of(items)
            return (path[0], key) if path and path[1:] == ("items",) else None
    return None


def needs_absent_item(condition: Any, name: str) -> bool:
    """Whether a condition is false unless `NAME.items[index]` is null, as it is for a rejected item."""
    item = sole_expression(f"{{{{ {name}.items[index] }}}}")

    def test(node: nodes.Node) -> bool | None:
        match node:
            case nodes.Test(name="none", node=read) if read == item:
                return False
            case nodes.Compare(
                expr=read,
                ops=[
                    nodes.Operand(
                        op="eq" | "ne" as op, expr=nodes.Const(value=None) | nodes.Name(name="null")
                    )
                ],
            ) if read == item:
                return op == "ne"
        return True if node == item else None

    return _truth(sole_expression(condition), test) is False


def _truth(node: nodes.Node | None, test: Callable[[nodes.Node], bool | None]) -> bool | None:
    """`test` gives the truth of each part that is joined by `not`, `and` and `or`, or None if unknown."""
    match node:
        case nodes.Not(node=inner):
            return None if (truth := _truth(inner, test)) is None else not truth
        case nodes.And(left=left, right=right) | nodes.Or(left=left, right=right):
            sides = {_truth(left, test), _truth(right, test)}
            decisive = isinstance(node, nodes.Or)
            return decisive if decisive in sides else None if None in sides else not decisive
    return None if node is None else test(node)


def _comparison(node: nodes.Node) -> tuple[list[Any], bool] | None:
    """The texts with which a decision's action is compared, and whether it is to be among them."""
    match node:
        case nodes.Compare(expr=read, ops=[nodes.Operand(op="eq" | "ne" | "in" | "notin" as op, expr=other)]):
            listed = other.items if isinstance(other, nodes.List | nodes.Tuple) else [other]
            texts = [each.value for each in listed if isinstance(each, nodes.Const)]
            if _is_action(read) and len(texts) == len(listed):
                return texts, op in ("eq", "in")
    return None


def _compared_with_action(source: str) -> Iterator[str]:
    for compare in SANDBOX.parse(source).find_all(nodes.Compare) if any(decisions_read(source)) else ():
        sides = [compare.expr, *(operand.expr for operand in compare.ops)]
        if any(map(_is_action, sides)):
            listed = (side.items if isinstance(side, nodes.List | nodes.Tuple) else [side] for side in sides)
            for each in chain.from_iterable(listed):
                if isinstance(each, nodes.Const) and isinstance(each.value, str):
                    yield each.value


def _is_action(node: nodes.Node) -> bool:
    match node:
        case nodes.Getattr(node=decision) | nodes.Getitem(node=decision) if _key(node) == "action":
            return isinstance(decision, nodes.Getattr | nodes.Getitem) and _is_decisions(decision.node)
    return False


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
