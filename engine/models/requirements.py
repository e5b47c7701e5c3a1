from django.db import models

from engine.models.fields import JSONTextField


class Requirement(models.Model):
    """What some runs need of a worker, which their last worker lacked. See `engine.flows.requirements`."""

    key = models.CharField(primary_key=True, max_length=64)
    """A digest of `work`."""
    flow_id = models.BigIntegerField()
    work = models.TextField()
    """The flow's version, its pins, and the tool calls that are wanted, as JSON."""
    reasons = JSONTextField()
    """What that worker lacked, a sentence each."""
    left_at = models.FloatField()
    """When a run was last left for it, in Unix time."""
    unmet_at = models.FloatField()
    """From when no live worker meets it, in Unix time. Each worker that does keeps postponing this."""

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.key
