"""Makes a call wait while its worker has too many open, to its host or in all."""

from engine.core.definition.context import ExecutionContext
from engine.core.definition.onion import Handler
from engine.core.definition.plan import ToolUse
from engine.core.definition.tool import ToolsNode
from engine.core.states import Effect
from engine.core.values import JsonObject
from engine.runtime.permits import start_permit
from engine.throttling.hosts import open_calls


def calls_a_host(tool: ToolsNode) -> bool:
    return type(tool).host_for is not ToolsNode.host_for


class HostCap:
    """It is outside the timeout and the start permit, so a call that waits here has not begun."""

    def __init__(self, use: ToolUse) -> None:
        self._has_effect = use.effect != Effect.NONE

    async def __call__(
        self, node: ToolsNode, input_data: JsonObject, context: ExecutionContext, next_fn: Handler
    ) -> JsonObject:
        if (host := node.host_for(input_data, context.config)) is None:
            return await next_fn(node, input_data, context)
        # The runner saw room for a call that it has already stored as begun. If that call waited after all,
        # a crash would leave a person to decide about a call that was never made.
        permit = start_permit.get()
        stored_as_begun = self._has_effect and permit is not None and permit.valid_until is not None
        async with open_calls.get().place(host, context.flow, wait=not stored_as_begun):
            return await next_fn(node, input_data, context)
