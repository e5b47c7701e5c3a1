"""Fits django-rq's pages to the site. templates/django_rq/ does the rest."""

import re
from datetime import UTC, datetime

from django.apps import apps
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django_rq.templatetags.django_rq import register


def adapt() -> None:
    apps.get_app_config("django_rq").verbose_name = _("Workers")
    register.filter("timestamp_tooltip", _in_readers_zone)
    register.filter("without_handlers", _without_handlers, is_safe=True)


def _in_readers_zone(moment: datetime | None) -> str:
    # django-rq's own filter always uses the server's zone.
    if not moment:
        return "—"
    return f"{timezone.localtime(moment.replace(tzinfo=moment.tzinfo or UTC)):%Y-%m-%d %H:%M:%S}"


def _without_handlers(html: str) -> str:
    """The policy would refuse them. A job's own text cannot match, as its quotes are escaped."""
    return re.sub(r' onclick="[^"]*"', "", html)
