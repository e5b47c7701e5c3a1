"""The onion of the in-memory `Orchestrator`: the layers that need no database and no settings."""

from engine.core.definition.onion import Handler, Layer, compose
from engine.core.definition.plan import ToolUse
from engine.middleware.call import Call
from engine.middleware.logging import log_attempt
from engine.middleware.timeout import Timeout
from engine.middleware.validation import Validation


def build_local_handler(use: ToolUse) -> Handler:
    """Logging, validation, the node's own layers, timeout, and the tool."""
    layers: list[Layer] = [log_attempt, Validation(use), *use.layers]
    if use.timeout is not None:
        layers.append(Timeout(use.timeout))
    return compose(layers, Call(use.tool))
