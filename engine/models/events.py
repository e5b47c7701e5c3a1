"""Events, the steps that wait for them, and which step of a run has taken which."""

from django.db import models

from engine.core.events import LONGEST_EVENT_NAME
from engine.models.fields import JSONTextField
from engine.models.runs import Run


class Event(models.Model):
    name = models.CharField(max_length=LONGEST_EVENT_NAME)
    key = JSONTextField()
    match = models.CharField(max_length=32)
    """The `match_digest` of the name and the key. It is empty once the event has been erased."""
    data = models.TextField()
    """JSON text."""
    id_digest = models.CharField(max_length=32, null=True, unique=True)  # noqa: DJ001
    """A digest of the name, the webhook if there is one, and the sender's `id`. None without an `id`."""
    webhook_message = JSONTextField(null=True)
    """The digests of the `id` and the `body` of the webhook message that brought it, if one did."""
    created_at = models.DateTimeField()
    is_new = models.BooleanField(default=True)
    """It has yet to be offered to every run that was waiting when it was stored."""

    class Meta:
        default_permissions = ()
        indexes = [
            models.Index(fields=["match", "created_at", "id"], name="event_by_match"),
            models.Index(fields=["id"], condition=models.Q(is_new=True), name="event_new"),
        ]

    def __str__(self) -> str:
        return f"{self.name} {self.key}"


class EventWait(models.Model):
    """An index of the steps that wait for an event. It is written in the commit that stores the step."""

    # The rows of this table and the next are inserted under their run's lock, so a constraint is redundant.
    run = models.ForeignKey(Run, models.CASCADE, related_name="+", db_index=False, db_constraint=False)
    step = models.TextField()
    match = models.CharField(max_length=32)
    until = models.FloatField(null=True)
    is_new = models.BooleanField(default=True)
    """The events that were stored before it have yet to be searched for it."""

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["run", "step"], name="event_wait_unique")]
        indexes = [
            models.Index(fields=["match", "run", "id"], name="event_wait_by_match"),
            models.Index(fields=["until"], name="event_wait_due"),
            models.Index(fields=["id"], condition=models.Q(is_new=True), name="event_wait_new"),
        ]

    def __str__(self) -> str:
        return self.step


class TakenEvent(models.Model):
    """An event that one step of a run has taken, and that no other step of that run can therefore get."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="+", db_index=False, db_constraint=False)
    # An event may expire just as a new wait takes it. The step has its own copy of the data, and goes on.
    event = models.ForeignKey(Event, models.DO_NOTHING, related_name="+", db_index=False, db_constraint=False)
    step = models.TextField()
    """It is empty for the message that started the run, which no step may take."""

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["event", "run"], name="taken_event_unique")]
        indexes = [models.Index(fields=["run"], name="taken_event_by_run")]

    def __str__(self) -> str:
        return self.step
