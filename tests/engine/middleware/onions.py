"""Builds a node's onion and calls it, as the runner does."""

from engine import ExecutionContext, ToolsNode
from engine.core.definition.plan import ToolUse
from engine.core.definition.schemas import Schema
from engine.middleware.stack import build_handler


class Recorder(ToolsNode):
    """Returns its input, or raises or returns what it was made with."""

    name = "recorder"
    effect = "none"

    def __init__(self, result=None, **attributes):
        self.result, self.inputs = result, []
        vars(self).update(attributes)

    async def execute(self, input_data, context):
        self.inputs.append(input_data)
        if isinstance(self.result, BaseException):
            raise self.result
        return input_data if self.result is None else self.result


def onion(tool, *, node="step", config=None, timeout=300, **policies):
    """An async function of an input and a context's fields. Its `.context` is that of the last call."""
    use = ToolUse(
        tool=tool,
        flow="flow",
        node=node,
        config=config or {},
        effect=tool.effect,
        input_schema=tool.input_schema and Schema(tool.input_schema),
        output_schema=tool.output_schema and Schema(tool.output_schema),
        timeout=timeout,
        **policies,
    )
    handler = build_handler(use)

    async def call(input_data=None, **fields):
        call.context = ExecutionContext(**{"flow": "flow", "node": node, "config": use.config, **fields})
        return await handler(tool, input_data or {}, call.context)

    return call
