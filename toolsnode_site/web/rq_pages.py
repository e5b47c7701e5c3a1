"""Fits django-rq's pages to the site. templates/django_rq/ does the rest."""

import re
from datetime import UTC, datetime

from django.apps import apps
from django.contrib import admin
from django.http import Http404, HttpRequest, HttpResponse
from django.urls import URLPattern, path
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django_rq import get_connection, views
from django_rq.admin import QueueAdmin
from django_rq.models import Dashboard
from django_rq.templatetags.django_rq import register


class _Dashboard(QueueAdmin):
    def get_urls(self) -> list[URLPattern]:
        """Leaves out the pages that can only fail: those of a model with no table, and rq-scheduler's."""
        kept = [
            each
            for each in super().get_urls()  # type: ignore[no-untyped-call]
            if "object_id" not in str(each.pattern) and each.name != "django_rq_scheduler_jobs"
        ]
        return [path("workers/<int:queue_index>/<str:key>/", self.admin_site.admin_view(_worker)), *kept]


def _worker(request: HttpRequest, queue_index: int, key: str) -> HttpResponse:
    # The worker may have ended since the list was shown, and django-rq's view would then crash.
    if not key.startswith("rq:worker:") or not get_connection().exists(key):
        raise Http404
    request.current_app = admin.site.name
    return views.worker_details(request, queue_index, key)


def adapt() -> None:
    apps.get_app_config("django_rq").verbose_name = _("Workers")
    admin.site.unregister(Dashboard)
    admin.site.register(Dashboard, _Dashboard)
    register.filter("timestamp_tooltip", _in_readers_zone)
    register.filter("without_handlers", _without_handlers, is_safe=True)


def _in_readers_zone(moment: datetime | None) -> str:
    # django-rq's own filter always uses the server's zone.
    if not moment:
        return "—"
    return f"{timezone.localtime(moment.replace(tzinfo=moment.tzinfo or UTC)):%Y-%m-%d %H:%M:%S}"


def _without_handlers(html: str) -> str:
    """Removes `onclick` attributes, which the content security policy would block.

    A job's own text cannot match the pattern, because its quotes are escaped.
    """
    return re.sub(r' onclick="[^"]*"', "", html)
