"""Withdraws a certificate when the audits that came after it contradict it."""

import logging
from dataclasses import asdict
from typing import Any

from django.db import transaction
from django.db.models import Max
from django.utils import timezone
from django.utils.translation import gettext as _

from engine import outbox
from engine.core.definition.agreement import Fields
from engine.transitions import withdraw_threshold
from review.models import Decision, Task
from review.notices import Line, Notice, notify
from review.quality.bounds import MOST_DRAWS
from review.quality.draws import drawn_tasks, read_drawn, without_gaps
from review.quality.evidence import Evidence
from review.quality.models import Certificate

logger = logging.getLogger(__name__)

_STILL_MOVING = 1000
"""The newest draws are read again each time, since their labels come in any order."""


def watch_certificates(**which: Any) -> None:
    """Tests each matching certificate against later audits. All workers may run it at once."""
    standing = Certificate.objects.filter(threshold__isnull=False, withdrawn_at=None, **which)
    for certificate in standing.select_related("flow").defer("curve"):
        _watch(certificate)


def _watch(certificate: Certificate) -> None:
    state = certificate.watch or {"after": certificate.last_task, "evidence": {}}
    tasks = drawn_tasks(certificate.flow_id, certificate.node, after=state["after"])
    fingerprints = dict(tasks.order_by("id").values_list("id", "maker")[:MOST_DRAWS])
    ids = [task_id for task_id, maker in fingerprints.items() if maker == certificate.maker]
    applied = Decision.objects.filter(task__in=ids, state__in=Decision.PUBLIC)
    mark = [applied.count(), applied.aggregate(last=Max("id"))["last"]]
    settled = list(fingerprints)[-_STILL_MOVING] if len(fingerprints) > _STILL_MOVING else state["after"]
    if (mark, settled) == (state.get("mark"), state["after"]):
        return
    fields = Fields(*(tuple(certificate.fields[key]) for key in ("only", "ignored")))
    draws = without_gaps([each.judge(fields) for batch in read_drawn(ids) for each in batch])
    evidence = Evidence(**state["evidence"])
    state = state | {"after": settled, "mark": mark}
    for draw in draws:
        if draw.confidence is not None and draw.confidence >= (certificate.threshold or 0):
            # A missing label counts as right here, so that no choice of what to review can raise the alarm.
            evidence.add(draw.agreed is False, certificate.max_error)
            if evidence.contradicts:
                _withdraw(certificate, evidence, draw.task_id)
                return
            if draw.task_id <= settled:
                state["evidence"] = asdict(evidence)
    tally = {"seen": evidence.seen, "wrong": evidence.wrong}
    Certificate.objects.filter(id=certificate.pk, withdrawn_at=None).update(watch=state | tally)


@transaction.atomic
def _withdraw(certificate: Certificate, evidence: Evidence, task_id: int) -> None:
    tally = {"seen": evidence.seen, "wrong": evidence.wrong}
    standing = Certificate.objects.filter(id=certificate.pk, withdrawn_at=None)
    if not standing.update(withdrawn_at=timezone.now(), withdrawn_by=task_id, watch=tally):
        return
    assert certificate.threshold is not None
    was_published = withdraw_threshold(certificate.flow, certificate.node, certificate.threshold)
    consequence = (
        _("Every answer now goes to review, until an admin publishes a threshold again.")
        if was_published
        else _("The flow's current version does not use its threshold.")
    )
    names = {"flow": certificate.flow.name, "node": certificate.node}
    path = certificate.get_absolute_url()
    # Reviewers read their queue's channels, so the notice names neither the threshold nor a task.
    notice = Notice(
        event="certificate.withdrawn",
        title=_("The certificate of %(flow)s / %(node)s is withdrawn") % names,
        lines=[Line(_("Later audits show more errors than it allows."), path), Line(consequence)],
        data=names | {"url": outbox.link(path), "reviews_all": was_published},
    )
    logger.warning("%s.", notice.title)
    notify(Task.objects.values_list("queue", flat=True).get(id=task_id), notice)
