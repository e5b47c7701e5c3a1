"""The `mcp` tool."""

from engine.core.definition.context import ExecutionContext
from engine.core.definition.tool import ToolsNode
from engine.core.errors import ToolError
from engine.core.values import JsonObject
from engine.credentials import credential
from engine.throttling.hosts import host_of
from engine.tools._lazy_import import preload
from engine.tools._mcp_content import with_references
from engine.tools._mcp_servers import server_for
from engine.tools._schema import attachment_list, closed, declared_effect, field, record


class Mcp(ToolsNode):
    name = "mcp"
    description = "Calls a tool on an MCP server that the operator configured."
    effect = "once"
    config_schema = closed(
        "server",
        "tool",
        server=field("string", "Server", "Its name in the operator's list."),
        tool=field("string", "Tool", "The tool's name on that server.", minLength=1),
        attach_output=field(
            "boolean",
            "Attach output",
            "Whether images, audio and resources are stored as attachments.",
            default=False,
        ),
        effect=declared_effect("once"),
    )
    input_schema = field("object", "Arguments", "The whole input is passed to the tool.")
    output_schema = record(
        text=field("string", "Text", "The text of the result."),
        data=field(None, "Data", "The structured result, or null if the tool gives none."),
        attachments=field("array", "Attachments", "Images, audio and resources, as MCP content blocks."),
    )

    def output_schema_for(self, config: JsonObject) -> JsonObject | None:
        if not config.get("attach_output"):
            return self.output_schema
        stored = {
            "attachments": attachment_list("The result's images, audio and embedded resources."),
            "links": field("array", "Links", "Its links to resources, as MCP content blocks."),
        }
        return record(**(self.output_schema or {})["properties"] | stored)

    def effect_for(self, config: JsonObject) -> str:
        return str(config.get("effect", self.effect))

    def check_config(self, config: JsonObject) -> list[str]:
        try:
            server_for(config["server"], config["tool"])
        except ToolError as error:
            return [str(error)]
        return []

    def check_available(self, config: JsonObject) -> None:
        server = server_for(config["server"], config["tool"])
        for name in filter(None, (server.credential, *server.credentials.values())):
            credential(name)

    def host_for(self, input_data: JsonObject, config: JsonObject) -> str | None:
        return host_of(server_for(config["server"], config["tool"]).url) or f"mcp {config['server']}"

    async def execute(self, input_data: JsonObject, context: ExecutionContext) -> JsonObject:
        name, tool = context.config["server"], context.config["tool"]
        server = server_for(name, tool)
        await preload("_mcp_call")
        from engine.tools._mcp_call import call

        once = self.effect_for(context.config) == "once"
        output = await call(name, server, tool, input_data, once=once)
        return (
            await with_references(output, context, once=once)
            if context.config.get("attach_output")
            else output
        )
