import secrets

from django.db import models

from engine.models.flows import Flow


def new_token() -> int:
    return secrets.randbits(31)


class WithdrawnThreshold(models.Model):
    """A `review.below` that may no longer let a node's answers pass. Only `engine.transitions` writes it.

    `engine.flows.thresholds.newest_version` defines a run's newest version.
    """

    flow = models.ForeignKey(Flow, models.CASCADE, related_name="+")
    node = models.TextField()
    """Such as `judge`, or `outer.judge` inside a sub-flow."""
    threshold = models.FloatField()
    any_threshold_through = models.BigIntegerField(default=0)
    """Runs whose newest version is at most this id review all of the node's outputs, at any threshold."""
    restored_from = models.BigIntegerField(null=True)
    """Runs whose newest version is at least this id may use the threshold again."""
    token = models.IntegerField(default=new_token)
    """Random, and new at each write. The sum of the tokens tells a process whether its copy is up to date."""

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.threshold} at {self.node}"
