"""`{% load graph %}`: a flow or a run as nodes and their needs. static/js/graph.js lays them out."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from django import template
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop, ngettext

from engine.core.definition.plan import Kind, NodePlan, Plan
from engine.core.definition.stand_ins import StandIn
from engine.core.definition.step_path import StepPath
from engine.core.states import SETTLED, Source, StepStatus
from engine.runs import RunView, StepView
from engine.runs.spans import seconds_worked
from engine.runs.step_view import FEW_ITEMS
from engine.templatetags.ui import duration
from engine.web.rendering.icons import LOOKS, Look

register = template.Library()

_AWAITS_EVENT = Look("mail", gettext_noop("Waiting for an event"), "busy")
_LARGEST_FRACTION = 999
"""A card has no room for longer numbers beside its caption, so the progress of more items is a percentage."""
_KIND_ICONS = {
    Kind.TOOL: "circle-dot",
    Kind.MAP: "layers",
    Kind.CALLS: "layers",
    Kind.FLOW: "workflow",
    Kind.LOOP: "repeat",
    Kind.AGENT: "sparkles",
}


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
    marks = {}
    if focus and view.find(focus):
        marks = dict.fromkeys(view.downstream(focus), "downstream")
        marks |= dict.fromkeys(StepPath(focus).with_containers(), "focus")
    nodes = _nodes(view.plan, "", view.steps, marks, view.awaiting_events())
    return {"nodes": nodes, "url": url, "focused": bool(marks)}


@register.inclusion_tag("ui/graph.html")
def plan_graph(plan: Plan) -> dict[str, Any]:
    return {"nodes": _nodes(plan, "", {}, {}, set())}


def _nodes(
    plan: Plan, prefix: str, steps: Mapping[str, StepView], marks: Mapping[str, str], awaiting: set[str]
) -> list[GraphNode]:
    """`awaiting` has the steps that wait for an event, and their containers."""
    nodes = []
    for node in plan.nodes.values():
        name = prefix + node.name
        step = steps.get(name)
        look = _look(step, awaiting) if step else None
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
                caption=_caption(step, look) if step and look else node.runs,
                figure=_figure(step) if step and look is not _AWAITS_EVENT else "",
                mark=marks.get(name, ""),
                by_person=bool(step.decision or step.source == Source.HUMAN) if step else bool(node.review),
                needs=" ".join(node.needs),
                inner=_nodes(node.flow, f"{name}.", steps, marks, awaiting) if node.flow else [],
            )
        )
    return nodes


def _look(step: StepView, awaiting: set[str]) -> Look:
    if step.name in awaiting and step.status is StepStatus.RUNNING:
        if step.node.loop or step.node.agent:
            return _AWAITS_EVENT
        if not step.counts[StepStatus.RUNNING]:  # The card has no room for both the words and its count.
            return replace(LOOKS[step.status], icon=_AWAITS_EVENT.icon)
    return _AWAITS_EVENT if step.awaits_event else LOOKS[step.status]


def _caption(step: StepView, look: Look) -> str:
    if step.not_called or _has_only_blanks(step):
        return _("Not called")
    for status in (StepStatus.FAILED, StepStatus.WAITING):
        if step.counts[status] and not (step.node.loop or step.node.agent):
            return f"{step.counts[status]:,} {_(LOOKS[status].word).lower()}"
    return _(look.word)


def _has_only_blanks(step: StepView) -> bool:
    if not step.child_count or not any(isinstance(use.tool, StandIn) for use in step.node.uses()):
        return False
    return all(child.not_called for child in step.children(range(min(step.child_count, FEW_ITEMS))))


def _figure(step: StepView) -> str:
    if step.node.agent and step.child_count:
        if step.status in (StepStatus.RUNNING, StepStatus.WAITING):
            turn = step.stored.data.state.current_child // 2 + 1
            return _("turn %(turn)s") % {"turn": turn}
        turns = (step.child_count + 1) // 2
        return ngettext("%(count)s turn", "%(count)s turns", turns) % {"count": turns}
    if step.node.loop and (count := step.child_count):
        if step.status in (StepStatus.RUNNING, StepStatus.WAITING):
            place = {"round": step.stored.data.state.current_child + 1, "max": step.node.loop.max}
            return _("round %(round)s/%(max)s") % place
        return ngettext("%(count)s round", "%(count)s rounds", count) % {"count": count}
    if count := step.child_count:
        settled = sum(step.counts[status] for status in SETTLED)
        if settled == count:
            return f"({settled:,})"
        return f"{settled}/{count}" if count <= _LARGEST_FRACTION else f"{100 * settled // count}%"
    return duration(seconds_worked(step))
