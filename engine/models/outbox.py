"""Messages that wait to be sent, and what all of their destinations have in common."""

import base64
import secrets

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from engine.core.values import JsonObject
from engine.models.fields import JSONTextField


def new_secret() -> str:
    return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()


class Signed(models.Model):
    secret = models.CharField(_("generated secret"), max_length=64, default=new_secret, editable=False)
    secret_credential = models.SlugField(
        _("secret from a credential"),
        blank=True,
        db_index=False,
        help_text=_(
            "The name of a credential that holds a whsec_ secret, to use instead of the generated one."
        ),
    )

    class Meta:
        abstract = True


class Destination(Signed):
    address = models.CharField(
        _("address"),
        max_length=2000,
        help_text=_("A URL. If the URL is itself a secret, as Slack's are, write credential:NAME."),
    )
    enabled = models.BooleanField(_("enabled"), default=True)

    class Meta:
        abstract = True

    @property
    def by_email(self) -> bool:
        return False

    def email_for(self, message: "Message") -> JsonObject | None:
        """The email's `subject`, `body` and any `to` of its own. None if it is no longer needed."""
        body: JsonObject = message.body
        return body

    @property
    def lane(self) -> str:
        return f"{self._meta.label_lower}:{self.pk}"


class Lane(models.Model):
    """The lease on one destination, so that only one worker at a time sends to it."""

    name = models.CharField(primary_key=True, max_length=100)
    lease = models.BigIntegerField(null=True)
    free_at = models.FloatField(default=0)
    """The end of the lease, or of the back-off after a failure, in Unix time."""
    failures = models.IntegerField(default=0)
    """How many attempts in a row have failed."""

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.name


class Message(models.Model):
    class Status(models.TextChoices):
        WAITING = "waiting", _("Waiting")
        RETRYING = "retrying", _("Retrying")
        SENT = "sent", _("Sent")
        FAILED = "failed", _("Failed")

    key = models.UUIDField(_("message id"))
    """The same for every attempt, so that a receiver can drop a repeat."""
    # A constraint would lock the lane's row in every transaction that writes a message.
    lane = models.ForeignKey(Lane, models.DO_NOTHING, db_constraint=False, db_index=False)
    to = models.TextField(_("to"))
    event = models.CharField(_("event"), max_length=100)
    body = JSONTextField()
    run = models.UUIDField(null=True, editable=False, db_index=True)
    """The run that it is about, for erasure. None for a notice, which links to each run that it quotes."""
    sources = JSONTextField(null=True, editable=False)
    """What an unsent digest was written from, so that it can be written again without an erased run."""
    status = models.CharField(_("status"), max_length=16, choices=Status.choices, default=Status.WAITING)
    queued_at = models.DateTimeField(_("queued"), default=timezone.now)
    due_at = models.DateTimeField(_("next attempt"), null=True, default=timezone.now)
    attempts = models.IntegerField(_("attempts"), default=0)
    error = models.TextField(_("last error"), blank=True)

    class Meta:
        verbose_name = _("outgoing message")
        verbose_name_plural = _("outbox")
        default_permissions = ["view", "change"]
        indexes = [
            models.Index(
                fields=["lane", "due_at", "id"], condition=models.Q(due_at__isnull=False), name="message_due"
            ),
            models.Index(fields=["status", "id"], name="message_by_status"),
            models.Index(fields=["status", "queued_at"], name="message_by_age"),
        ]

    def __str__(self) -> str:
        return f"{self.event} → {self.to}"
