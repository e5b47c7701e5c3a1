"""Audits, the labels that decisions make, and thresholds certified from them. See docs/quality.md."""

from review.quality.certifying import certify
from review.quality.models import Certificate
from review.quality.publishing import publish_certificate

__all__ = ["Certificate", "certify", "publish_certificate"]
