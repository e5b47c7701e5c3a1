"""Attachments, and the runs, events and schedules that hold them."""

from uuid import uuid4

from django.conf import settings
from django.db import models

from engine.core.attachments import LONGEST_NAME
from engine.core.values import JsonObject
from engine.models.events import Event
from engine.models.runs import Run
from engine.models.triggers import Schedule


class Attachment(models.Model):
    """A stored file, which never changes. It is kept while any table's row has a foreign key to it."""

    id = models.UUIDField(primary_key=True, default=uuid4, editable=False)
    name = models.CharField(max_length=LONGEST_NAME)
    type = models.CharField(max_length=128)
    size = models.BigIntegerField()
    sha256 = models.CharField(max_length=64)
    uploaded_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+", db_index=False
    )
    uploaded_by_token = models.UUIDField(null=True)
    """The `key` of the scoped token that uploaded it, if one did."""
    created_at = models.DateTimeField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.name

    @property
    def reference(self) -> JsonObject:
        return {"attachment": str(self.id), "name": self.name, "type": self.type, "size": self.size}

    @property
    def folder(self) -> str:
        """Its folder in the storage. Whatever is made from the file, such as a thumbnail, goes there too."""
        return f"{self.id.hex[:2]}/{self.id.hex}"

    @property
    def key(self) -> str:
        return f"{self.folder}/content"


class RunAttachment(models.Model):
    """A run holds an attachment: its tools made it, or someone who may read it gave it to the run."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="+", db_index=False, db_constraint=False)
    attachment = models.ForeignKey(Attachment, models.PROTECT, related_name="run_links")

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["run", "attachment"], name="run_attachment_unique")]

    def __str__(self) -> str:
        return f"{self.run_id}: {self.attachment_id}"


class EventAttachment(models.Model):
    """An attachment that an event's sender gave, and that each run which takes the event gets."""

    event = models.ForeignKey(Event, models.CASCADE, related_name="+", db_index=False)
    attachment = models.ForeignKey(Attachment, models.PROTECT, related_name="+")

    class Meta:
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(fields=["event", "attachment"], name="event_attachment_unique")
        ]

    def __str__(self) -> str:
        return f"{self.event_id}: {self.attachment_id}"


class ScheduleAttachment(models.Model):
    """An attachment that an admin put into a schedule's input, and that each of its runs gets."""

    schedule = models.ForeignKey(Schedule, models.CASCADE, related_name="+", db_index=False)
    attachment = models.ForeignKey(Attachment, models.PROTECT, related_name="+")

    class Meta:
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(fields=["schedule", "attachment"], name="schedule_attachment_unique")
        ]

    def __str__(self) -> str:
        return f"{self.schedule_id}: {self.attachment_id}"
