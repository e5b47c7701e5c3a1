"""Everything that the editor shows of one text: its faults, its nodes and a panel."""

import json
from typing import Any

from django.template.loader import render_to_string

from engine.core.definition.tool import ToolsNode
from engine.core.definition.yaml_source import YamlSource
from engine.core.errors import Fault, InvalidInput
from engine.flows.drafts import check_draft
from engine.flows.editing.mentions import listed
from engine.flows.editing.outline import Outline, mapping
from engine.flows.editing.panel import flow_panel, node_panel
from engine.flows.warnings import warnings_of
from engine.models import Flow
from engine.tools.catalog import registry

_MOST_FAULTS = 100
_ICONS = {"classify": "tags", "command": "terminal", "echo": "braces", "email": "mail", "http": "globe"}
_ICONS |= {"human": "hand", "keywords": "text-search", "llm": "sparkles", "mcp": "plug", "sql": "database"}
_ICONS |= {"agent": "sparkles", "tool_calls": "layers", "wait": "hourglass", "event": "mail"}


def palette() -> list[tuple[ToolsNode, str]]:
    """Every registered tool, with its icon."""
    return [(tool, _ICONS.get(name, "wrench")) for name, tool in sorted(registry().tools.items())]


def describe(source: str, flow: Flow | None, selected: str) -> dict[str, Any]:
    """The canvas and the panel are None if the text cannot be read as a mapping."""
    plan, faults = check_draft(source, flow)
    shown: dict[str, Any] = {
        "source": source,
        "selected": selected,
        "faults": [{"path": list(map(str, f.path)), "message": f.message} for f in faults[:_MOST_FAULTS]],
        "canvas": None,
        "panel": None,
    }
    try:
        definition = YamlSource(source).value
    except InvalidInput:
        definition = None
    if isinstance(definition, dict):
        outline = Outline(definition)
        if selected in outline.nodes:
            panel = _render("node_panel", node_panel(outline, selected))
        else:
            shown["selected"], panel = "", _render("flow_panel", flow_panel(outline) | {"flow": flow})
        cards = [_card(outline, name, faults) for name in outline.nodes]
        shown |= {"panel": panel, "canvas": _render("nodes", {"nodes": cards})}
    empty = isinstance(definition, dict) and definition.get("nodes") == {} and len(faults) == 1
    warnings = warnings_of(plan, source) if plan and not faults else []
    rows = [(each, json.dumps(list(map(str, each.path)))) for each in faults[:_MOST_FAULTS] or warnings]
    summary = {"count": len(faults), "warnings": len(warnings), "faults": rows, "empty": empty}
    return shown | {"summary": _render("faults", summary)}


def _card(outline: Outline, name: str, faults: tuple[Fault, ...]) -> dict[str, Any]:
    node = mapping(outline.nodes[name])
    return {
        "name": name,
        "node": node,
        "icon": "workflow" if node.get("flow") else _ICONS.get(str(node.get("tool")), "wrench"),
        "effect": outline.effect(name) in ("repeatable", "once"),
        "review": node.get("review", mapping(outline.definition.get("defaults")).get("review")) is not None,
        "needs": json.dumps(outline.needs[name]),
        "loose": json.dumps(list(map(str, listed(node, "may_skip") + listed(node, "optional")))),
        "faults": [fault for fault in faults if fault.path[:2] == ("nodes", name)],
    }


def _render(template: str, context: dict[str, Any]) -> str:
    return render_to_string(f"admin/engine/flow/{template}.html", context)
