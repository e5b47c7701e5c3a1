"""The fields that an expression reads, as far as its text tells."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from jinja2 import TemplateSyntaxError, nodes

from engine.core.expressions.sandbox import SANDBOX
from engine.core.values import Path

ANY_ITEM = 0
"""Stands in a path for whichever item of a list."""

_KEEPING_ITEMS = ("list", "reject", "rejectattr", "reverse", "select", "selectattr", "sort", "unique")
_TRUE_OR_FALSE = (nodes.Compare, nodes.Test, nodes.Not, nodes.And)


@dataclass(frozen=True)
class FieldRead:
    path: Path
    """A name, and the keys under it."""
    may_be_absent: bool
    """Whether the expression allows for that, as by `default` or `is defined`."""


@dataclass(frozen=True)
class Fallback:
    """The paths that each part of a choice between two values reads."""

    value: frozenset[Path]
    instead: frozenset[Path]
    test: frozenset[Path] = frozenset()
    replaces_zero: bool = False
    """Whether 0 and empty text are replaced too, and not only an absent value."""


@lru_cache(maxsize=4096)
def field_reads(source: str) -> tuple[FieldRead, ...]:
    if (template := _parsed(source)) is None:
        return ()
    own = {name.name for name in template.find_all(nodes.Name) if name.ctx != "load"}
    # Filters name tests and other filters as text, as in `map(attribute='a') | select('defined')`.
    texts = [each.value for each in template.find_all(nodes.Const)]
    lenient = "default" in source or any(each in ("defined", "undefined", "d") for each in texts)
    return tuple(read for read in _reads(template, False, lenient) if read.path[0] not in own)


def paths_read(value: object) -> set[Path]:
    """The longest paths that the expressions anywhere in a value read: `a.b`, and not also `a`."""
    if isinstance(value, dict | list):
        children = value.values() if isinstance(value, dict) else value
        return {path for child in children for path in paths_read(child)}
    return _longest({read.path for read in field_reads(value)}) if isinstance(value, str) else set()


@lru_cache(maxsize=4096)
def paths_counted(source: str) -> frozenset[Path]:
    """The paths that are read only for a `length`, and for one that is the same for each item of a map."""
    template, counted = _parsed(source), Counter[Path]()
    for node in template.find_all(nodes.Filter) if template else ():
        if node.name in ("length", "count"):
            paths = [read.path for read in _reads(node, False, False)]
            counted.update(() if ("item",) in paths or ("index",) in paths else paths)
    return frozenset(counted.keys() - (Counter(read.path for read in field_reads(source)) - counted).keys())


def item_tests(source: str) -> set[Path]:
    """The items, or their fields, that an expression tests by `select`, `selectattr`, `in` or `[index]`."""
    template, found = _parsed(source), set[Path]()
    for node in (
        template.find_all((nodes.Filter, nodes.Getitem, nodes.Getattr, nodes.Operand)) if template else ()
    ):
        match node:
            case nodes.Filter(name="selectattr" | "rejectattr", args=[field, *_]):
                found.update(read.path for read in _of_each_item(node.node, field, False))
            case nodes.Getattr(node=nodes.Getitem(node=items, arg=nodes.Name()), attr=key):
                found.update([(*path, ANY_ITEM, key)] if (path := path_of(items)) else ())
            case (
                nodes.Filter(name="select" | "reject", node=items)
                | nodes.Getitem(node=items, arg=nodes.Name())
                | nodes.Operand(op="in" | "notin", expr=items)
            ):
                found.update([(*path, ANY_ITEM)] if (path := path_of(items)) else ())
    return found


@lru_cache(maxsize=4096)
def fallbacks(source: str) -> tuple[Fallback, ...]:
    """Each place where `default`, `or` or `if … else` puts other data in the place of a value."""
    template, found = _parsed(source), list[Fallback]()
    for node in template.find_all((nodes.Filter, nodes.Or, nodes.CondExpr)) if template else ():
        match node:
            case nodes.Filter(name="default" | "d", node=value, args=[other, *_]):
                found.append(Fallback(_paths_in(value), _paths_in(other)))
            case nodes.Or(left=value, right=other) if not isinstance(value, _TRUE_OR_FALSE):
                found.append(Fallback(_paths_in(value), _paths_in(other), replaces_zero=True))
            case nodes.CondExpr(test=test, expr1=one, expr2=other):
                for value, instead in ((one, other), (other, one)):
                    found.append(Fallback(_paths_in(value), _paths_in(instead), _paths_in(test)))
    return tuple(each for each in found if each.value and each.instead)


def _paths_in(node: nodes.Node | None) -> frozenset[Path]:
    found = {read.path for read in _reads(node, False, False)} - {("null",)} if node else set()
    return frozenset(_longest(found))


def _longest(paths: set[Path]) -> set[Path]:
    return paths - {path[:length] for path in paths for length in range(len(path))}


def overlap(one: Path, other: Path) -> bool:
    """Whether they are the same, or one lies under the other."""
    return one[: len(other)] == other[: len(one)]


def sole_path(source: object) -> Path | None:
    """The path that a value gives, if it is one expression that only names a field."""
    return path_of(sole_expression(source))


def gives_text(source: object) -> bool:
    """Whether a value is text, with or without expressions in it, or one expression that joins text."""
    only = sole_expression(source)
    return isinstance(source, str) and (only is None or isinstance(only, nodes.Concat | nodes.TemplateData))


def sole_expression(source: object) -> nodes.Node | None:
    match _parsed(source.strip()) if isinstance(source, str) else None:
        case nodes.Template(body=[nodes.Output(nodes=[only])]):
            return only
    return None


@lru_cache(maxsize=4096)
def _parsed(source: str) -> nodes.Template | None:
    try:
        return SANDBOX.parse(source)
    except (TemplateSyntaxError, RecursionError):
        return None


def _reads(node: nodes.Node, guarded: bool, lenient: bool) -> Iterator[FieldRead]:
    """`guarded`: the value of this node may be absent. `lenient`: so may the values that `map` gives."""
    if path := path_of(node):
        yield FieldRead(path, guarded)
    children, passed_on = list(node.iter_child_nodes()), list[nodes.Node | None]()
    match node:
        case nodes.Call(node=nodes.Getattr(node=holder, attr=method), args=arguments):
            children[0] = holder
            if method == "get" and arguments:
                yield from _asked_for(holder, arguments[0])
        case nodes.Compare(expr=key, ops=[nodes.Operand(op="in" | "notin", expr=holder)]):
            yield from _asked_for(holder, key)
        case nodes.Filter(name="default" | "d") | nodes.Test(name="defined" | "undefined") | nodes.Assign():
            passed_on = [node.node]
        case nodes.Filter(name="map" | "sum", kwargs=[nodes.Keyword(key="attribute")]):
            yield from _of_each_item(node.node, node.kwargs[0].value, lenient)
        case nodes.CondExpr() if guarded:
            passed_on = [node.expr1, node.expr2]
        case nodes.Or() | nodes.And() if guarded:
            passed_on = [node.right]
    for child in children:
        yield from _reads(child, any(child is each for each in passed_on), lenient)


def _of_each_item(items: nodes.Node | None, dotted: nodes.Node, lenient: bool) -> Iterator[FieldRead]:
    if (path := path_of(items)) and isinstance(dotted, nodes.Const):
        parts = (ANY_ITEM if part.isdigit() else part for part in str(dotted.value).split("."))
        yield FieldRead((*path, ANY_ITEM, *parts), lenient)


def _asked_for(holder: nodes.Node, key: nodes.Node) -> Iterator[FieldRead]:
    if (path := path_of(holder)) and isinstance(key, nodes.Const) and isinstance(key.value, str):
        yield FieldRead((*path, key.value), True)


def path_of(node: nodes.Node | None) -> Path | None:
    """A list that a filter makes of another's items has that list's path."""
    keys: Path
    match node:
        case nodes.Name(name=name):
            return (name,)
        case nodes.Getattr(attr=key) | nodes.Getitem(arg=nodes.Const(value=str(key))):
            keys = (key,)
        case nodes.Getitem(arg=nodes.Const(value=int())) | nodes.Filter(name="first" | "last"):
            keys = (ANY_ITEM,)
        case nodes.Filter(name=name) if name in _KEEPING_ITEMS:
            keys = ()
        case _:
            return None
    above = path_of(node.node)
    return above and (*above, *keys)
