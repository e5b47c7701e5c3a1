"""Compares how two versions of a flow treat a node that comes after a rejection which stands."""

from enum import Enum, auto
from functools import lru_cache

from engine.core.definition.dotted_paths import leaves
from engine.core.definition.plan import NodePlan, Plan
from engine.core.definition.rejection_paths import AfterRejection
from engine.core.expressions.field_reads import overlap, paths_read
from engine.core.scheduling.move_mends import is_sentence
from engine.core.scheduling.node_changes import is_same_use
from engine.core.states import Effect
from engine.core.values import Path

_CONDITIONS = ("when", "map", "may_skip", "optional")


class Treatment(Enum):
    UNCHANGED = auto()
    """Both versions have the node, and run it on the same conditions."""
    OTHER_VALUES = auto()
    """It now takes values that the rejected node was given, or the approved items on other conditions."""
    BY_ITEM = auto()
    """It is a map that leaves out the rejected items."""
    ADDED = auto()
    """It has come to follow the rejected node. Publishing has made it say what a rejection means."""
    UNRELATED = auto()
    """It is new, and does not come after the rejected node."""
    IN_SPITE = auto()
    """It runs on other conditions than it did, or gives the rejected values to a withheld call."""


@lru_cache(maxsize=1024)
def treatment(old: Plan, new: Plan, rejected: str, name: str) -> Treatment:
    if rejected not in new.nodes:
        return Treatment.IN_SPITE
    later, was_later = new.descendants(rejected), old.descendants(rejected)
    if name in old.nodes and name not in later:
        return Treatment.IN_SPITE if name in was_later else Treatment.UNCHANGED
    takes_values = _newly_takes_values(old, new, rejected, name)
    if name in was_later and _conditions(old, rejected, name) == _conditions(new, rejected, name):
        return Treatment.OTHER_VALUES if takes_values else Treatment.UNCHANGED
    if takes_values and _makes_same_call(
        new.nodes[name], [old.nodes[each] for each in (rejected, *was_later)]
    ):
        return Treatment.IN_SPITE
    after = AfterRejection(new, rejected, counts_stop=False)
    if name in after.by_item and not takes_values:
        return Treatment.BY_ITEM
    if name in was_later:
        takes_approved = after.batch and after.batch.takes_results(new.nodes[name]) and not takes_values
        return Treatment.OTHER_VALUES if takes_approved else Treatment.IN_SPITE
    return Treatment.ADDED if name in later else Treatment.UNRELATED


def _newly_takes_values(old: Plan, new: Plan, rejected: str, name: str) -> bool:
    """Whether the node, or one that leads to it, has come to read what the rejected node was given."""
    refused = _values_taken(old, rejected, in_sentences=True)
    for each in {name, *new.ancestors(name)} - {rejected, *new.ancestors(rejected)}:
        taken = _values_taken(new, each) - (_values_taken(old, each) if each in old.nodes else set())
        if any(overlap(one, other) for one in taken for other in refused):
            return True
    return False


def _makes_same_call(node: NodePlan, others: list[NodePlan]) -> bool:
    acting = [use for other in others for use in other.uses() if use.effect is not Effect.NONE]
    return any(is_same_use(one, other) for one in node.uses() for other in acting)


def _values_taken(plan: Plan, name: str, *, in_sentences: bool = False) -> set[Path]:
    """What the node's input is made from. A sentence only quotes a value, as a letter of refusal does."""
    node, written = plan.nodes[name], plan.definition["nodes"][name]
    if in_sentences and (items := paths_read(written.get("map"))):
        return items  # The rest of a rejected item's input is the same for the approved ones.
    if not (node.input or node.items):
        return {(each,) for each in node.needs or ["input"]}
    values = (value for _, value in leaves([written.get("map"), written.get("input")]))
    paths = paths_read([value for value in values if in_sentences or not is_sentence(value)])
    return {path for path in paths if path[0] == "input" or path[0] in plan.nodes}


def _conditions(plan: Plan, rejected: str, name: str) -> dict[str, object]:
    """What decides, on each way from the rejected node to this one, whether it runs."""
    between = {rejected, *plan.descendants(rejected)} & {name, *plan.ancestors(name)}
    return {
        each: (between & {*plan.nodes[each].needs}, *map(plan.definition["nodes"][each].get, _CONDITIONS))
        for each in between - {rejected}
    }
