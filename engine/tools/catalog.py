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


@cache
def registry() -> Registry:
    """Loads the tools on first use.

    Raises `ToolsNodeError` if a module in TOOLSNODE_TOOLS cannot be loaded.
    """
    found = Registry()
    found.add(ToolCalls)
    for module in pkgutil.iter_modules(engine.tools.__path__):
        if not module.name.startswith("_"):
            found.add(import_module(f"engine.tools.{module.name}"))
    for entry in entry_points(group="toolsnode.tools"):
        found.add(entry.load())
    for name in filter(None, settings.TOOLSNODE_TOOLS):
        try:
            found.add(import_module(name))
        except Exception as error:
            raise ToolsNodeError(
                f"TOOLSNODE_TOOLS lists '{name}', which cannot be loaded: {error}"
            ) from error
    return found
