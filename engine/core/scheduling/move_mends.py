"""The mends that a move may make after a gate, to a step that could not work out its input."""

import re

from engine.core.definition.dotted_paths import leaves, value_at
from engine.core.expressions.field_reads import paths_read
from engine.core.scheduling.tree_node import TreeNode
from engine.core.values import JsonObject, dump

_EXPRESSION = re.compile(r"\{\{.*?\}\}|\{%.*?%\}", re.DOTALL)
_FIELD_NAME = re.compile(r"""('[^']*'|\\".*?\\")|\.[^\W\d]\w*""")


def only_mends_names(old: TreeNode, was: JsonObject, now: JsonObject) -> bool:
    """Whether two definitions differ only in the names of fields, where the old ones do not exist."""
    if _without_names(was) != _without_names(now):
        return False
    flow = old.enclosing_flow
    values = {name: each.step.result for name, each in flow.members.items()}
    values |= {"input": flow.flow_input, "item": old.item}
    dropped = paths_read(was) - paths_read(now)
    return bool(dropped) and all(value_at(values, path, ...) is ... for path in dropped)


def only_rewords(was: JsonObject, now: JsonObject) -> bool:
    """Whether two definitions differ only in sentences of their inputs."""
    first, second = (
        {
            path: ... if path.startswith("input.") and is_sentence(value) else value
            for path, value in leaves(each)
        }
        for each in (was, now)
    )
    return first == second


def is_sentence(written: object) -> bool:
    """Whether it has words around its expressions, unlike an amount, an account or an address."""
    if not isinstance(written, str) or written.count("{%") or _EXPRESSION.sub("", written).count("{"):
        return False  # The text may give a bare value, or be a JSON document.
    return len(_EXPRESSION.sub("0", written).split()) > 1 and any(
        map(str.isalpha, _EXPRESSION.sub("", written))
    )


def _without_names(written: object) -> str:
    return _EXPRESSION.sub(lambda found: _FIELD_NAME.sub(r"\1", found[0]), dump(written))
