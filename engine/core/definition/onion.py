"""Middleware, and the one function that wraps a tool in it."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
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
        handler = partial(_enter, layer, handler)
    return handler


def _enter(
    layer: Layer, next_fn: Handler, node: ToolsNode, input_data: JsonObject, context: ExecutionContext
) -> Awaitable[JsonObject]:
    return layer(node, input_data, context, next_fn)
