"""Input fields that say where a call goes, such as a URL. Data sets one only if the author allows it."""

from engine.core.definition.sections import Node, ToolPolicy
from engine.core.definition.tool import ToolsNode
from engine.core.errors import Fault, InvalidInput
from engine.core.values import JsonObject

_EMPTY: tuple[object, ...] = (None, "", [], {})


def closed_inputs(tool: ToolsNode, policy: ToolPolicy) -> JsonObject:
    """The restricted fields that the author neither wrote as keys of `input` nor listed in `allow_inputs`.

    Each has its default in the tool's schema, or None. A stored input may have that default value.
    """
    written = policy.input if isinstance(policy, Node) and isinstance(policy.input, dict) else ()
    fields = (tool.input_schema or {}).get("properties", {})
    return {
        name: fields[name].get("default") if isinstance(fields.get(name), dict) else None
        for name in tool.restricted_inputs_for(policy.config)
        if name not in written and name not in policy.allow_inputs
    }


def refuse_closed_inputs(closed: JsonObject, given: JsonObject, *path: str) -> None:
    """Raises `InvalidInput` if a closed field has a value.

    Dropping the field would make another call than the one meant: `DELETE /orders` for `DELETE /orders/7`.
    """
    if names := [name for name, default in closed.items() if given.get(name) not in (default, *_EMPTY)]:
        raise InvalidInput(*(Fault((*path, name), how_to_open(name)) for name in names))


def how_to_open(name: str) -> str:
    return (
        f"The flow does not let data set `{name}`. Its author can write `{name}` as a key of the "
        "node's `input`, or list it in `allow_inputs`."
    )
