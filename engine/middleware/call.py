"""The innermost handler, which all the layers wrap: it calls the tool itself."""

import asyncio
import inspect
from typing import Any, cast

from engine.core.definition.context import ExecutionContext
from engine.core.definition.tool import ToolsNode
from engine.core.errors import ToolError
from engine.core.values import JsonObject
from engine.middleware.timeout import clock_stopped
from engine.runtime.permits import StartPermit, start_permit
from engine.runtime.threads import in_uncounted_thread, tool_threads

_NOT_CALLED = object()


class ToolCaller:
    """Awaits an async tool, and runs any other in a thread. Nothing that a tool raises stops the loop."""

    def __init__(self, tool: ToolsNode) -> None:
        self._async_tool = tool if inspect.iscoroutinefunction(tool.execute) else None

    async def __call__(
        self, node: ToolsNode, input_data: JsonObject, context: ExecutionContext
    ) -> JsonObject:
        permit = start_permit.get()
        try:
            if node is self._async_tool or inspect.iscoroutinefunction(node.execute):
                while permit and not permit.begin():
                    await _renew(permit, context)
                output = await node.execute(input_data, context)
            else:
                output = await _call_in_thread(node, input_data, context, permit)
        except SystemExit as error:
            raise ToolError(f"The tool '{node.name}' tried to exit, with {error.code!r}.") from error
        except asyncio.CancelledError as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            raise ToolError(f"Something that the tool '{node.name}' awaited was cancelled.") from error
        return cast(JsonObject, output)


async def _renew(permit: StartPermit, context: ExecutionContext) -> None:
    with clock_stopped(context):
        await permit.renew()


async def _call_in_thread(
    node: ToolsNode, input_data: JsonObject, context: ExecutionContext, permit: StartPermit | None
) -> Any:
    def call_if_permitted() -> Any:
        return _NOT_CALLED if permit and not permit.begin() else node.execute(input_data, context)

    threads, flow = tool_threads.get(), context.flow
    if threads.has_room(flow):
        threads.take(flow)
    else:
        with clock_stopped(context):
            await threads.acquire(flow)
    try:
        result: Any = _NOT_CALLED
        while result is _NOT_CALLED:
            if permit and not permit.usable:
                await _renew(permit, context)
            result = await in_uncounted_thread(call_if_permitted)
    except KeyboardInterrupt as error:  # Signals go to the main thread, so the tool raised this itself.
        raise ToolError(f"The tool '{node.name}' raised KeyboardInterrupt.") from error
    finally:
        threads.release(flow)
    return await result if inspect.isawaitable(result) else result
