"""What a digest of alerts says. It names flows, steps and kinds of error, and quotes no data of a run."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from django.urls import reverse
from django.utils.http import urlencode
from django.utils.translation import gettext as _
from django.utils.translation import ngettext, ngettext_lazy

from engine import outbox
from engine.core.definition.step_path import StepPath
from engine.core.values import JsonObject
from review.notices.models import Alert
from review.notices.notice import Line, Notice

MOST_GROUPS = 20
_COUNTED = {
    Alert.Kind.UNKNOWN_OUTCOME.value: ngettext_lazy("%d unknown outcome", "%d unknown outcomes"),
    Alert.Kind.UNDECIDABLE_TASK.value: ngettext_lazy(
        "%d task that nobody may decide", "%d tasks that nobody may decide"
    ),
    Alert.Kind.SKIPPED_SCHEDULE.value: ngettext_lazy("%d skipped schedule time", "%d skipped schedule times"),
    Alert.Kind.FAILED_RUN.value: ngettext_lazy("%d failed run", "%d failed runs"),
}


def alert_digest(alerts: Sequence[Alert]) -> Notice:
    """Alerts that differ only in their run, or in a map's item, share a line."""
    alike: dict[tuple[str, ...], list[Alert]] = defaultdict(list)
    for alert in alerts:
        alike[alert.kind, alert.flow, _node(alert), alert.schedule, alert.error_kind].append(alert)
    groups = sorted(alike.values(), key=lambda group: (Alert.Kind.values.index(group[0].kind), -len(group)))
    listed = groups[:MOST_GROUPS]
    lines = [Line(_describe(group), _path(group)) for group in listed]
    if more := sum(map(len, groups[MOST_GROUPS:])):
        lines.append(Line(ngettext("And %d more", "And %d more", more) % more, reverse("engine:runs")))
    counts = Counter(alert.kind for alert in alerts)
    return Notice(
        event="alerts",
        title=_("Alert: %s") % ", ".join(_COUNTED[kind] % counts[kind] for kind in _COUNTED if counts[kind]),
        lines=lines,
        data={"counts": {kind: counts[kind] for kind in _COUNTED}, "alerts": [*map(_told, listed)]},
    )


def _node(alert: Alert) -> str:
    return StepPath(alert.step).without_indexes


def _describe(group: list[Alert]) -> str:
    first = group[0]
    place = " / ".join(filter(None, (first.flow, _node(first)[:200], first.schedule)))
    text = f"{place}: {_COUNTED[first.kind] % len(group)}"
    return f"{text} ({first.error_kind})" if first.error_kind else text


def _path(group: list[Alert]) -> str:
    first = group[0]
    if first.schedule:
        return reverse("admin:engine_schedule_changelist")
    if first.task_id:
        return reverse("review:task", args=[first.task_id])
    if len(group) == 1:
        return reverse("engine:run", args=[first.run_id])
    query = {"flow": first.flow, "status": "failed", "rejected": "false"}
    return f"{reverse('engine:runs')}?{urlencode(query)}"


def _told(group: list[Alert]) -> JsonObject:
    first = group[0]
    return {
        "kind": first.kind,
        "count": len(group),
        "flow": first.flow,
        "node": _node(first) or None,
        "error_kind": first.error_kind or None,
        "schedule": first.schedule or None,
        "run": first.run_id and str(first.run_id),
        "url": outbox.link(_path(group)),
    }
