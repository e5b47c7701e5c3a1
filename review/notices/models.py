"""Where a queue's notices go, and the tasks and alerts that wait for the next digest."""

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from engine.core.values import JsonObject
from engine.models import Run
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
    on_failed_run = models.BooleanField(_("failed runs"), default=False, db_default=False)
    on_unknown_outcome = models.BooleanField(_("unknown outcomes"), default=False, db_default=False)
    on_undecidable_task = models.BooleanField(
        _("tasks that nobody may decide"), default=False, db_default=False
    )
    on_skipped_schedule = models.BooleanField(_("skipped schedule times"), default=False, db_default=False)
    alert_flows = models.CharField(
        _("flows to alert about"),
        max_length=2000,
        blank=True,
        default="",
        db_default="",
        help_text=_(
            "The four alerts above cover every flow, whatever its queues. "
            "To cover only some, give their names, separated by commas."
        ),
    )
    digest_seconds = models.PositiveIntegerField(
        _("seconds between notices"),
        default=60,
        validators=[MinValueValidator(1), MaxValueValidator(7 * 24 * 3600)],
        help_text=_(
            "The first task is announced at once. Those that follow within this time share a digest."
        ),
    )
    quiet_until = models.DateTimeField(default=timezone.now, editable=False)
    alerts_quiet_until = models.DateTimeField(null=True, editable=False)
    """Alerts have a period of their own, so that a digest of tasks never delays one."""

    class Meta:
        verbose_name = _("notice channel")
        verbose_name_plural = _("notice channels")

    def __str__(self) -> str:
        return f"{self.queue_id}: {self.get_kind_display()} {self.pk}"

    @property
    def by_email(self) -> bool:
        return self.kind == self.Kind.EMAIL

    @property
    def alert_flow_names(self) -> list[str]:
        """Empty if its alerts cover every flow."""
        return self.alert_flows.replace(",", " ").split()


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


class Alert(models.Model):
    """Something that went wrong, for the channel's next digest of alerts. It holds no data of a run."""

    class Kind(models.TextChoices):
        """A channel gets a kind if its field `on_KIND` is set. Digests list the kinds in this order."""

        UNKNOWN_OUTCOME = "unknown_outcome"
        UNDECIDABLE_TASK = "undecidable_task"
        SKIPPED_SCHEDULE = "skipped_schedule"
        FAILED_RUN = "failed_run"

    # Without constraints, deleting a channel cannot fail a run's commit, and a commit checks no keys.
    channel = models.ForeignKey(Channel, models.CASCADE, db_constraint=False)
    run = models.ForeignKey(Run, models.CASCADE, null=True, related_name="+", db_constraint=False)
    kind = models.CharField(max_length=16, choices=Kind.choices)
    flow = models.TextField()
    step = models.TextField(default="")
    error_kind = models.TextField(default="")
    task_id = models.BigIntegerField(null=True)
    schedule = models.TextField(default="")

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.kind} in {self.flow}"

    def facts(self) -> JsonObject:
        """The fields that a digest is written from."""
        names = ("kind", "flow", "step", "error_kind", "task_id", "schedule")
        return {name: getattr(self, name) for name in names} | {"run_id": self.run_id and str(self.run_id)}
