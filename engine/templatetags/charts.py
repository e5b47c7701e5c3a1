"""`{% load charts %}`: SVG charts of `engine.web.charts`, with their figures as text. Needs charts.css."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any

from django import template
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from engine.web.charts import ColumnSeries, LineSeries, Point
from engine.web.rendering.icons import LOOKS
from engine.web.rendering.plots import Axis, percent

register = template.Library()

_MOST_LABELS = 4


@register.simple_tag
def meter(value: float, total: float, tone: str = "brand") -> SafeString:
    """One bar. Screen readers skip it: put the figure beside it."""
    return _bar([(value, tone)], total)


@register.simple_tag
def status_meter(counts: Sequence[tuple[str, int]], total: int) -> SafeString:
    """One bar, with a part for each status. What is queued is left empty."""
    return _bar([(count, LOOKS[state].tone) for state, count in counts if state != "queued"], total)


@register.inclusion_tag("ui/chart.html")
def column_chart(title: str, labels: Sequence[Any], layers: Sequence[ColumnSeries]) -> dict[str, Any]:
    """Stacked columns of counts, one for each label."""
    stacks = list(zip(*(layer.values for layer in layers), strict=True))
    axis, width = Axis.covering([sum(stack) for stack in stacks], whole=True), 1 / max(len(labels), 1)
    bars = [
        {
            "x": percent((index + 0.12) * width),
            "y": percent(1 - axis.share(sum(stack[: level + 1]))),
            "width": percent(0.76 * width),
            "height": percent(value / (axis.high - axis.low)),
            "tone": layers[level].tone,
            "title": f"{layers[level].name}: {_plain(value)}",
        }
        for index, stack in enumerate(stacks)
        for level, value in enumerate(stack)
        if value
    ]
    return _frame(title, layers, axis, _plain) | {
        "bars": bars,
        "x_ticks": _some([((index + 0.5) * width, label) for index, label in enumerate(labels)]),
        "rows": [(at, map(_plain, stack)) for at, stack in zip(labels, stacks, strict=True) if any(stack)],
    }


@register.inclusion_tag("ui/chart.html")
def line_chart(title: str, lines: Sequence[LineSeries], x: str = "", y: str = "") -> dict[str, Any]:
    """Lines, with a band where points have one. `x="share"` or `y="share"` shows 0 to 1 as percentages."""
    points = sorted((point for line in lines for point in line.points), key=lambda point: point.x)
    spell_x, spell_y = (_share if unit == "share" else _plain for unit in (x, y))
    up = Axis.covering([value for point in points for value in (point.y, *(point.band or ()))])
    labels = {point.x: point.label for point in points if point.label}
    if labels:
        margin = (points[-1].x - points[0].x) / 50 or 1
        across = Axis(points[0].x - margin, points[-1].x + margin, 1)
        ticks = _some([(across.share(at), label) for at, label in labels.items()])
    else:
        across = Axis.covering([point.x for point in points])
        ticks = [(percent(across.share(tick)), spell_x(tick)) for tick in across.ticks()]

    def path(places: Sequence[tuple[float, float]]) -> str:
        return " ".join(f"{100 * across.share(a):.2f},{100 - 100 * up.share(b):.2f}" for a, b in places)

    def figure(point: Point) -> str:
        band = " ({}\u2013{})".format(*map(spell_y, point.band)) if point.band else ""
        return spell_y(point.y) + band

    curves = []
    for line in lines:
        banded = [(point.x, point.band) for point in line.points if point.band]
        outline = [(at, band[1]) for at, band in banded] + [(at, band[0]) for at, band in reversed(banded)]
        dots = [(percent(across.share(p.x)), percent(1 - up.share(p.y)), figure(p)) for p in line.points]
        stroke = path([(point.x, point.y) for point in line.points])
        curves.append({"line": line, "stroke": stroke, "band": path(outline), "dots": dots})
    figures = [{point.x: figure(point) for point in line.points} for line in lines]
    places = dict.fromkeys(point.x for point in points)
    rows = [(labels.get(at) or spell_x(at), [each.get(at, "") for each in figures]) for at in places]
    return _frame(title, lines, up, spell_y) | {"curves": curves, "x_ticks": ticks, "rows": rows}


@register.filter
def chart_label(label: Any, element: str) -> Any:
    """A datetime becomes a time of day, which the browser shows in its own zone."""
    if not isinstance(label, datetime):
        return label
    markup = '<{0} datetime="{1}" data-time="clock">{2}</{0}>'
    return format_html(markup, element, label.isoformat(), f"{label:%H:%M}")


def _frame(title: str, series: Sequence[Any], axis: Axis, spell: Callable[[float], str]) -> dict[str, Any]:
    ticks = [(percent(1 - axis.share(tick)), spell(tick)) for tick in axis.ticks()]
    return {"title": title, "series": series, "y_ticks": ticks}


def _some(ticks: list[tuple[float, Any]]) -> list[tuple[str, Any]]:
    """Few enough labels to fit on a phone, the last among them."""
    every = max(-(-len(ticks) // _MOST_LABELS), 1)
    return [(percent(share), label) for share, label in ticks[::-every]]


def _bar(parts: Sequence[tuple[float, str]], total: float) -> SafeString:
    shapes, start = [], 0.0
    for value, tone in parts:
        shapes.append((tone, percent(start), percent(share := value / total if total else 0)))
        start += share
    inner = format_html_join("", '<rect class="tone-{}" x="{}" width="{}" height="100%"/>', shapes)
    return format_html('<svg class="meter" aria-hidden="true">{}</svg>', inner)


def _plain(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"


def _share(value: float) -> str:
    return f"{100 * value:.3g}%"
