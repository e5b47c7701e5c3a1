"""Evaluates a node's expressions on the values of a run, and checks an output against its node."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from engine.core.definition.plan import NodePlan
from engine.core.errors import ToolError
from engine.core.expressions.comparisons import not_text
from engine.core.expressions.compiler import Expression
from engine.core.scheduling.run_values import RunValues
from engine.core.values import encode_object, load

if TYPE_CHECKING:
    from engine.core.scheduling.tree import Tree
    from engine.core.scheduling.tree_node import TreeNode


def evaluate(
    tree: Tree, tree_node: TreeNode, expression: Expression, flow: TreeNode | None = None, **more: Any
) -> Any:
    """The expression sees the names of `flow`, which is by default the flow that encloses the step."""
    flow = flow or tree_node.enclosing_flow
    scope = {}
    for name in expression.names:
        if name in flow.members:
            scope[name] = flow.members[name].step.result
        elif name == "input":
            scope[name] = flow.flow_input
        elif name == "run":
            scope[name] = RunValues(tree, flow)
        elif name == "item" and name not in more:
            scope[name] = tree_node.parent.kind.item_in_expressions(tree_node)
        else:
            scope[name] = more[name] if name in more else getattr(tree_node, name)
    return expression.evaluate(scope)


def condition_is_met(tree: Tree, tree_node: TreeNode, expression: Expression, **more: Any) -> bool:
    """Whether a condition is met. Raises `ToolError` as `evaluate` does, and also if it gives text."""
    value = evaluate(tree, tree_node, expression, **more)
    try:
        return bool(not_text(value))
    except TypeError as error:
        raise ToolError(str(error), retryable=False, kind="expression") from None


def checked_output(node: NodePlan, value: Any) -> str:
    """The output as JSON text. Raises `InvalidInput` if it does not suit the node."""
    text = encode_object(value, "output")
    if node.output_schema:
        node.output_schema.check(load(text), "output")
    return text
