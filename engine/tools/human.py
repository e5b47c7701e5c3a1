"""The `human` tool."""

from engine.core.definition.context import ExecutionContext
from engine.core.definition.input_forms import FormTool
from engine.core.errors import HumanInterventionRequired
from engine.core.values import JsonObject
from engine.tools._schema import closed, field, record


class Human(FormTool):
    name = "human"
    description = (
        "Asks a person to fill in a form, which the node's output_schema or the input's schema shapes."
    )
    effect = "none"
    config_schema = closed(prompt=field("string", "Prompt", "What to ask, unless the input says."))
    input_schema = record(
        prompt=field("string", "Prompt", "What to ask."),
        proposal=field(["object", "null"], "Proposal", "Values that the form starts with."),
        # It has no type, because a flow's data may have another field of this name.
        schema=field(None, "Schema", "The answer's JSON Schema, unless the node has an output_schema."),
    )

    async def execute(self, input_data: JsonObject, context: ExecutionContext) -> JsonObject:
        prompt = input_data.get("prompt") or context.config.get("prompt", "")
        raise HumanInterventionRequired(prompt, output=input_data.get("proposal"))
