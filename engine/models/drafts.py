from django.conf import settings
from django.db import models

from engine.core.definition.sections import LONGEST_NAME
from engine.models.fields import JSONTextField
from engine.models.flows import Flow, FlowVersion


class FlowDraft(models.Model):
    """Unpublished text, which may have faults. A flow has at most one, shared by its admins."""

    flow = models.OneToOneField(Flow, models.CASCADE, null=True, related_name="draft")
    """None until the flow is first published."""
    name = models.CharField(max_length=LONGEST_NAME)
    source = JSONTextField()
    base = models.ForeignKey(FlowVersion, models.SET_NULL, null=True, related_name="+")
    """The version that the editing began from."""
    stamp = models.CharField(max_length=32)
    """A random value, new at each save. The next save must send it, to prove that it saw this text."""
    saved_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    saved_at = models.DateTimeField(auto_now=True)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.name
