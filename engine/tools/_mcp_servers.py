"""The MCP servers that the operator configured."""

from django.conf import settings
from pydantic import BaseModel, ConfigDict, ValidationError

from engine.core.errors import Fault, unknown
from engine.net.failures import misconfigured


class Server(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    url: str = ""
    credential: str = ""
    """The name of its bearer token."""
    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    credentials: dict[str, str] = {}
    """Variables of its environment, each with the name of the credential to put there."""
    tools: list[str] | None = None
    """The only tools that flows may call."""


def server_for(name: str, tool: str) -> Server:
    """The named server, if flows may call that tool on it."""
    if name not in (servers := settings.TOOLSNODE_MCP_SERVERS):
        raise misconfigured(
            f"{unknown('MCP server', name, servers)} The operator lists them in TOOLSNODE_MCP_SERVERS."
        )
    try:
        server = Server.model_validate(servers[name])
    except ValidationError as error:
        faults = (str(Fault((name, *each["loc"]), each["msg"])) for each in error.errors())
        raise misconfigured(f"TOOLSNODE_MCP_SERVERS is wrong at {'; '.join(faults)}.") from None
    if bool(server.url) == bool(server.command):
        raise misconfigured(f"In TOOLSNODE_MCP_SERVERS, '{name}' needs either `url` or `command`.")
    if server.tools is not None and tool not in server.tools:
        raise misconfigured(f"The operator has not listed the tool '{tool}' for the MCP server '{name}'.")
    return server
