"""What deleting a flow takes with it, and what forbids it."""

from django.db import models
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from engine.core.definition.compiler import sub_flow_names
from engine.models import Callback, Flow, FlowDraft, FlowVersion, InboundWebhook, Run, Schedule, Upload


def triggers_of(flow: Flow) -> list[models.Model]:
    return [each for kind in (Schedule, InboundWebhook, Callback) for each in kind.objects.filter(flow=flow)]


def deleted_with(flow: Flow) -> list[tuple[str, str]]:
    """Each thing as its kind and its name. Triggers come first, since other systems rely on them."""
    found = [(str(capfirst(each._meta.verbose_name)), str(each)) for each in triggers_of(flow)]
    drafts = FlowDraft.objects.filter(flow=flow).values_list("name", flat=True)
    found += [(_("Draft"), name) for name in drafts]
    found += [(_("File"), name) for name in Upload.objects.filter(flow=flow).values_list("name", flat=True)]
    numbers = flow.versions.order_by("number").values_list("number", flat=True)
    return [*found, (_("Versions"), ", ".join(f"v{number}" for number in numbers))]


def reasons_to_keep(flow: Flow) -> list[str]:
    """Why it cannot be deleted, a sentence each."""
    reasons = []
    holders = {
        relation.field.model
        for relation in Flow._meta.get_fields(include_hidden=True)
        if isinstance(relation, models.ManyToOneRel)
        and relation.on_delete is models.PROTECT
        and relation.field.model._base_manager.filter(**{relation.field.name: flow}).exists()
    }
    if Run in holders:
        reasons.append(_("It has runs."))
    if holders - {Run}:
        reasons.append(_("It has review tasks, decisions or certificates, which outlive pruned runs."))
    others = FlowVersion.objects.exclude(flow=flow).values_list("definition", flat=True)
    if users := {each["name"] for each in others.iterator() if flow.name in sub_flow_names(each)}:
        reasons.append(_("It is a sub-flow in a version of: %s.") % ", ".join(sorted(users)))
    return reasons
