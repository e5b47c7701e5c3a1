"""Promotes a trained model at one node, at an admin's request and without a certificate."""

from django.db import transaction
from django.utils.translation import gettext as _

from engine.actors import Actor
from engine.classifier import promote, require_manager
from engine.core.errors import Conflict, NotFound
from engine.flows import Document, versions
from engine.models import Flow
from review.quality.fingerprints import example_set
from review.quality.nodes import find_node


def set_of(flow: str, node: str) -> str:
    if name := example_set(find_node(flow, node)):
        return name
    raise NotFound(_("Only a node with an example set has models."))


@transaction.atomic
def promote_at(flow: str, path: str, number: int, *, user: Actor) -> None:
    """Publishes a version with this model, if the node pins one. Else it becomes the set's current model."""
    require_manager(user)
    Flow.objects.select_for_update(no_key=True).get(id=versions.current_ids(flow)[0])
    name, use = set_of(flow, path), find_node(flow, path).use
    if not (use and "model" in use.config):
        promote(name, number, user=user)
    elif "." in path:
        raise Conflict(_("This node is inside another. Set its config.model where it is defined."))
    else:
        document = Document(versions.as_yaml(versions.current_version(flow)))
        document.set(("nodes", path, "config", "model"), number)
        versions.publish_flow(
            document.text(), name=flow, user=user, note=f"Promoted {name}@{number} by hand."
        )
