"""One call of a tool on an MCP server, over a connection of its own."""

import tempfile
from contextlib import AsyncExitStack
from typing import IO, TextIO, cast

import httpx2
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import INVALID_PARAMS, METHOD_NOT_FOUND, CallToolResult

from engine.core.errors import ToolError
from engine.core.values import JsonObject
from engine.credentials import credential
from engine.net.client import tls_context
from engine.net.failures import excerpt, maybe_done, not_done, refused
from engine.tools._mcp_http import ReplyWatcher
from engine.tools._mcp_servers import Server


async def call(name: str, server: Server, tool: str, arguments: JsonObject, *, once: bool) -> JsonObject:
    asked, result, replies = False, None, ReplyWatcher()
    # A server's own log may hold its credentials, so it must not go straight to ours.
    with tempfile.TemporaryFile() as log:
        try:
            async with AsyncExitStack() as stack:
                client = await _connect(server, stack, log, replies)
                asked = True
                result = await client.call_tool(tool, arguments)
        except Exception as error:
            if result is None:  # An error while disconnecting does not undo the call.
                raise _failure(name, error, log, replies, asked=asked, once=once) from None
    return _output(tool, result)


async def _connect(server: Server, stack: AsyncExitStack, log: IO[bytes], replies: ReplyWatcher) -> Client:
    if server.url:
        headers = {"Authorization": f"Bearer {credential(server.credential)}"} if server.credential else {}
        http = httpx2.AsyncClient(
            headers=headers | {"Accept-Encoding": "identity"},  # The size limit counts bytes as they arrive.
            verify=tls_context(),
            timeout=httpx2.Timeout(None, connect=10),
            trust_env=False,
            event_hooks={"response": [replies.see]},
        )
        await stack.enter_async_context(http)
        transport = streamable_http_client(server.url, http_client=http, max_sse_event_size=None)
    else:
        secrets = {variable: credential(name) for variable, name in server.credentials.items()}
        program = StdioServerParameters(command=server.command, args=server.args, env=server.env | secrets)
        transport = stdio_client(program, errlog=cast(TextIO, log))
    return await stack.enter_async_context(Client(transport, validate_tool_results=False))


def _failure(
    name: str, error: BaseException, log: IO[bytes], replies: ReplyWatcher, *, asked: bool, once: bool
) -> ToolError:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, ToolError):
        return error
    if asked and isinstance(error, MCPError) and error.code in (INVALID_PARAMS, METHOD_NOT_FOUND):
        return refused(f"The MCP server '{name}' refused the call: {excerpt(error)}", "mcp")
    if failure := replies.failure(asked=asked, once=once):
        return failure
    log.seek(max(0, log.seek(0, 2) - 65536))
    cause = f"{excerpt(error)}\n{excerpt(log.read(), end=True)}".strip()
    if asked:
        return maybe_done(f"The call to the MCP server '{name}' broke off: {cause}", once=once)
    return not_done(f"Could not connect to the MCP server '{name}': {cause}")


def _output(tool: str, result: CallToolResult) -> JsonObject:
    content = [each.model_dump(mode="json", by_alias=True, exclude_none=True) for each in result.content]
    text = "\n".join(each["text"] for each in content if each["type"] == "text")
    if result.is_error:
        raise ToolError(f"The MCP tool '{tool}' failed: {excerpt(text.encode())}", kind="mcp")
    others = [each for each in content if each["type"] != "text"]
    return {"text": text, "data": result.structured_content, "attachments": others}
