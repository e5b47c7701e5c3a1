"""The `agent` tool. The scheduler leads the conversation, and calls this tool for each request."""

import re

from engine.core.definition import agents
from engine.core.definition.binding import BIND_FIELD
from engine.core.definition.context import ExecutionContext
from engine.core.limits import LIMITS
from engine.core.values import JsonObject
from engine.tools import llm
from engine.tools._lazy_import import preload
from engine.tools._schema import closed, field, record

_FUNCTION_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
"""What OpenAI's API takes as the name of a function."""
_CONVERSATION = {
    "messages": field("array", "Messages", "The conversation, without `system`.", readOnly=True),
    "turns": field("integer", "Turns", "How many times the model was asked.", readOnly=True),
}
_LLM = llm.Llm()


def _fields_of(schema: JsonObject | None) -> JsonObject:
    return {name: each for name, each in (schema or {})["properties"].items() if name != "tools"}


class Agent(agents.AgentTool):
    name = "agent"
    description = "Asks a language model, runs the tools that it calls, and asks again until it answers."
    effect = "none"
    """That of a request. Each call has the effect of its own tool."""
    restricted_inputs = ("bind",)
    config_schema = closed(
        "tools",
        tools=field(
            ["object", "array"],
            "Allowed tools",
            "A mapping from each name to its tool or flow and its policy, or a list of tools.",
        ),
        max_turns=field(
            "integer",
            "Most turns",
            "How many times the model may be asked.",
            minimum=1,
            default=agents.USUAL_TURNS,
        ),
        token_budget=field(
            "integer", "Token budget", "No turn begins once this many tokens are used.", minimum=1
        ),
        **_fields_of(_LLM.config_schema),
    )
    input_schema = record(**_fields_of(_LLM.input_schema), bind=BIND_FIELD)
    output_schema = record("text", **_fields_of(_LLM.output_schema), **_CONVERSATION)

    def output_schema_for(self, config: JsonObject) -> JsonObject | None:
        schema = _LLM.output_schema_for(config) or {}
        return schema | {"properties": schema["properties"] | _CONVERSATION}

    def config_for_unread_confidence(self, config: JsonObject) -> JsonObject:
        return _LLM.config_for_unread_confidence(config)

    def version_for(self, config: JsonObject) -> str:
        return _LLM.version_for(config)

    def check_config(self, config: JsonObject) -> list[str]:
        faults = _LLM.check_config(agents.request_config(config))
        if config.get("max_turns", 0) > LIMITS.max_turns:
            faults.append(f"`max_turns` is over {LIMITS.describe('max_turns')}.")
        faults += [
            f"A model cannot call '{name}'. A tool's name has up to 64 letters, digits, `_` and `-`."
            for name in config["tools"]
            if isinstance(name, str) and not _FUNCTION_NAME.fullmatch(name)
        ]
        fields = config.get("schema", {}).get("properties", ()) if not faults else ()
        return faults + [
            f"`schema` may not have a field '{name}': the tool adds its own."
            for name in _CONVERSATION
            if name in fields
        ]

    def check_available(self, config: JsonObject) -> None:
        _LLM.check_available(config)

    def host_for(self, input_data: JsonObject, config: JsonObject) -> str | None:
        return _LLM.host_for(input_data, config)

    async def execute(self, input_data: JsonObject, context: ExecutionContext) -> JsonObject:
        await preload("_agent_request")
        from engine.tools._agent_request import request

        return await request(input_data, context)
