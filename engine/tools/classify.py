"""`classify`: labels a text, with the model trained from a named set of examples."""

from collections.abc import Sequence
from typing import Any

from engine.classifier import serving
from engine.core.definition.context import ExecutionContext
from engine.core.definition.tool import ToolsNode
from engine.core.errors import ToolError
from engine.core.values import JsonObject
from engine.models import ExampleSet
from engine.runtime.batching import Batcher

_CONFIDENCE = {"type": "number", "minimum": 0, "maximum": 1}
_classifier = Batcher(serving.classify_all)


class Classify(ToolsNode):
    name = "classify"
    description = "Label a text, with a confidence, using a model trained from your examples."
    effect = "none"
    config_schema = {
        "type": "object",
        "properties": {
            "examples": {"type": "string", "pattern": r"^[^\x00-\x20]+$", "description": "The example set."},
            "model": {
                "type": "integer",
                "minimum": 1,
                "maximum": 2**31 - 1,
                "description": "A version of the set's model. By default, the set's current one.",
            },
        },
        "required": ["examples"],
        "additionalProperties": False,
    }
    input_schema = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
    output_schema = {
        "type": "object",
        "properties": {
            "label": {"type": "string", "minLength": 1},
            "confidence": _CONFIDENCE | {"readOnly": True},
            "alternatives": {
                "type": "array",
                "items": {
                    "type": "object",
                    "properties": {"label": {"type": "string"}, "confidence": _CONFIDENCE},
                },
                "readOnly": True,
            },
            "model": {"type": "string", "readOnly": True},
        },
        "required": ["label"],
    }

    async def execute(self, input_data: JsonObject, context: ExecutionContext) -> JsonObject:
        config = context.config
        return await _classifier.ask((config["examples"], config.get("model"), input_data["text"]))

    def check_config(self, config: JsonObject) -> Sequence[str]:
        try:
            serving.check_set(config["examples"], config.get("model"), ExampleSet.Kind.TEXTS)
        except ToolError as error:
            return [str(error)]
        return ()

    def check_available(self, config: JsonObject) -> None:
        serving.check_extra(config["examples"], config.get("model"))

    def version_for(self, config: JsonObject) -> str:
        version = serving.find_version(config["examples"], config.get("model"))
        return f"{version.number}-{version.fingerprint}"

    def choices_for(self, config: JsonObject) -> dict[str, list[Any]]:
        labels = serving.labels_of(config["examples"], config.get("model"))
        return {"label": labels} if labels else {}
