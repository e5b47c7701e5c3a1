from django.conf import settings
from django.db import models
from django.utils.translation import gettext_lazy as _

from engine.core.definition.sections import LONGEST_NAME
from engine.models.fields import JSONTextField


class Flow(models.Model):
    """A named graph. `engine.flows.versions` publishes its versions."""

    name = models.CharField(_("name"), max_length=LONGEST_NAME, unique=True)
    current = models.ForeignKey("FlowVersion", models.PROTECT, null=True, related_name="+", editable=False)
    paused_at = models.DateTimeField(null=True, editable=False)
    """Since when none of its steps may begin. See `engine.transitions.pausing_flows`."""

    class Meta:
        ordering = ["name"]
        verbose_name = _("flow")
        verbose_name_plural = _("flows")

    def __str__(self) -> str:
        return self.name


class FlowVersion(models.Model):
    """One published definition. It never changes."""

    class Test(models.TextChoices):
        """A copy of a draft, made for a test run. It belongs to `engine.flows.versions.TEST_FLOW`."""

        WITHOUT_EFFECTS = "without_effects"
        WITH_EFFECTS = "with_effects"

    flow = models.ForeignKey(Flow, models.CASCADE, related_name="versions", db_index=False)
    number = models.PositiveIntegerField()
    definition = JSONTextField()
    source = models.TextField(blank=True, help_text="The YAML as it was typed, comments included.")
    note = models.TextField(blank=True)
    published_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    published_at = models.DateTimeField(auto_now_add=True)
    test = models.CharField(max_length=16, choices=Test, blank=True, default="")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["flow", "number"], name="version_number_unique")]

    def __str__(self) -> str:
        return f"{self.flow} v{self.number}"
