"""Finds expressions in a built-in tool's config, where they would be used as text, braces and all."""

import re
from collections.abc import Container, Iterator
from typing import Any

from engine.core.definition.plan import ToolUse
from engine.core.errors import Fault
from engine.core.values import Path

_FIRST_NAME = re.compile(r"\{\{-?\s*(\w+)[\s.\[|}]")
_MESSAGE = "`config` is not evaluated, so the braces would stay. Put the expression in the node's `input`."


def expressions_in_config(use: ToolUse, names: Container[str], path: Path) -> list[Fault]:
    """A fault for braces in `prompt`, and elsewhere for those that begin with one of the flow's `names`.

    Other braces may be meant for another program, as in the argument `{{.Name}}`. A user's own tool may
    fill in templates itself, so its config is left to its `check_config`.
    """
    if not type(use.tool).__module__.startswith("engine.tools."):
        return []
    return [
        Fault((*path, *place), _MESSAGE)
        for place, text in _texts(use.config, ())
        if (place == ("prompt",) and "{{" in text) or any(name in names for name in _FIRST_NAME.findall(text))
    ]


def _texts(value: Any, path: Path) -> Iterator[tuple[Path, str]]:
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _texts(each, (*path, key))
