"""`{% load graph %}`: a flow or a run as nodes and their needs. static/js/graph.js lays them out."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from django import template
from django.utils.translation import gettext as _

from engine.core.definition.plan import Kind, NodePlan, Plan
from engine.core.states import SETTLED, Source, StepStatus
from engine.runs.queries import RunView, StepView
from engine.runs.timeline import seconds_worked
from engine.templatetags.ui import duration
from engine.web.rendering.icons import LOOKS

register = template.Library()

_KIND_ICONS = {Kind.TOOL: "circle-dot", Kind.MAP: "layers", Kind.CALLS: "layers", Kind.FLOW: "workflow"}


@dataclass(frozen=True, kw_only=True)
class GraphNode:
    step: str
    plan: NodePlan
    status: str
    icon: str
    tone: str
    caption: str
    figure: str
    mark: str
    by_person: bool
    needs: str
    inner: list["GraphNode"]


@register.inclusion_tag("ui/graph.html")
def run_graph(view: RunView, focus: str = "", url: str = "") -> dict[str, Any]:
    """Where a run stands. `focus` highlights a step and all after it.

    With `url`, the graph fills its parent and each node links to `url?step=NAME`. Without, it is small.
    """
    marks = dict.fromkeys(view.downstream(focus), "downstream") if focus in view.steps else {}
    step = view.steps.get(focus)
    while step:
        marks[step.name] = "focus"
        step = view.steps.get(step.parent or "")
    return {"nodes": _nodes(view.plan, "", view.steps, marks), "url": url, "focused": bool(marks)}


@register.inclusion_tag("ui/graph.html")
def plan_graph(plan: Plan) -> dict[str, Any]:
    return {"nodes": _nodes(plan, "", {}, {})}


def _nodes(
    plan: Plan, prefix: str, steps: Mapping[str, StepView], marks: Mapping[str, str]
) -> list[GraphNode]:
    nodes = []
    for node in plan.nodes.values():
        name = prefix + node.name
        step = steps.get(name)
        look = LOOKS[step.status] if step else None
        items = [steps[child] for child in step.children] if step and node.kind != Kind.TOOL else []
        nodes.append(
            GraphNode(
                step=name,
                plan=node,
                status=step.status if step else "",
                icon="flask-conical"
                if step and step.not_called
                else look.icon
                if look
                else _KIND_ICONS[node.kind],
                tone=look.tone if look and not (step and step.not_called) else "brand",
                caption=_caption(step, items) if step else node.runs,
                figure=_figure(step, items) if step else "",
                mark=marks.get(name, ""),
                by_person=bool(step.decision or step.source == Source.HUMAN) if step else bool(node.review),
                needs=" ".join(node.needs),
                inner=_nodes(node.flow, f"{name}.", steps, marks) if node.flow else [],
            )
        )
    return nodes


def _caption(step: StepView, items: Collection[StepView]) -> str:
    if step.not_called or (items and all(item.not_called for item in items)):
        return _("Not called")
    counts = Counter(item.status for item in items)
    for status in (StepStatus.FAILED, StepStatus.WAITING):
        if counts[status]:
            return f"{counts[status]:,} {_(LOOKS[status].word).lower()}"
    return _(LOOKS[step.status].word)


def _figure(step: StepView, items: Collection[StepView]) -> str:
    if items:
        settled = sum(item.status in SETTLED for item in items)
        return f"({settled:,})" if settled == len(items) else f"{settled:,}/{len(items):,}"
    return duration(seconds_worked(step, {}))
