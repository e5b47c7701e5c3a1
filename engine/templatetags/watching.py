"""`{% load watching %}`: whether anything is there to execute runs."""

from typing import Any

from django import template
from django.conf import settings

from engine.models import Run
from engine.workers import crew

register = template.Library()


@register.inclusion_tag("ui/no_worker.html")
def no_worker_notice(if_queued: bool = False) -> dict[str, Any]:
    """A warning if no worker is alive. With `if_queued`, only while there are runs for one to execute."""
    found = crew()
    shown = not found.is_alive and (not if_queued or Run.objects.filter(status__in=_UNDER_WAY).exists())
    return {"shown": shown, "queued": if_queued, "crew": found, "cluster": settings.TOOLSNODE_CLUSTER}


_UNDER_WAY = ("queued", "running")
