"""A task's link for its guest, and the outbox's destination for the emails that carry those links."""

from django.conf import settings
from django.db import models
from django.urls import reverse

from engine import outbox
from engine.core.errors import ToolError
from engine.core.values import JsonObject
from engine.models import Message
from engine.models.outbox import Destination
from review.guests.tokens import token_of
from review.models import Task


class GuestLink(models.Model):
    """The one link of a task that can still be used. A new link takes the row of the old one."""

    task = models.OneToOneField(Task, models.CASCADE, primary_key=True, related_name="+")
    key = models.UUIDField(unique=True)
    """It is not the link's token, which also takes the site's secret key to make."""
    message_id = models.BigIntegerField(db_index=True)
    """The email in the outbox, which removes it after some days."""
    created_at = models.DateTimeField()
    expires_at = models.DateTimeField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Guest's link to task {self.task_id}"

    @classmethod
    def with_tasks(cls) -> "models.QuerySet[GuestLink]":
        return cls.objects.select_related("task").defer(*(f"task__{big}" for big in Task.BIG_FIELDS))


class GuestMail(Destination):
    """Its one row stands for all guests, so that a thousand invitations need one lane and one thread."""

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return "A task's guest"

    @property
    def by_email(self) -> bool:
        return True

    def email_for(self, message: Message) -> JsonObject | None:
        """It is written as it is sent, so the outbox never holds a token."""
        link = GuestLink.with_tasks().filter(message_id=message.pk).first()
        if not (link and link.task.guest and (link.task.is_open or link.task.settles_at)):
            return None
        if not settings.TOOLSNODE_BASE_URL:
            raise ToolError(
                "TOOLSNODE_BASE_URL is not set, so there is no address to link to.", retryable=False
            )
        prompt = " ".join(link.task.summary["prompt"].split())
        parts = [
            prompt or "You are asked to check one item.",
            "Open this link to see the details and to answer. You need no account.",
            outbox.link(reverse("guests:answer", args=[token_of(link.key)])),
            f"It works until {link.expires_at:%Y-%m-%d %H:%M} UTC, unless the question is settled sooner. "
            "Do not forward it: whoever has the link can answer in your name.",
        ]
        subject = f"Your answer is needed: {prompt}" if prompt else "Your answer is needed"
        return {"to": [link.task.guest], "subject": subject, "body": "\n\n".join(parts) + "\n"}
