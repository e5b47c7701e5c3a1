"""The `echo` tool."""

from engine.core.definition.context import ExecutionContext
from engine.core.definition.tool import ToolsNode
from engine.core.values import JsonObject


class Echo(ToolsNode):
    name = "echo"
    description = "Returns its mapped input. Use it to reshape data, or to join branches."
    effect = "none"
    config_schema = {"type": "object", "additionalProperties": False}

    async def execute(self, input_data: JsonObject, context: ExecutionContext) -> JsonObject:
        return input_data
