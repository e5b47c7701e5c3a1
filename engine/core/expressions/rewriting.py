"""Changes to an expression's syntax tree, for the rules that Jinja's sandbox has no hook for."""

from collections.abc import Collection
from typing import Any

from jinja2 import nodes
from jinja2.visitor import NodeTransformer


class Rewriter(NodeTransformer):
    def __init__(self, nullable: Collection[str]) -> None:
        self._nullable = nullable

    def visit_Call(self, node: nodes.Call) -> nodes.Node:
        """`x.y()` stays a method, though `x.y` becomes a key."""
        method = node.node
        if not isinstance(method, nodes.Getattr):
            return self.generic_visit(node)
        node.node = method.node
        self.generic_visit(node)
        method.node, node.node = node.node, method
        return node

    def visit_Getattr(self, node: nodes.Getattr) -> nodes.Node:
        return self.visit_Getitem(nodes.Getitem(node.node, nodes.Const(node.attr), "load"))

    def visit_Getitem(self, node: nodes.Getitem) -> nodes.Node:
        """An absent dependency's fields read as null, and so do those of a decision that nobody made."""
        root: nodes.Node = node
        keys = []
        while isinstance(root, nodes.Getattr | nodes.Getitem):
            keys.append(root.attr if isinstance(root, nodes.Getattr) else getattr(root.arg, "value", None))
            root = root.node
        self.generic_visit(node)
        if isinstance(root, nodes.Name) and root.name == "run" and keys[2:] == ["decisions"]:
            undecided = nodes.Test(node.node, "none", [], [], None, None)
            return nodes.CondExpr(undecided, nodes.Const(None), node)
        if isinstance(root, nodes.Name) and root.name in self._nullable:
            absent = nodes.Test(nodes.Name(root.name, "load"), "none", [], [], None, None)
            return nodes.CondExpr(absent, nodes.Const(None), node)
        return node

    def visit_Compare(self, node: nodes.Compare) -> nodes.Node:
        self.generic_visit(node)
        rest = [part for each in node.ops for part in (nodes.Const(each.op), each.expr)]
        return _filtered(node.expr, "_compare", *rest)

    def visit_Concat(self, node: nodes.Concat) -> nodes.Node:
        self.generic_visit(node)
        node.nodes = [_filtered(each, "string") for each in node.nodes]
        return node

    def visit_For(self, node: nodes.For) -> nodes.Node:
        self._with_condition(node, "test")
        node.iter = _filtered(node.iter, "_time_limited")
        return node

    def visit_If(self, node: nodes.If) -> nodes.Node:
        return self._with_condition(node, "test")

    def visit_CondExpr(self, node: nodes.CondExpr) -> nodes.Node:
        return self._with_condition(node, "test")

    def visit_Not(self, node: nodes.Not) -> nodes.Node:
        return self._with_condition(node, "node")

    def visit_And(self, node: nodes.And) -> nodes.Node:
        """`or` is left alone: it picks a value, and the label "no" is as good as any."""
        return self._with_condition(node, "left")

    def _with_condition(self, node: nodes.Node, field: str) -> nodes.Node:
        self.generic_visit(node)
        if (condition := getattr(node, field)) is not None:
            setattr(node, field, _filtered(condition, "_condition"))
        return node


def refuse_text_in_logic(node: nodes.Expr) -> nodes.Expr:
    """A `when` that gives text fails. This makes it fail too where `not` or `and` would hide the text."""
    if isinstance(node, nodes.Not):
        node.node = _filtered(refuse_text_in_logic(node.node), "_not_text")
    elif isinstance(node, nodes.And | nodes.Or):
        node.left, node.right = refuse_text_in_logic(node.left), refuse_text_in_logic(node.right)
        if isinstance(node, nodes.And):
            node.left = _filtered(node.left, "_not_text")
    return node


def _filtered(node: nodes.Node, name: str, *arguments: Any) -> nodes.Filter:
    return nodes.Filter(node, name, list(arguments), [], None, None)
