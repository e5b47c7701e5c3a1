"""`extract`: reads a schema's fields from a document, with a small trained model or a language model."""

from engine import documents
from engine.classifier import serving
from engine.classifier.document_serving import extract_from
from engine.core import attachments
from engine.core.definition.context import ExecutionContext
from engine.core.definition.tool import ToolsNode
from engine.core.errors import HumanInterventionRequired
from engine.core.values import JsonObject
from engine.runtime.threads import in_thread
from engine.tools._extract_config import CONFIG_SCHEMA, config_faults, measures_for
from engine.tools._lazy_import import preload
from engine.tools._schema import record
from engine.tools.llm import Llm

_LLM = Llm()


class Extract(ToolsNode):
    name = "extract"
    description = "Reads fields from a PDF or an image, each with a confidence and its place on the page."
    effect = "none"
    extracts_fields = True
    config_schema = CONFIG_SCHEMA
    input_schema = record(
        "document", document=attachments.SCHEMA | {"title": "Document", "description": "A PDF or an image."}
    )
    output_schema = record(**measures_for({}))

    async def execute(self, input_data: JsonObject, context: ExecutionContext) -> JsonObject:
        document = await documents.read_in_step(context, input_data["document"])
        if "examples" in context.config:
            extracted = await in_thread(extract_from, document, context.config)
        else:
            await preload("_extract_llm")
            from engine.tools._extract_llm import ask_for_fields

            extracted = await ask_for_fields(document, context)
        if extracted.faults:
            raise HumanInterventionRequired(" ".join(extracted.faults), extracted.output)
        return extracted.output

    def output_schema_for(self, config: JsonObject) -> JsonObject | None:
        schema: JsonObject = config.get("schema", {"type": "object"})
        return schema | {"properties": schema.get("properties", {}) | measures_for(config)}

    def check_config(self, config: JsonObject) -> list[str]:
        return config_faults(config)

    def check_available(self, config: JsonObject) -> None:
        documents.check_extra()
        if "examples" not in config:
            _LLM.check_available(config)

    def host_for(self, input_data: JsonObject, config: JsonObject) -> str | None:
        return None if "examples" in config else _LLM.host_for(input_data, config)

    def config_for_unread_confidence(self, config: JsonObject) -> JsonObject:
        # The values are still looked for in the document, which costs no further request.
        return config if "examples" in config else {"confidence": "none"} | config

    def version_for(self, config: JsonObject) -> str:
        if "examples" not in config:
            return f"{self.version}:{_LLM.version_for(config)}"
        version = serving.find_version(config["examples"], config.get("model"))
        return f"{self.version}:{version.number}-{version.fingerprint}"
