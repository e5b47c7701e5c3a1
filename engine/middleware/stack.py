"""The whole onion for one node."""

from engine.core.onion import Handler
from engine.core.plan import ToolUse
from engine.middleware.local import build_local_handler


def build_handler(use: ToolUse) -> Handler:
    """Every layer that has something to do for this node, first listed outermost, around its tool."""
    return build_local_handler(use)
