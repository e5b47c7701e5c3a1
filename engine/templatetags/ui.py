"""`{% load ui %}`: the pieces that every page is made of."""

from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Any

from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.utils.translation import gettext as _

from engine.core.attachments import is_reference
from engine.core.definition.file_references import File
from engine.web.rendering import differences, icons, values

register = template.Library()
register.simple_tag(icons.icon, name="icon")


@register.simple_tag
def status(state: str, count: int | None = None, *, error: dict[str, Any] | None = None) -> SafeString:
    """A badge for the state of a run, a step or a task. The `error` tells a rejection from a failure."""
    look = icons.LOOKS["rejected" if error and error.get("kind") == "rejected" else state]
    word = _(look.word) if count is None else f"{count:,} {_(look.word).lower()}"
    return format_html('<span class="badge tone-{}">{}{}</span>', look.tone, icons.icon(look.icon), word)


@register.simple_tag
def when(moment: datetime | float | None, style: str = "relative") -> str:
    """A datetime or Unix time, which the browser shows in its own zone: `relative` or `absolute`."""
    if not moment:
        return ""
    utc = moment.astimezone(UTC) if isinstance(moment, datetime) else datetime.fromtimestamp(moment, UTC)
    return format_html(
        '<time datetime="{}" data-time="{}">{}</time>',
        utc.isoformat(timespec="seconds"),
        style,
        f"{utc:%Y-%m-%d %H:%M} UTC",
    )


@register.filter
def duration(span: timedelta | float | datetime | None, end: datetime | None = None) -> str:
    """`seconds|duration` or `start|duration:end`. Empty while either is unknown."""
    if isinstance(span, datetime):
        span = end - span if end else None
    if span is None:
        return ""
    seconds = max(span.total_seconds() if isinstance(span, timedelta) else span, 0)
    if seconds < 0.9995:
        return _("%s ms") % (round(seconds * 1000) or "<1")
    if seconds < 59.95:
        return _("%.1f s") % seconds
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days:
        return _("%(days)d d %(hours)d h") % {"days": days, "hours": hours}
    if hours:
        return _("%(hours)d h %(minutes)d min") % {"hours": hours, "minutes": minutes}
    return _("%(minutes)d min %(seconds)d s") % {"minutes": minutes, "seconds": seconds}


@register.filter
def short_id(run_id: object) -> str:
    """The end of an id. Runs that start together share the beginning."""
    return str(run_id)[-8:]


@register.filter
def reason(name: str) -> str:
    """Why a step paused, in words."""
    return _(icons.REASONS[name])


@register.filter
def source(name: str) -> str:
    """Where a step's result came from, in words."""
    return _(icons.SOURCES[name])


@register.filter
def text(value: object, most: int = values.MOST_CHARACTERS) -> str:
    """Users' text, cut to a length, with NUL and other control characters made visible."""
    return values.visible(str(value), most)


@register.filter
def gist(value: Any, most: int = 140) -> str:
    """One line to know a value by: its first few texts and numbers."""
    parts: list[str] = []
    pending = [value]
    while pending and len(parts) < 4:
        item = pending.pop()
        if is_reference(item):
            parts.append(File.of(item).name)
        elif isinstance(item, dict | list):
            pending += reversed(list(islice(item.values() if isinstance(item, dict) else item, 4)))
        elif item not in (None, ""):
            parts.append(
                " ".join(item[: most + 1].split()) if isinstance(item, str) else values.raw_json(item)
            )
    return values.visible(" · ".join(parts), most)


@register.inclusion_tag("ui/value.html")
def value(shown: Any, raw: bool = True, url: str = "") -> dict[str, Any]:
    """Any JSON value, readably. `url` is where to get all of a value that is too large to show."""
    source = values.raw_json(shown) if raw else ""
    return {
        "html": values.ValueRenderer().draw(shown),
        "raw": source,
        "cut": source.endswith("…"),
        "url": url,
    }


@register.inclusion_tag("ui/difference.html")
def difference(before: Any, after: Any) -> dict[str, Any]:
    """The fields in which two JSON values differ."""
    found = list(islice(differences.changes(before, after), values.MOST_ENTRIES + 1))
    return {"changes": found[: values.MOST_ENTRIES], "cut": len(found) > values.MOST_ENTRIES}
