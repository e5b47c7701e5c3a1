"""The Python API of ToolsNode. It imports without Django settings.

The names below are the public ones; the package's modules are internal.
"""

from engine.core.definition.context import ExecutionContext
from engine.core.definition.decorator import AttachmentReference, tool
from engine.core.definition.onion import Middleware
from engine.core.definition.tool import ToolsNode
from engine.core.errors import (
    Deferred,
    HumanInterventionRequired,
    OutcomeUnknown,
    ToolError,
    ToolsNodeError,
)
from engine.core.scheduling.answers import Answer
from engine.orchestrator import FlowFailed, Orchestrator, Question
from engine.tools.event import EventNode

__all__ = [
    "Answer",
    "AttachmentReference",
    "Deferred",
    "EventNode",
    "ExecutionContext",
    "FlowFailed",
    "HumanInterventionRequired",
    "Middleware",
    "Orchestrator",
    "OutcomeUnknown",
    "Question",
    "ToolError",
    "ToolsNode",
    "ToolsNodeError",
    "tool",
]
