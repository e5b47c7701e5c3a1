"""Every reviewed node, and whether a certificate covers its threshold."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from django.utils.translation import gettext as _

from engine.core.definition.plan import NodePlan
from engine.core.errors import InvalidInput
from engine.core.scheduling.paths import nodes_in
from engine.flows import versions, withdrawn_now
from engine.models import Flow
from review.quality.fingerprints import serving_model
from review.quality.models import Certificate
from review.quality.publishing import fits, is_in_use


@dataclass(frozen=True)
class Standing:
    words: str
    tone: str
    certificate: Certificate | None = None
    reviews_all: bool = False
    """The threshold in use has been withdrawn, so nothing passes the node."""


@dataclass(frozen=True)
class ReviewedNode:
    flow: str
    path: str
    node: NodePlan
    standing: Standing


def reviewed_nodes() -> list[ReviewedNode]:
    certificates = defaultdict(list)
    for each in Certificate.objects.filter(threshold__isnull=False).defer("curve").order_by("-id"):
        certificates[each.flow_id, each.node].append(each)
    found = []
    for flow in Flow.objects.filter(current__isnull=False).order_by("name"):
        with suppress(InvalidInput):  # A flow that cannot be compiled any more has no nodes to show.
            withdrawn = withdrawn_now(flow.name)
            found += [
                ReviewedNode(
                    flow.name,
                    path,
                    node,
                    standing_of(node, certificates[flow.pk, path], withdrawn=path in withdrawn),
                )
                for path, node in nodes_in(versions.current_plan(flow.name))
                if node.review
            ]
    return found


def standing_of(node: NodePlan, newest_first: Iterable[Certificate], *, withdrawn: bool) -> Standing:
    """The certificate to show is the one whose threshold is in use, or else the newest."""
    issued = [each for each in newest_first if each.threshold is not None]
    fitting = [each for each in issued if fits(each, node) and each.model == serving_model(node)]
    if withdrawn:
        return Standing(_("Withdrawn: all go to review"), "bad", next(iter(fitting), None), reviews_all=True)
    policy = node.review.policy if node.review else None
    in_use = [each for each in fitting if is_in_use(each, node)]
    if covering := next((each for each in in_use if each.stands), None):
        return Standing(_("Certified"), "good", covering)
    if fitting and fitting[0].stands:
        return Standing(_("Certified, not published"), "busy", fitting[0])
    if fitting:
        return Standing(_("Withdrawn"), "bad", fitting[0])
    if any(policy and each.threshold == policy.below for each in issued):
        return Standing(_("Changed since it was certified"), "warn")
    return Standing(_("Not certified") if policy and policy.audit else _("No audits"), "neutral")
