"""What the side panel shows: the forms of one node, or of the flow itself."""

import json
from typing import Any

from django.utils.translation import gettext as _

from engine.flows.editing.controls import ABSENT, Control, control
from engine.flows.editing.document import dig
from engine.flows.editing.mentions import listed
from engine.flows.editing.outline import Outline, mapping, properties, reference
from engine.flows.editing.policies import AFTER_THE_CALL, EXPRESSIONS, policy_sections

_TYPES = ["string", "integer", "number", "boolean", "array", "object"]


def node_panel(outline: Outline, name: str) -> dict[str, Any]:
    node, tool, path = mapping(outline.nodes[name]), outline.tool(name), ("nodes", name)
    offers = outline.offers(name)
    later = [reference("output", key) for key in outline.output_fields(name, of_item=True)]
    return {
        "name": name,
        "runs": tool.name if tool else node.get("flow") or node.get("tool"),
        "tool": tool,
        "effect": outline.effect(name),
        "config": _fields(outline, (*path, "config"), tool.config_schema if tool else None),
        "open_config": tool and not tool.config_schema and json.dumps([*path, "config"]),
        "inputs": _fields(outline, (*path, "input"), outline.input_schema(name), expression=True),
        "inputs_path": not isinstance(node.get("input"), str) and json.dumps([*path, "input"]),
        "allow_inputs": _allow_inputs(outline, name),
        "needs": [
            (need, next((key for key in ("optional", "may_skip") if need in listed(node, key)), "needs"))
            for need in outline.needs[name]
        ],
        "candidates": [each for each in offers if each != "input" and each not in outline.needs[name]],
        "sections": _policies(outline, name),
        "offers": [*([("item", ["index"])] if node.get("map") is not None else []), *offers.items()],
        "review_offers": [*later, "confidence", *(["index"] if node.get("loop") else [])],
    }


def flow_panel(outline: Outline) -> dict[str, Any]:
    schema = outline.definition.get("input_schema")
    words = {"name": _("Name"), "description": _("Description")}
    about = [_at(outline, (key,), {"type": "string", "title": title}) for key, title in words.items()]
    hint = _("Whom a run is about, such as {{ input.customer }}. Runs can be found and erased by it.")
    subject = {"type": "string", "title": _("Subject"), "description": hint}
    return {
        "about": [*about, _at(outline, ("subject",), subject, expression=True)],
        "fields": [
            {
                "name": key,
                "path": json.dumps(["input_schema", "properties", key]),
                "type": _at(outline, ("input_schema", "properties", key, "type"), {"enum": _TYPES}),
                "required": key in listed(schema, "required"),
            }
            for key in properties(schema)
        ],
        "outputs": _fields(outline, ("output",), None, expression=True),
        "outputs_path": not isinstance(outline.definition.get("output"), str) and json.dumps(["output"]),
        "offers": list(outline.offers(None).items()),
    }


def _at(outline: Outline, path: tuple[str, ...], schema: dict[str, Any], **flags: bool) -> Control:
    return control(path, mapping(dig(outline.definition, path[:-1])).get(path[-1], ABSENT), schema, **flags)


def _fields(outline: Outline, path: tuple[str, ...], schema: Any, expression: bool = False) -> list[Control]:
    """A control for each property of the schema, and for each other key that the definition has."""
    given = dig(outline.definition, path)
    if given is not None and not isinstance(given, dict):
        return [_at(outline, path, {"title": _("The whole value")}, expression=expression)]
    known, required = properties(schema), listed(schema, "required")
    return [
        _at(
            outline,
            (*path, key),
            known.get(key, {}),
            expression=expression,
            required=key in required,
            removable=key not in known,
        )
        for key in known | mapping(given)
    ]


def _allow_inputs(outline: Outline, name: str) -> Control | None:
    """The control for `allow_inputs`, if the tool has restricted inputs or the node already has the key."""
    restricted = outline.restricted_inputs(name)
    if not restricted and "allow_inputs" not in mapping(outline.nodes[name]):
        return None
    hint = _("Data may set %s only where the field is filled in above or listed here.")
    schema = {"type": "array", "items": {"type": "string"}, "title": _("Restricted inputs that data may set")}
    schema["description"] = hint % ", ".join(restricted) if restricted else ""
    return _at(outline, ("nodes", name, "allow_inputs"), schema)


def _policies(outline: Outline, name: str) -> list[dict[str, Any]]:
    sections = []
    for key, (title, fields) in policy_sections().items():
        controls = []
        for path, schema in fields.items():
            inherited = dig(outline.definition, ("defaults", *path))
            shown = schema if inherited is None else schema | {"default": inherited}
            flags = {"expression": path in EXPRESSIONS, "reads_output": path in AFTER_THE_CALL}
            controls.append(_at(outline, ("nodes", name, *path), shown, **flags))
        used = any(each.text for each in controls)
        sections.append({"key": key, "title": title, "controls": controls, "used": used})
    return sections
