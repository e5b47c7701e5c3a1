"""`read_document`: the text of a PDF or an image, and where each line of it stands."""

from collections.abc import Sequence

from engine import documents
from engine.core import attachments
from engine.core.definition.context import ExecutionContext
from engine.core.definition.tool import ToolsNode
from engine.core.errors import ToolError
from engine.core.limits import LIMITS
from engine.core.values import JsonObject, dump
from engine.runtime.threads import in_thread

_FRACTION = {"type": "number", "minimum": 0, "maximum": 1}
_LINE = {
    "type": "object",
    "properties": {
        "text": {"type": "string"},
        "box": {"type": "array", "items": _FRACTION, "minItems": 4, "maxItems": 4},
        "confidence": _FRACTION,
    },
}
_PAGE = {
    "type": "object",
    "properties": {
        "number": {"type": "integer"},
        "width": {"type": "number"},
        "height": {"type": "number"},
        "lines": {"type": "array", "items": _LINE},
    },
}


class ReadDocument(ToolsNode):
    name = "read_document"
    description = "Read the text of a PDF or an image, with the place of each line."
    effect = "none"
    config_schema = {"type": "object", "properties": {}, "additionalProperties": False}
    input_schema = {
        "type": "object",
        "properties": {"document": attachments.SCHEMA},
        "required": ["document"],
    }
    output_schema = {
        "type": "object",
        "properties": {
            "text": {"type": "string"},
            "pages": {"type": "array", "items": _PAGE, "readOnly": True},
        },
        "required": ["text"],
    }

    async def execute(self, input_data: JsonObject, context: ExecutionContext) -> JsonObject:
        document = await documents.read_in_step(context, input_data["document"])
        return await in_thread(_output, document, input_data["document"].get("name"))

    def check_config(self, config: JsonObject) -> Sequence[str]:
        return documents.missing_extra()

    def check_available(self, config: JsonObject) -> None:
        documents.check_extra()


def _output(document: documents.Document, name: str) -> JsonObject:
    output = {"text": document.text, **document.to_json()}
    if (size := len(dump(output).encode())) > LIMITS.max_value_bytes:
        raise ToolError(
            f"The text and boxes of the file '{name}' have {size:,} bytes, "
            f"over {LIMITS.describe('max_value_bytes')}. Split the file, or raise the limit.",
            retryable=False,
        )
    return output
