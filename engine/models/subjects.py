"""Whom runs are about, and where a pruned run's data still is. These rows outlive their runs, for erasure."""

from uuid import UUID

from django.db import models

from engine.core.events import LONGEST_EVENT_NAME
from engine.models.fields import JSONTextField
from engine.models.runs import Run


class RunSubject(models.Model):
    """A subject that a run has, or had before a rerun or a move. Only `engine.subjects` writes it."""

    run = models.ForeignKey(Run, models.DO_NOTHING, related_name="+", db_index=False, db_constraint=False)
    run_id: UUID
    subject = JSONTextField()
    """Always text. A number is stored as its digits."""
    is_current = models.BooleanField(default=True)
    pruned_at = models.DateTimeField(null=True)
    """Set while all that is left of a pruned run may yet expire. Once it has, this row is deleted."""

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["subject", "run"], name="run_subject_unique")]
        indexes = [
            models.Index(fields=["run"], name="subject_by_run"),
            models.Index(fields=["id"], condition=models.Q(pruned_at__isnull=False), name="subject_pruned"),
        ]

    def __str__(self) -> str:
        return f"Subject of {self.run_id}"


class PrunedEventKey(models.Model):
    """An event that a pruned run took or waited for. The audit log still has its key."""

    run = models.ForeignKey(Run, models.DO_NOTHING, related_name="+", db_constraint=False)
    name = models.CharField(max_length=LONGEST_EVENT_NAME)
    key = JSONTextField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.name


class PrunedAttachment(models.Model):
    """An attachment that a pruned run held, until the periodic job has removed it as unused."""

    run = models.ForeignKey(Run, models.DO_NOTHING, related_name="+", db_constraint=False)
    attachment = models.UUIDField()
    """Not a foreign key, which would keep the attachment."""

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return str(self.attachment)
