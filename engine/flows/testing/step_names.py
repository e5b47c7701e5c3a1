"""The names by which a test refers to steps. In them, `[*]` is any item, round or call."""

import re

from engine.core.definition.plan import NodePlan, Plan
from engine.core.errors import Fault, InvalidInput, unknown
from engine.core.values import Path

_NAME = re.compile(r"[^.\[\]]+(\.[^.\[\]]+|\[(0|[1-9][0-9]*|\*)\])*")
_PART = re.compile(r"\[[^\]]*\]|[^.\[]+")
_INDEX = r"\[[0-9]+\]"


def matches(name: str, step: str) -> bool:
    if "*" not in name:
        return name == step
    return re.fullmatch(_INDEX.join(map(re.escape, name.split("[*]"))), step) is not None


def nodes_named(plan: Plan, name: str, place: Path) -> list[NodePlan]:
    """The node of such a step, or each that a model's call may turn out to be. Raises `InvalidInput`."""
    if not _NAME.fullmatch(name):
        raise InvalidInput(Fault(place, "Name a step as pay, lines[0], lines[*] or lines[0].check."))
    found = [plan.as_node]
    for part in _PART.finditer(name):
        above = name[: part.start()].removesuffix(".")
        indexed = [inner for node in found for inner in _indexed(node, part[0])]
        members = [each for node in found if node.flow for each in node.flow.nodes.values()]
        if part[0].startswith("["):
            found, message = indexed, f"'{above}' has no items, rounds or calls."
        elif indexed and not members:
            found, message = [], f"'{above}' has several steps. Say which, as {above}[0] or {above}[*]."
        else:
            found = [each for each in members if each.name == part[0]]
            message = unknown("step", part[0], [each.name for each in members])
        if not found:
            raise InvalidInput(Fault(place, message))
    return found


def _indexed(node: NodePlan, index: str) -> list[NodePlan]:
    if node.turn and index[1:-1].isdecimal():
        return [node.turn[int(index[-2]) % 2]]
    return list(filter(None, (node.each, *node.turn, *node.calls.values())))
