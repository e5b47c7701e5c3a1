"""`{% load watching %}`: the timeline's bars, and whether anything is there to execute runs."""

from typing import Any

from django import template
from django.conf import settings
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from engine.models import Run
from engine.templatetags._icons import LOOKS
from engine.templatetags._plots import percent
from engine.timeline import Row, Timeline
from engine.workers import crew

register = template.Library()

_UNDER_WAY = ("queued", "running")


@register.inclusion_tag("ui/no_worker.html")
def no_worker_notice(if_queued: bool = False) -> dict[str, Any]:
    """A warning if no worker is alive. With `if_queued`, only while there are runs for one to execute."""
    found = crew()
    shown = not found.is_alive and (not if_queued or Run.objects.filter(status__in=_UNDER_WAY).exists())
    return {"shown": shown, "queued": if_queued, "crew": found, "cluster": settings.TOOLSNODE_CLUSTER}


@register.simple_tag
def timeline_bars(row: Row, timeline: Timeline) -> SafeString:
    working = "tone-bad" if row.step.status == "failed" else "tone-brand"
    layers = (("shortened", timeline.shortened), ("tone-warn wait", row.waits), (working, row.work))
    bars = ((kind, percent(left), percent(right - left)) for kind, spans in layers for left, right in spans)
    shapes = format_html_join("", '<rect class="{}" x="{}" width="{}" y="5" height="14" rx="2"/>', bars)
    return format_html('<svg aria-hidden="true">{}</svg>', shapes)


@register.filter
def tone(state: str) -> str:
    return LOOKS[state].tone
