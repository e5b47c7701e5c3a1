"""`{% load run_status %}`: the timeline's bars, and the notices that say why runs are not being executed."""

from typing import Any

from django import template
from django.conf import settings
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from engine import access
from engine.core.states import ENDED
from engine.flows.paused import paused_flows_of
from engine.flows.requirements import unmet
from engine.models import Flow, Run
from engine.runner.worker_status import current_worker_status
from engine.runs.spans import seconds_worked
from engine.runs.timeline import Row, Timeline
from engine.transitions.restoring import restored_runs
from engine.web.rendering.icons import LOOKS
from engine.web.rendering.plots import percent

register = template.Library()

_UNDER_WAY = ("queued", "running")
_MOST_REASONS = 5

register.filter(seconds_worked)


@register.inclusion_tag("ui/no_worker.html")
def no_worker_notice(if_queued: bool = False) -> dict[str, Any]:
    """A warning if no worker is alive. With `if_queued`, only while there are runs for one to execute."""
    found = current_worker_status()
    shown = not found.is_alive and (not if_queued or Run.objects.filter(status__in=_UNDER_WAY).exists())
    return {
        "shown": shown,
        "queued": if_queued,
        "worker_status": found,
        "cluster": settings.TOOLSNODE_CLUSTER,
    }


@register.inclusion_tag("ui/unmet.html", takes_context=True)
def unmet_notice(context: template.Context, run: Run | None = None, details: bool = False) -> dict[str, Any]:
    """A warning if this run, or any, was left for something that no live worker has.

    What is missing comes from a flow's definition, so of one run it is told only with `details`.
    """
    if run is None and not context["user"].has_perm(access.READ_RUNS):
        return {}
    if run is not None and run.requirement_id is None:
        return {}
    found = list(unmet(Run.objects.filter(id=run.id) if run else Run.objects.all())[:_MOST_REASONS])
    names = dict(Flow.objects.filter(id__in=[each.flow_id for each in found]).values_list("id", "name"))
    reasons = dict.fromkeys((names.get(each.flow_id), reason) for each in found for reason in each.reasons)
    shown = list(reasons)[:_MOST_REASONS] if details or run is None else []
    return {"shown": bool(found), "one_run": run is not None, "reasons": shown}


@register.inclusion_tag("flows/_paused.html")
def paused_notice(run: Run, operates: bool) -> dict[str, Any]:
    return {"flows": [] if run.status in ENDED else paused_flows_of(run), "operates": operates}


@register.inclusion_tag("ui/restored.html", takes_context=True)
def restored_notice(context: template.Context) -> dict[str, Any]:
    user = context["user"]
    shown = user.has_perm(access.READ_RUNS) and restored_runs().exists()
    return {"shown": shown, "operates": user.has_perm(access.OPERATE_RUNS)}


@register.simple_tag
def timeline_bars(row: Row, timeline: Timeline) -> SafeString:
    working = "tone-bad" if row.step.status == "failed" else "tone-brand"
    layers = (
        ("shortened", timeline.shortened),
        ("tone-busy wait", row.event_waits),
        ("tone-warn wait", row.waits),
        (working, row.work),
    )
    bars = ((kind, percent(left), percent(right - left)) for kind, spans in layers for left, right in spans)
    shapes = format_html_join("", '<rect class="{}" x="{}" width="{}" y="5" height="14" rx="2"/>', bars)
    return format_html('<svg aria-hidden="true">{}</svg>', shapes)


@register.filter
def tone(state: str) -> str:
    return LOOKS[state].tone
