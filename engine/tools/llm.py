"""The `llm` tool."""

from collections.abc import Iterator

from engine.core.definition.context import ExecutionContext
from engine.core.definition.schemas import Schema
from engine.core.definition.tool import ToolsNode
from engine.core.errors import InvalidInput, ToolError, unknown
from engine.core.values import JsonObject, digest
from engine.credentials import credential
from engine.throttling.hosts import host_of
from engine.tools._endpoint import endpoint_of, operator_settings
from engine.tools._feedback import with_feedback
from engine.tools._lazy_import import preload
from engine.tools._schema import attachment_list, closed, connection_name, credential_name, field, record

_TOOLS = field(
    "array",
    "Tools",
    "Functions that the model may call, in OpenAI's format.",
    items={"type": "object", "required": ["type", "function"]},
)
_MEASURES = {
    "confidence": field(
        ["number", "null"], "Confidence", "That of the weakest field.", minimum=0, maximum=1, readOnly=True
    ),
    "confidence_method": field(
        "string",
        "Confidence method",
        "Where the confidence came from.",
        enum=["logprobs", "agreement", "none", "human"],
        readOnly=True,
    ),
    "confidence_by_field": field("object", "Confidence by field", "That of each field.", readOnly=True),
    "usage": field("object", "Tokens", "The tokens of the prompt, of the answer, and in all.", readOnly=True),
}
_OWN_PARAMETERS = ("messages", "model", "n", "stream", "logprobs", "response_format", "tools")


class Llm(ToolsNode):
    name = "llm"
    description = "Asks a language model at an OpenAI-compatible endpoint, and measures how sure it was."
    version = "2"
    effect = "none"
    config_schema = closed(
        model=field("string", "Model", "The model's name. By default, the operator's."),
        connection=connection_name(),
        base_url=field("string", "Endpoint", "The address up to /v1. By default, the operator's."),
        credential=credential_name("Credential", "The name of the endpoint's API key."),
        auth_header=field(
            "string",
            "Key header",
            "A header to carry the key, in place of a bearer token.",
            pattern="^[A-Za-z0-9-]+$",
        ),
        schema=field(
            "object", "Answer schema", "The JSON Schema of an object, whose fields become the output's."
        ),
        tools=_TOOLS,
        tool_choice=field(["string", "object"], "Tool choice", "As in OpenAI's API, such as `required`."),
        temperature=field(
            ["number", "null"],
            "Temperature",
            "Null leaves it to the server, as does 0 on a model that takes no temperature.",
            minimum=0,
            default=0,
        ),
        max_tokens=field("integer", "Most tokens", "A longer answer fails the attempt.", minimum=1),
        confidence=field(
            "string",
            "Confidence",
            "How to measure it. With a schema, by default `auto` if the flow reads it, else `logprobs`.",
            enum=["auto", "logprobs", "agreement", "none"],
        ),
        confidence_fields=field(
            "array",
            "Fields that count",
            "The fields that decide the confidence. By default, all.",
            items={"type": "string"},
            minItems=1,
        ),
        samples=field(
            "integer",
            "Samples",
            "How many answers to compare for agreement.",
            minimum=2,
            maximum=20,
            default=5,
        ),
        examples=field(
            "integer",
            "Examples",
            "How many of the node's most similar past decisions to show the model.",
            minimum=0,
            maximum=20,
        ),
        extra=field("object", "Other parameters", "Further fields of the request, such as `top_p`."),
    )
    input_schema = record(
        prompt=field("string", "Prompt", "The user's message. It follows any `messages`."),
        system=field("string", "Instructions", "The system message."),
        messages=field(
            "array",
            "Messages",
            "The conversation so far, in OpenAI's format.",
            items={"type": "object", "required": ["role"]},
        ),
        attachments=attachment_list("Images, PDFs, audio and text files, shown with the user's message."),
        tools=_TOOLS,
    )
    output_schema = record(
        "text",
        text=field("string", "Text", "The model's answer."),
        message=field("object", "Message", "The assistant's message, with any tool calls."),
        **_MEASURES,
    )

    def output_schema_for(self, config: JsonObject) -> JsonObject | None:
        if "schema" not in config:
            return self.output_schema
        schema: JsonObject = config["schema"]
        return schema | {"properties": schema.get("properties", {}) | _MEASURES}

    def config_for_unread_confidence(self, config: JsonObject) -> JsonObject:
        # Log-probabilities come with the answer, but each sample is another request.
        return {"confidence": "logprobs"} | config if "schema" in config else config

    def version_for(self, config: JsonObject) -> str:
        return f"{self.version}:{digest(operator_settings(config))}"

    def check_config(self, config: JsonObject) -> list[str]:
        return [*_request_faults(config), *_schema_faults(config)]

    def check_available(self, config: JsonObject) -> None:
        if name := endpoint_of(config)[1]:
            credential(name)

    def host_for(self, input_data: JsonObject, config: JsonObject) -> str | None:
        return host_of(endpoint_of(config)[0])

    async def execute(self, input_data: JsonObject, context: ExecutionContext) -> JsonObject:
        await preload("_llm_call")
        from engine.tools._chat_files import chat_files
        from engine.tools._llm_call import call

        examples = []
        if context.config.get("examples"):
            await preload("_few_shot")
            from engine.tools._few_shot import few_shot_examples

            examples = await few_shot_examples(input_data, context)
        async with chat_files(input_data, context) as files:
            return await call(with_feedback(input_data, context), context, examples, files)


def _request_faults(config: JsonObject) -> Iterator[str]:
    from engine.net.client import parse_url

    for key in _OWN_PARAMETERS:
        if key in config.get("extra", ()):
            yield f"`extra` may not set `{key}`."
    for key in ("base_url", "credential"):
        if key in config and "connection" in config:
            yield f"Give `connection` or `{key}`, not both. A connection has its own address and credential."
    if "base_url" in config:
        try:
            parse_url(config["base_url"])
        except ToolError as error:
            yield str(error)


def _schema_faults(config: JsonObject) -> Iterator[str]:
    if "schema" not in config:
        if "confidence_fields" in config:
            yield "`confidence_fields` needs a `schema`."
        return
    try:
        schema = Schema(config["schema"], "schema").source
    except InvalidInput as error:
        yield str(error)
        return
    fields = schema.get("properties", {})
    if schema.get("type") != "object" or not fields:
        yield "`schema` must have `type: object` and `properties`."
    if "tools" in config:
        yield "Give `schema` or `tools`, not both."
    for name in _MEASURES:
        if name in fields:
            yield f"`schema` may not have a field '{name}': the tool adds its own."
    for name in config.get("confidence_fields", ()):
        if name not in fields:
            yield unknown("field", name, fields)
