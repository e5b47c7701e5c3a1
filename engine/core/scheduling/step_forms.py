"""Applies the form in a step's input. The input of any other step is not read."""

from engine.core.definition.input_forms import form_in, takes_form, with_form
from engine.core.definition.plan import NodePlan
from engine.core.errors import InvalidInput
from engine.core.scheduling.outcomes import Failed
from engine.core.scheduling.tree_node import TreeNode


def node_to_answer(tree_node: TreeNode) -> NodePlan:
    """The node against which to complete and check an output that a person gives the step."""
    node = tree_node.node
    return with_form(node, tree_node.step.input_value) if takes_form(node) else node


def form_failure(tree_node: TreeNode) -> Failed | None:
    """Why the step cannot ask its question, if its form is at fault."""
    if takes_form(tree_node.node) and not tree_node.step.state.uses_fallback:
        try:
            form_in(tree_node.step.input_value)
        except InvalidInput as error:
            return Failed.by(error)
    return None
