"""Puts a certified threshold into its flow."""

from dataclasses import asdict

from django.db import transaction
from django.utils.translation import gettext as _

from engine import access
from engine.actors import Actor
from engine.core.definition.agreement import fields_of
from engine.core.definition.plan import NodePlan
from engine.core.errors import Conflict, ToolError
from engine.core.values import digest
from engine.flows import Document, versions
from engine.models import Flow, FlowVersion
from engine.transitions import restore_threshold
from review.quality.drift import watch_certificates
from review.quality.fingerprints import confidence_methods, fingerprint_of
from review.quality.models import Certificate
from review.quality.nodes import find_node


def publish_certificate(certificate: Certificate, user: Actor) -> FlowVersion:
    """A new version with `review.below`, and the certified `config.model` or `config.confidence`.

    The rest of the text stays as it was typed. `Conflict` unless the certificate fits the node as it is now.
    """
    access.require(user, access.PUBLISH_FLOWS)
    if certificate.threshold is None:
        raise Conflict(_("This check certified no threshold."))
    if "." in certificate.node:
        raise Conflict(_("This node is inside another. Set its review.below by hand, where it is defined."))
    watch_certificates(id=certificate.pk)
    with transaction.atomic():
        name = Flow.objects.select_for_update(no_key=True).get(id=certificate.flow_id).name
        node = find_node(name, certificate.node)
        if not Certificate.objects.get(id=certificate.pk).stands:
            raise Conflict(_("This certificate has been withdrawn."))
        if not fits(certificate, node):
            raise Conflict(_("The node has changed since this check. Check it again."))
        document = Document(versions.as_yaml(versions.current_version(name)))
        document.set(("nodes", certificate.node, "review", "below"), certificate.threshold)
        if certificate.model:  # Unpinned, an import would put another model under this threshold.
            document.set(("nodes", certificate.node, "config", "model"), certificate.model)
        if method := _methods_of(certificate, node)[0]:  # Unpinned, it would change with the server.
            document.set(("nodes", certificate.node, "config", "confidence"), method)
        note = f"Certified for {certificate.max_error * 100:g}% error, on {certificate.labels} labels"
        note += f" ({certificate.simulated} simulated)." if certificate.simulated else "."
        version = versions.publish_flow(document.text(), name=name, user=user, note=note)
        restore_threshold(name, certificate.node, certificate.threshold, user=user)
        return version


def fits(certificate: Certificate, node: NodePlan) -> bool:
    """Whether the certificate applies to the node as it is now, if that used the certificate's model."""
    same_fields = digest(asdict(fields_of(node))) == digest(certificate.fields)
    return same_fields and bool(_methods_of(certificate, node))


def is_in_use(certificate: Certificate, node: NodePlan) -> bool:
    """Whether the node has its threshold, and can measure its confidence in only one way."""
    has_threshold = node.review is not None and node.review.policy.below == certificate.threshold
    return has_threshold and len(confidence_methods(node)) == 1


def _methods_of(certificate: Certificate, node: NodePlan) -> list[str | None]:
    """The confidence method that gives the node the certificate's fingerprint. Empty if none does."""
    methods = confidence_methods(node)
    try:
        return [
            each for each in methods if fingerprint_of(node, certificate.model, each) == certificate.maker
        ]
    except ToolError:
        return []
