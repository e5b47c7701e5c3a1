"""Where a queue's notices go, and the tasks that wait for the next digest."""

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from engine.models.outbox import Destination
from review.models import Queue


class Channel(Destination):
    class Kind(models.TextChoices):
        EMAIL = "email", _("Email")
        WEBHOOK = "webhook", _("Webhook")
        SLACK = "slack", _("Slack-compatible webhook")

    name = models.CharField(max_length=200, default="", db_default="", editable=False)
    """Its name in the folder that was applied. It is empty if it was only ever added in the admin."""
    queue = models.ForeignKey(Queue, models.CASCADE, related_name="channels")
    kind = models.CharField(_("kind"), max_length=16, choices=Kind.choices, default=Kind.EMAIL)
    on_new = models.BooleanField(_("new tasks"), default=True)
    on_overdue = models.BooleanField(_("overdue tasks"), default=True)
    digest_seconds = models.PositiveIntegerField(
        _("seconds between notices"),
        default=60,
        validators=[MinValueValidator(1), MaxValueValidator(7 * 24 * 3600)],
        help_text=_(
            "The first task is announced at once. Those that follow within this time share a digest."
        ),
    )
    quiet_until = models.DateTimeField(default=timezone.now, editable=False)

    class Meta:
        verbose_name = _("notice channel")
        verbose_name_plural = _("notice channels")

    def __str__(self) -> str:
        return f"{self.queue_id}: {self.get_kind_display()} {self.pk}"

    @property
    def by_email(self) -> bool:
        return self.kind == self.Kind.EMAIL


class Mention(models.Model):
    """A task that the channel's next digest after `due_at` lists, if the task is still open by then."""

    # Without a constraint, deleting a channel cannot fail a run's commit.
    channel = models.ForeignKey(Channel, models.CASCADE, db_index=False, db_constraint=False)
    task_id = models.BigIntegerField()
    overdue = models.BooleanField()
    due_at = models.DateTimeField()

    class Meta:
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(fields=["channel", "task_id", "overdue"], name="mention_unique")
        ]
        indexes = [models.Index(fields=["channel", "due_at"], name="mention_due")]

    def __str__(self) -> str:
        return f"Task {self.task_id}"
