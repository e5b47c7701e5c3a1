from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from engine.models.fields import JSONTextField


class AuditEntry(models.Model):
    """One line of the audit log. It holds names and no foreign key, so it outlives what it describes."""

    at = models.DateTimeField(default=timezone.now)
    event = models.CharField(max_length=40)
    actor = models.CharField(max_length=150, blank=True)
    """A user's name. It is empty for `SYSTEM`, as with a command or a deadline."""
    flow = models.TextField(blank=True)
    run = models.UUIDField(null=True)
    subject = models.TextField(blank=True)
    details = JSONTextField(default=dict)

    class Meta:
        verbose_name = _("audit entry")
        verbose_name_plural = _("audit log")
        default_permissions = ["view"]
        indexes = [
            *(
                models.Index(fields=[by, "id"], name=f"audit_by_{by}")
                for by in ("at", "event", "actor", "flow", "run", "subject")
            ),
            # These details begin with the event's key, by which erasure finds them.
            models.Index(
                fields=["details"],
                opclasses=["text_pattern_ops"],
                condition=models.Q(event="event.posted"),
                name="audit_by_event_key",
            ),
        ]

    def __str__(self) -> str:
        return f"{self.event} {self.subject}"
