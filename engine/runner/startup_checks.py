"""Finds bad middleware settings when a process starts, and declares the tools' permissions."""

from collections.abc import Iterator
from typing import Any

from django.conf import settings
from django.core import checks

from engine.core.errors import ToolsNodeError, unknown
from engine.middleware.concurrency import ConcurrencyCap
from engine.middleware.permission import declare_permission, split_permission
from engine.middleware.site import site_layers
from engine.throttling.rates import Rate
from engine.tools.catalog import registry


def check_middleware(**_: Any) -> list[checks.CheckMessage]:
    """A Django system check of the middleware settings, and of each tool's permission and limits."""
    return [checks.Error(problem, id="engine.E001") for problem in _problems()]


def declare_permissions(**_: Any) -> None:
    """Makes every tool's permission grantable in the admin. It can receive `post_migrate`."""
    for tool in registry().tools.values():
        if tool.permission:
            declare_permission(tool.permission)


def _problems() -> Iterator[str]:
    try:
        tools = registry().tools
        site_layers()
    except ToolsNodeError as error:
        yield str(error)
        return
    for name in settings.TOOLSNODE_TOOL_CONCURRENCY.keys() - tools.keys():
        yield f"TOOLSNODE_TOOL_CONCURRENCY: {unknown('tool', name, tools)}"
    for tool in tools.values():
        try:
            if tool.permission:
                split_permission(tool.permission)
            if tool.quota:
                Rate.parse(tool.quota)
            if tool.max_concurrency is not None:
                ConcurrencyCap(tool.name, tool.max_concurrency)
        except ToolsNodeError as error:
            yield f"The tool '{tool.name}': {error}"
