"""What starts runs without a person, and who is told when they end."""

from django.conf import settings
from django.db import models
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from engine.models.fields import JSONTextField
from engine.models.flows import Flow
from engine.models.outbox import Destination, Signed


class Trigger(models.Model):
    name = models.SlugField(_("name"), unique=True)
    flow = models.ForeignKey(Flow, models.CASCADE, related_name="+", verbose_name=_("flow"))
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
    class Meta:
        verbose_name = _("inbound webhook")
        verbose_name_plural = _("inbound webhooks")


class Callback(Destination):
    flow = models.ForeignKey(Flow, models.CASCADE, related_name="+", verbose_name=_("flow"))

    class Meta:
        verbose_name = _("callback")
        verbose_name_plural = _("callbacks")

    def __str__(self) -> str:
        return gettext("Callback %(number)s of %(flow)s") % {"number": self.pk, "flow": self.flow}
