"""Withdrawn thresholds. A node that has one sends every answer to review, in every flow that runs it."""

from functools import lru_cache, partial
from typing import Any

from django.db import connection, transaction
from django.db.models import F, Max, Q, Sum

from engine import flows, journal
from engine.core.errors import InvalidInput
from engine.core.paths import nodes_in
from engine.core.plan import NodePlan, Plan
from engine.models import Flow, FlowVersion, Run, WithdrawnThreshold
from engine.models.thresholds import new_token

STAMP_SQL = "(SELECT sum(token) FROM engine_withdrawnthreshold)"
"""Changes whenever the table does, and is NULL while it is empty. It is read along with each run."""


@transaction.atomic
def withdraw(flow: Flow, node: str, threshold: float) -> bool:
    """The node passes nothing in any version that has this threshold, including versions published later.

    Returns whether the flow's current version has it. If so, the node passes nothing in any run under way.
    """
    flow_id, is_current = flow.pk, _current_threshold(flow.name, node) == threshold
    newest = FlowVersion.objects.aggregate(id=Max("id"))["id"] if is_current else 0
    WithdrawnThreshold.objects.create(
        flow_id=flow_id, node=node, threshold=threshold, any_threshold_through=newest
    )
    # A worker's next write is refused once the revision has changed, and it then reads the run again.
    affected = Run.objects.filter(Q(flow=flow_id) | Q(pins__isnull=False), due_at__isnull=False)
    affected.filter(lease__isnull=False).update(revision=F("revision") + 1)
    if connection.vendor == "postgresql":  # There, a worker can lease a run during this transaction.
        transaction.on_commit(partial(affected.update, revision=F("revision") + 1))
    return is_current


def restore(flow: str, node: str, threshold: float, *, user: Any) -> None:
    """The threshold may be used again, from the flow's current version on."""
    flow_id, version_id = flows.current_ids(flow)
    rows = WithdrawnThreshold.objects.filter(flow=flow_id, node=node, threshold=threshold, restored_from=None)
    if rows.update(restored_from=_newest(version_id, flows.pins_for(version_id)), token=new_token()):
        journal.record("threshold.restored", user, node, flow=flow, threshold=threshold)


def withdrawn_nodes(version_id: int, pins: flows.Pins | None, stamp: int | None) -> frozenset[str]:
    """The paths of the nodes that pass nothing in such a run. A process makes one query for each stamp."""
    if stamp is None:
        return frozenset()
    return _withdrawn_nodes(flows.plan_of(version_id, pins), _newest(version_id, pins), stamp)


def withdrawn_now(flow: str) -> frozenset[str]:
    """`withdrawn_nodes` of a run that would start now."""
    version_id = flows.current_ids(flow)[1]
    stamp = WithdrawnThreshold.objects.aggregate(stamp=Sum("token"))["stamp"]
    return withdrawn_nodes(version_id, flows.pins_for(version_id), stamp)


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


def _current_threshold(flow: str, path: str) -> float | None:
    try:
        node = dict(nodes_in(flows.current_plan(flow))).get(path)
    except InvalidInput:  # A flow that cannot be compiled starts no runs.
        return None
    return node.review.policy.below if node and node.review else None


def _newest(version_id: int, pins: flows.Pins | None) -> int:
    return max([version_id, *(pins or {}).values()])
