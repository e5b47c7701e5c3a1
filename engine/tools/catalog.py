"""The site's registry: the built-in tools, and those that the operator installed or listed."""

import pkgutil
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points

from django.conf import settings

import engine.tools
from engine.core.definition.registry import Registry
from engine.core.definition.tool_calls import ToolCalls
from engine.core.errors import ToolsNodeError

_REPLACEABLE = ("agent", "event", "extract", "read_document")
"""These give way to an installation's own tool of the same name, so that its flows keep working."""


@cache
def registry() -> Registry:
    """Loads the tools on first use.

    Raises `ToolsNodeError` if a module in TOOLSNODE_TOOLS cannot be loaded.
    """
    found = Registry()
    found.add(ToolCalls)
    built_in = [each.name for each in pkgutil.iter_modules(engine.tools.__path__) if each.name[0] != "_"]
    found.add(*(import_module(f"engine.tools.{name}") for name in built_in if name not in _REPLACEABLE))
    for entry in entry_points(group="toolsnode.tools"):
        found.add(entry.load())
    for name in filter(None, settings.TOOLSNODE_TOOLS):
        try:
            found.add(import_module(name))
        except Exception as error:
            raise ToolsNodeError(
                f"TOOLSNODE_TOOLS lists '{name}', which cannot be loaded: {error}"
            ) from error
    free = (name for name in built_in if name in _REPLACEABLE and name not in found.tools)
    found.add(*(import_module(f"engine.tools.{name}") for name in free))
    return found
