"""Checks which threshold keeps a node's error within a target, and records the risk that each spends."""

from dataclasses import asdict

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from engine.actors import Actor, user_of
from engine.core.errors import Fault, Forbidden, InvalidInput
from engine.core.values import digest
from engine.flows import versions
from engine.models import Flow
from review.quality import bounds
from review.quality.bounds import Budget, Cut, Ranking
from review.quality.drift import watch_certificates
from review.quality.models import Certificate
from review.quality.nodes import find_node
from review.quality.sampling import Sample, take_sample
from review.tasks import access

_CURVE_POINTS = 20


def certify(flow: str, node: str, max_error: float, *, user: Actor, model: int | None = None) -> Certificate:
    """The lowest threshold at which, with 95% confidence, at most `max_error` of what passes is wrong.

    The same question about the same labels gets the same certificate. One that too few labels could not
    answer, whatever they say, spends nothing and is not saved. `model` names a version of the
    node's example set, to certify in place of the one that serves.
    """
    require_operator(user)
    if not 0 < max_error < 1:
        raise InvalidInput(Fault(("max_error",), "It must be over 0 and under 1, such as 0.02 for 2%."))
    plan, flow_id = find_node(flow, node), versions.current_ids(flow)[0]
    watch_certificates(flow=flow_id, node=node)
    sample = take_sample(flow_id, node, plan, model=model)
    fields = asdict(sample.fields)
    evidence = digest([max_error, fields, [(draw.task_id, draw.agreed) for draw in sample.labelled]])
    with transaction.atomic():
        # The lock keeps two checks from spending the same share.
        locked = Flow.objects.select_for_update(no_key=True).get(id=flow_id)
        earlier = checks_of(flow_id, node, sample.maker)
        if same := earlier.filter(evidence=evidence).first():
            return same
        certificate = Certificate(
            flow=locked,
            node=node,
            maker=sample.maker,
            model=sample.model,
            fields=fields,
            evidence=evidence,
            max_error=max_error,
            labels=len(sample.labelled),
            unlabelled=len(sample.draws) - len(sample.labelled),
            open=sample.open,
            distinct=len({draw.input for draw in sample.labelled}),
            simulated=sum(draw.simulated for draw in sample.labelled),
            last_task=sample.draws[-1].task_id if sample.draws else 0,
            created_by=user_of(user),
            created_at=timezone.now(),
        )
        _check(certificate, sample, Budget(earlier.count()))
    return certificate


def checks_of(flow_id: int, node: str, maker: str) -> QuerySet[Certificate]:
    return Certificate.objects.filter(flow=flow_id, node=node, maker=maker).order_by("-number")


def require_operator(user: Actor) -> None:
    if not access.manages(user):
        raise Forbidden("Your role may not see audits or certify thresholds.")


def curve_of(ranking: Ranking, risk: float, chosen: Cut | None = None) -> list[list[float]]:
    sizes = [ranking.size * step // _CURVE_POINTS for step in range(1, _CURVE_POINTS + 1)]
    cuts = ranking.cuts([*sizes, chosen.passed] if chosen else sizes)
    return [[*cut, bounds.upper_bound(cut.wrong, cut.passed, risk)] for cut in cuts]


def _check(certificate: Certificate, sample: Sample, budget: Budget) -> None:
    target, risk = certificate.max_error, budget.next_share
    usable = sum(draw.confidence is not None for draw in sample.labelled)
    if usable < bounds.fewest(0, target, risk):
        wanted = bounds.starting_size(target, risk)
        if (usable or not sample.labelled) and wanted <= bounds.MOST_DRAWS:
            certificate.more_labels = round((wanted - usable) * (certificate.labels or 1) / (usable or 1))
        return
    if not sample.best_case.certify(target, risk):
        certificate.more_labels = certificate.open
        return
    ranking = sample.worst_case
    cut = ranking.certify(target, risk)
    certificate.number, certificate.spent = budget.checks + 1, risk
    certificate.curve = curve_of(ranking, risk, cut)
    if cut:
        certificate.threshold, certificate.coverage = cut.threshold, cut.passed / ranking.size
    elif needed := ranking.size_needed(target, bounds.share_of(budget.checks + 2)):
        certificate.more_labels = needed - ranking.size
    certificate.save()
