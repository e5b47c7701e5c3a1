"""What a check found, in plain words."""

import math

from django.utils.translation import gettext as _

from review.quality.models import Certificate


def share(value: float) -> str:
    return f"{value * 100:.3g}%"


def verdict(certificate: Certificate) -> str:
    figures = {
        "threshold": certificate.threshold,
        "coverage": f"{math.floor(round(certificate.coverage * 100, 6))}%",
        "target": share(certificate.max_error),
        "labels": f"{certificate.labels:,}",
        "more": f"{certificate.more_labels or 0:,}",
        "open": f"{certificate.open:,}",
    }
    return _sentences(certificate) % figures


def _sentences(certificate: Certificate) -> str:
    if certificate.withdrawn_at:
        return _("Withdrawn: later audits show that more than %(target)s of what passes is wrong.")
    if certificate.threshold is not None:
        return _(
            "At %(threshold)s, about %(coverage)s passes without review, and at most %(target)s of that is"
            " wrong, with 95%% confidence."
        )
    if certificate.number and certificate.more_labels:
        return _("No threshold can be certified for %(target)s yet. It takes about %(more)s more labels.")
    if certificate.number:
        return _(
            "No threshold can be certified for %(target)s: even the most confident answers are too often"
            " wrong or unlabelled. More labels like these will not help."
        )
    if certificate.more_labels is None:
        return _(
            "No sample can certify %(target)s: the target is too small, or no audited answer has a"
            " confidence with which it could pass. Nothing was spent."
        )
    if certificate.more_labels == certificate.open:
        return _("Audits that are still open count as wrong: decide those %(open)s first. Nothing was spent.")
    return _(
        "Too few labels for %(target)s: there are %(labels)s, and it takes about %(more)s more."
        " Nothing was spent."
    )
