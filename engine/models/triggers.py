"""What starts runs without a person, and who is told when they end."""

from django.conf import settings
from django.db import models
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from engine.core.events import LONGEST_EVENT_NAME
from engine.models.fields import JSONTextField
from engine.models.flows import Flow
from engine.models.outbox import Destination, Signed


class Trigger(models.Model):
    name = models.SlugField(_("name"), unique=True)
    user = models.ForeignKey(
        settings.AUTH_USER_MODEL,
        models.PROTECT,
        related_name="+",
        verbose_name=_("user"),
        help_text=_("The runs belong to this user, who must be allowed to start runs."),
    )
    enabled = models.BooleanField(_("enabled"), default=True)

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.name


class Schedule(Trigger):
    flow = models.ForeignKey(Flow, models.CASCADE, related_name="+", verbose_name=_("flow"))
    cron = models.CharField(
        _("times"),
        max_length=200,
        help_text=_("Cron's minute, hour, day, month and weekday. 30 8 * * MON-FRI is 8:30 on working days."),
    )
    time_zone = models.CharField(_("time zone"), max_length=64, default="UTC")
    input = JSONTextField(default=dict)
    next_at = models.DateTimeField(_("next time"), null=True, editable=False, db_index=True)
    last_at = models.DateTimeField(_("last time"), null=True, editable=False)
    last_run = models.UUIDField(null=True, editable=False)
    last_error = models.TextField(blank=True, editable=False)

    class Meta:
        verbose_name = _("schedule")
        verbose_name_plural = _("schedules")


class InboundWebhook(Trigger, Signed):
    """Each message starts a run of `flow`, or else is posted as an event with the name `event`."""

    flow = models.ForeignKey(
        Flow,
        models.CASCADE,
        null=True,
        blank=True,
        related_name="+",
        verbose_name=_("flow"),
        help_text=_("Each message starts a run of this flow. Leave it empty to post an event instead."),
    )
    event = models.CharField(
        _("event"),
        max_length=LONGEST_EVENT_NAME,
        blank=True,
        default="",
        db_default="",
        help_text=_("Each message is posted as an event of this name, such as payment."),
    )
    event_key = models.CharField(
        _("event's key"),
        max_length=1000,
        blank=True,
        default="",
        db_default="",
        help_text=_("An expression in which the message's body is input, such as {{ input.order }}."),
    )
    event_data = models.CharField(
        _("event's data"),
        max_length=4000,
        blank=True,
        default="",
        db_default="",
        help_text=_("An expression, such as {{ input.payment }}. Left empty, the data is the whole body."),
    )

    class Meta:
        constraints = [
            models.CheckConstraint(
                condition=models.Q(flow__isnull=True) ^ models.Q(event=""),
                name="webhook_has_flow_or_event",
                violation_error_message=_("Choose a flow to start, or name an event to post, but not both."),
            )
        ]
        verbose_name = _("inbound webhook")
        verbose_name_plural = _("inbound webhooks")


class Callback(Destination):
    name = models.CharField(max_length=200, default="", db_default="", editable=False)
    """Its name in the folder that was applied. It is empty if it was only ever added in the admin."""
    flow = models.ForeignKey(Flow, models.CASCADE, related_name="+", verbose_name=_("flow"))

    class Meta:
        verbose_name = _("callback")
        verbose_name_plural = _("callbacks")

    def __str__(self) -> str:
        return gettext("Callback %(number)s of %(flow)s") % {"number": self.pk, "flow": self.flow}
