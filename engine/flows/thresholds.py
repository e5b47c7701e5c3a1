"""Withdrawn thresholds. A node that has one sends every answer to review, in every flow that runs it."""

from functools import lru_cache

from django.db.models import Sum

from engine.core.definition.plan import NodePlan, Plan
from engine.core.scheduling.paths import nodes_in
from engine.flows import versions
from engine.models import WithdrawnThreshold


def withdrawn_nodes(version_id: int, pins: versions.Pins | None, stamp: int | None) -> frozenset[str]:
    """The paths of the nodes that send every output to review, in a run of this version with these pins.

    `stamp` is the sum of the withdrawals' tokens, which is read along with each run. It changes whenever
    the table does, so a process makes only one query for each stamp.
    """
    if stamp is None:
        return frozenset()
    return _withdrawn_nodes(versions.plan_of(version_id, pins), newest_version(version_id, pins), stamp)


def withdrawn_now(flow: str) -> frozenset[str]:
    """`withdrawn_nodes` of a run that would start now."""
    version_id = versions.current_ids(flow)[1]
    stamp = WithdrawnThreshold.objects.aggregate(stamp=Sum("token"))["stamp"]
    return withdrawn_nodes(version_id, versions.pins_for(version_id), stamp)


@lru_cache(maxsize=256)
def _withdrawn_nodes(plan: Plan, newest: int, stamp: int) -> frozenset[str]:
    nodes = dict(nodes_in(plan))
    prefixes = {"": plan.name} | {f"{path}.": node.flow.name for path, node in nodes.items() if node.flow}
    return frozenset(
        path
        for withdrawn in _all_withdrawn(stamp)
        for prefix, flow in prefixes.items()
        if flow == withdrawn.flow.name
        and (node := nodes.get(path := prefix + withdrawn.node))
        and _applies(withdrawn, node, newest)
    )


def _applies(withdrawn: WithdrawnThreshold, node: NodePlan, newest: int) -> bool:
    if node.review is None or (withdrawn.restored_from is not None and newest >= withdrawn.restored_from):
        return False
    return newest <= withdrawn.any_threshold_through or node.review.policy.below == withdrawn.threshold


@lru_cache(maxsize=2)
def _all_withdrawn(stamp: int) -> list[WithdrawnThreshold]:
    return list(WithdrawnThreshold.objects.select_related("flow"))


def newest_version(version_id: int, pins: versions.Pins | None) -> int:
    """The highest id among a run's version and its sub-flows'. Publishing any of those flows raises it."""
    return max([version_id, *(pins or {}).values()])
