"""An MCP server for the tests: over HTTP if it is given a port, else over its standard streams."""

import os
import sys

from mcp.server import MCPServer
from mcp.server.mcpserver import Context, Image
from mcp.types import BlobResourceContents, EmbeddedResource, ResourceLink

server = MCPServer("test")


@server.tool()
def add(a: int, b: int) -> int:
    return a + b


@server.tool()
def environment() -> dict[str, str]:
    return dict(os.environ)


@server.tool()
def authorization(context: Context) -> str:
    return context.request_context.request.headers["authorization"]


@server.tool(structured_output=False)
def draw() -> list:
    sheet = BlobResourceContents(uri="file:///q1%20sheet.bin", blob="AAEC")
    return [
        "Here it is.",
        Image(data=b"\x89PNG\r\n\x1a\n\0", format="png"),
        EmbeddedResource(type="resource", resource=sheet),
        ResourceLink(type="resource_link", name="more", uri="file:///more"),
    ]


@server.tool()
def crash() -> str:
    print("dying with", os.environ["TOKEN"], file=sys.stderr, flush=True)
    os._exit(1)


if __name__ == "__main__":
    if sys.argv[1:]:
        server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
    else:
        server.run()
