"""The Python API of ToolsNode. It imports without Django settings.

The names below are the public ones; the package's modules are internal.
"""

from engine.core.context import ExecutionContext
from engine.core.decorator import tool
from engine.core.errors import (
    Deferred,
    HumanInterventionRequired,
    OutcomeUnknown,
    ToolError,
    ToolsNodeError,
)
from engine.core.onion import Middleware
from engine.core.tool import ToolsNode

__all__ = [
    "Deferred",
    "ExecutionContext",
    "HumanInterventionRequired",
    "Middleware",
    "OutcomeUnknown",
    "ToolError",
    "ToolsNode",
    "ToolsNodeError",
    "tool",
]
