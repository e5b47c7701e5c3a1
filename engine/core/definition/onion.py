"""Middleware, and the one function that wraps a tool in it."""

import inspect
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from engine.core.definition.context import ExecutionContext
from engine.core.definition.tool import ToolsNode
from engine.core.values import JsonObject

Handler = Callable[[ToolsNode, JsonObject, ExecutionContext], Awaitable[JsonObject]]
Layer = Callable[[ToolsNode, JsonObject, ExecutionContext, Handler], Awaitable[JsonObject]]


class Middleware:
    """A layer around each attempt. One instance serves many steps at once.

    The options that a flow gives a named layer are passed to its constructor.
    """

    name: str = ""

    def __init__(self, **options: Any) -> None:
        self.options = options

    async def __call__(
        self, node: ToolsNode, input_data: JsonObject, context: ExecutionContext, next_fn: Handler
    ) -> JsonObject:
        return await next_fn(node, input_data, context)


def compose(layers: Sequence[Layer], innermost: Handler) -> Handler:
    """One handler that passes through the layers, first listed outermost."""
    handler = innermost
    for layer in reversed(layers):
        handler = _around(layer, handler)
    return handler


def _around(layer: Layer, next_fn: Handler) -> Handler:
    # Python calls a bound method much faster than it calls an instance.
    call = layer.__call__ if inspect.ismethod(layer.__call__) else layer  # type: ignore[operator]
    return lambda node, input_data, context: call(node, input_data, context, next_fn)
