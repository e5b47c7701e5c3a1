"""Totals by day that outlive the runs that they count. See `engine.metrics.tallies`."""

from typing import ClassVar

from django.db import models


class DailyTally(models.Model):
    """A total is the sum of all the rows with its labels."""

    labels: ClassVar[tuple[str, ...]]
    figures: ClassVar[tuple[str, ...]]

    day = models.DateField(db_index=True)
    """In UTC."""
    flow = models.TextField()
    is_merged = models.BooleanField(db_default=False)

    class Meta:
        abstract = True
        default_permissions = ()
        indexes = [models.Index(fields=["id"], condition=models.Q(is_merged=False), name="%(class)s_new")]

    def __str__(self) -> str:
        return f"{self.flow} on {self.day}"


class UsageTally(DailyTally):
    labels = ("flow", "node", "model")
    figures = ("requests", "prompt_tokens", "completion_tokens", "cost", "unpriced")

    node = models.TextField()
    model = models.TextField()
    requests = models.BigIntegerField()
    prompt_tokens = models.BigIntegerField()
    completion_tokens = models.BigIntegerField()
    cost = models.FloatField()
    """That of the requests that had a price."""
    unpriced = models.BigIntegerField()
    """How many of the requests had none."""


class EndedRunTally(DailyTally):
    labels = ("flow", "status")
    figures = ("runs",)

    status = models.CharField(max_length=16)
    runs = models.BigIntegerField()
