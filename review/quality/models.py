from django.conf import settings
from django.db import models
from django.urls import reverse

from engine.models import Flow
from engine.models.fields import JSONTextField


class Certificate(models.Model):
    """One check of one fingerprint at one node. A check with too few labels is never saved."""

    flow = models.ForeignKey(Flow, models.PROTECT, related_name="+", db_index=False)
    node = models.TextField()
    maker = models.CharField(max_length=32)
    """The fingerprint that was checked. See `review.quality.fingerprints`."""
    model = models.PositiveIntegerField(null=True)
    """The version of the node's example set, if it has one."""
    fields = JSONTextField()
    """What counted toward agreement: the `only` and the `ignored` of `agreement.Fields`."""
    number = models.PositiveIntegerField(null=True)
    """Its place among the checks of its fingerprint, from 1."""
    evidence = models.CharField(max_length=32)
    """A digest of the question and the sample. To ask it again spends nothing."""
    max_error = models.FloatField()
    spent = models.FloatField(default=0)
    """The part of the total risk, `bounds.RISK`, that this check spent."""
    threshold = models.FloatField(null=True)
    coverage = models.FloatField(default=0)
    """The share of the sample that the threshold passes."""
    labels = models.PositiveIntegerField()
    unlabelled = models.PositiveIntegerField()
    """Drawn steps in the sample that have no label, and so count as wrong."""
    open = models.PositiveIntegerField()
    """Those of them that can still be decided."""
    distinct = models.PositiveIntegerField()
    """How many different inputs the labels have."""
    simulated = models.PositiveIntegerField()
    more_labels = models.PositiveIntegerField(null=True)
    """Without a threshold: about how many more it takes. None if more like these would not help."""
    curve = JSONTextField(default=list)
    """Some thresholds, to plot: `[threshold, passed, wrong, bound]`."""
    last_task = models.BigIntegerField()
    """The audits after this one test the certificate."""
    watch = JSONTextField(null=True)
    """How far that test has got. See `review.quality.drift`."""
    created_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+", db_index=False
    )
    created_at = models.DateTimeField()
    withdrawn_at = models.DateTimeField(null=True)
    withdrawn_by = models.BigIntegerField(null=True)
    """The task whose label settled it. Later checks use only the audits after that."""

    class Meta:
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(fields=["flow", "node", "maker", "number"], name="check_number_unique")
        ]

    def __str__(self) -> str:
        return f"Check {self.number} of {self.node}"

    def get_absolute_url(self) -> str:
        return reverse("quality:node", args=[self.flow.name, self.node])

    @property
    def stands(self) -> bool:
        return self.threshold is not None and self.withdrawn_at is None

    @property
    def size(self) -> int:
        return self.labels + self.unlabelled
