"""Withdraws and restores thresholds. `engine.flows.thresholds` says which runs that affects."""

from django.db import transaction
from django.db.models import Max, Q

from engine import audit_log
from engine.actors import Actor
from engine.core.errors import InvalidInput
from engine.core.scheduling.paths import nodes_in
from engine.flows import versions
from engine.flows.thresholds import newest_version
from engine.models import Flow, FlowVersion, WithdrawnThreshold
from engine.models.thresholds import new_token
from engine.transitions.rereading import reread_runs


@transaction.atomic
def withdraw_threshold(flow: Flow, node: str, threshold: float) -> bool:
    """Sends all of the node's outputs to review, in every version with this threshold, later ones included.

    Returns whether the flow's current version has it. If so, this applies to every run under way too.
    """
    is_current = _current_threshold(flow.name, node) == threshold
    newest = FlowVersion.objects.aggregate(id=Max("id"))["id"] if is_current else 0
    WithdrawnThreshold.objects.create(flow=flow, node=node, threshold=threshold, any_threshold_through=newest)
    reread_runs(Q(flow=flow) | Q(pins__isnull=False))  # Any run with sub-flows may contain the node.
    return is_current


def restore_threshold(flow: str, node: str, threshold: float, *, user: Actor) -> None:
    """The threshold may be used again, from the flow's current version on."""
    flow_id, version_id = versions.current_ids(flow)
    rows = WithdrawnThreshold.objects.filter(flow=flow_id, node=node, threshold=threshold, restored_from=None)
    if rows.update(
        restored_from=newest_version(version_id, versions.pins_for(version_id)), token=new_token()
    ):
        audit_log.record("threshold.restored", user, node, flow=flow, threshold=threshold)


def _current_threshold(flow: str, path: str) -> float | None:
    try:
        node = dict(nodes_in(versions.current_plan(flow))).get(path)
    except InvalidInput:  # A flow that cannot be compiled starts no runs.
        return None
    return node.review.policy.below if node and node.review else None
