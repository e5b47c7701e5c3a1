"""Input fields that say where a call goes, such as a URL. Only the flow's author can open one to data."""

from collections.abc import Collection, Iterable

from engine.core.definition import Node, ToolPolicy
from engine.core.errors import Fault, InvalidInput
from engine.core.values import JsonObject

_EMPTY: tuple[object, ...] = (None, "", [], {})


def closed_inputs(restricted: Iterable[str], policy: ToolPolicy) -> frozenset[str]:
    """The restricted fields that the author neither wrote as keys of `input` nor listed in `allow_inputs`."""
    written = policy.input if isinstance(policy, Node) and isinstance(policy.input, dict) else ()
    return frozenset(restricted).difference(written, policy.allow_inputs)


def refuse_closed_inputs(closed: Collection[str], given: JsonObject, *path: str) -> None:
    """Raises `InvalidInput` if a closed field has a value.

    Dropping the field would make another call than the one meant: `DELETE /orders` for `DELETE /orders/7`.
    """
    if names := sorted(name for name in closed if given.get(name) not in _EMPTY):
        raise InvalidInput(*(Fault((*path, name), how_to_open(name)) for name in names))


def how_to_open(name: str) -> str:
    return (
        f"The flow does not let data set `{name}`. Its author can write `{name}` as a key of the "
        "node's `input`, or list it in `allow_inputs`."
    )
