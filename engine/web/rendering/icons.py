"""Icons, and the icon, word and tone by which each state is shown."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from django.contrib.staticfiles import finders
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe
from django.utils.translation import gettext_noop


@dataclass(frozen=True)
class Look:
    icon: str
    word: str
    tone: str


LOOKS = {
    "pending": Look("circle-dashed", gettext_noop("Pending"), "neutral"),
    "queued": Look("clock", gettext_noop("Queued"), "neutral"),
    "running": Look("loader-circle", gettext_noop("Running"), "busy"),
    "waiting": Look("hand", gettext_noop("Waiting"), "warn"),
    "succeeded": Look("circle-check", gettext_noop("Succeeded"), "good"),
    "failed": Look("circle-x", gettext_noop("Failed"), "bad"),
    "rejected": Look("user", gettext_noop("Rejected"), "bad"),
    "skipped": Look("circle-minus", gettext_noop("Skipped"), "neutral"),
    "cancelled": Look("circle-slash", gettext_noop("Cancelled"), "neutral"),
    "open": Look("circle-dot", gettext_noop("Open"), "warn"),
    "decided": Look("circle-check", gettext_noop("Decided"), "good"),
    "closed": Look("circle-slash", gettext_noop("Closed"), "neutral"),
}
REASONS = {
    "low_confidence": gettext_noop("Low confidence"),
    "rule": gettext_noop("A rule matched"),
    "error": gettext_noop("The step failed"),
    "requested": gettext_noop("The tool asked"),
    "approval": gettext_noop("Needs approval"),
    "unknown_outcome": gettext_noop("Outcome unknown"),
    "audit": gettext_noop("Random audit"),
    "withdrawn": gettext_noop("Certificate withdrawn"),
    "check": gettext_noop("Needs a check"),
}
SOURCES = {
    "tool": gettext_noop("The tool"),
    "cache": gettext_noop("The cache"),
    "fallback": gettext_noop("The fallback"),
    "human": gettext_noop("A person"),
}


@cache
def icon(name: str) -> SafeString:
    """The vendored icon as inline SVG, hidden from screen readers: put a word beside it."""
    path = finders.find(f"vendor/lucide/{name}.svg")
    if path is None:
        raise LookupError(f"There is no icon '{name}' in static/vendor/lucide.")
    shapes = "".join(re.findall(r"<\w+ [^>]*/>", Path(path).read_text(encoding="utf-8")))
    return format_html(
        '<svg class="icon icon-{}" viewBox="0 0 24 24" aria-hidden="true">{}</svg>', name, mark_safe(shapes)
    )
