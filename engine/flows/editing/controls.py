"""A form control for one key of a definition. Values travel as text, so a browser rounds no number."""

import json
import re
from dataclasses import dataclass
from typing import Any, Literal

from django.utils.translation import gettext as _

from engine.core.errors import InvalidInput
from engine.core.values import JsonObject, digest, encode

Kind = Literal["text", "lines", "any", "number"]
"""How typed text is read: as it is, as a list with an item a line, or as JSON if it is JSON.

`number` is `any`, but also takes the numbers that JSON does not, such as `.8` and `+5`.
"""
_DECIMAL = re.compile(r"[+-]?([0-9]{1,100}(\.[0-9]*)?|\.[0-9]+)")

ABSENT: Any = object()


@dataclass(frozen=True, kw_only=True)
class Control:
    id: str
    path: str
    """As JSON."""
    label: str
    hint: str
    text: str
    kind: Kind
    placeholder: str
    choices: list[tuple[str, str]]
    required: bool
    expression: bool
    reads_output: bool
    code: bool
    removable: bool


def control(
    path: tuple[str, ...], value: Any, schema: JsonObject, *, expression: bool = False, **flags: bool
) -> Control:
    """`value` is `ABSENT` where the definition does not have the key."""
    options = schema.get("enum") or ([True, False] if schema.get("type") == "boolean" else [])
    options = options if isinstance(options, list) and not expression else []
    kind = "any" if options else _kind(schema, value, expression)
    if options and value is not ABSENT and value not in options:
        options = [*options, value]
    # A list of choices has words for its values. A text box shows what would have to be typed.
    default = schema.get("default", "")
    default = _word(default) if options else _shown(default, "any")
    hints = [str(schema.get("description", "")), _("One a line.") if kind == "lines" else ""]
    return Control(
        id=f"key-{digest(path[2:] if path[0] == 'nodes' else path)}",
        path=json.dumps(path),
        label=str(schema.get("title", path[-1])),
        hint=" ".join(filter(None, hints)),
        text="" if value is ABSENT else _shown(value, kind),
        kind=kind,
        placeholder=default
        or {"object": "{ }", "array": "" if kind == "lines" else "[ ]"}.get(str(schema.get("type")), ""),
        choices=[(_shown(each, "any"), _word(each)) for each in options],
        required=flags.get("required", False),
        expression=expression,
        reads_output=flags.get("reads_output", False),
        code=expression or schema.get("type") == "object" or isinstance(value, dict),
        removable=flags.get("removable", False),
    )


def parse(text: str, kind: Kind) -> Any:
    if kind == "lines":
        return [line.strip() for line in text.splitlines() if line.strip()]
    if kind == "number" and _DECIMAL.fullmatch(text.strip()):
        return float(text) if "." in text else int(text)
    if kind in ("any", "number"):
        try:
            encode(value := json.loads(text))
        except (ValueError, RecursionError, InvalidInput):
            return text
        return value
    return text


def _kind(schema: JsonObject, value: Any, expression: bool) -> Kind:
    if schema.get("type") == "string" and (value is ABSENT or isinstance(value, str)):
        return "text"
    types = schema["type"] if isinstance(schema.get("type"), list) else [schema.get("type")]
    if "string" not in types and ("number" in types or "integer" in types):
        return "number"
    items = schema.get("items")
    words = schema.get("type") == "array" and isinstance(items, dict) and items.get("type") == "string"
    fits = value is ABSENT or (
        isinstance(value, list) and parse("\n".join(map(str, value)), "lines") == value
    )
    return "lines" if words and fits and not expression else "any"


def _shown(value: Any, kind: Kind) -> str:
    if kind == "lines":
        return "\n".join(value)
    if isinstance(value, str) and parse(value, kind) == value:
        return value
    line = json.dumps(value, ensure_ascii=False, default=str)
    return line if len(line) < 40 else json.dumps(value, ensure_ascii=False, indent=2, default=str)


def _word(value: Any) -> str:
    if isinstance(value, bool):
        return _("Yes") if value else _("No")
    return _shown(value, "any")
