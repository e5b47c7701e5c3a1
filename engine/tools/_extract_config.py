"""The config of `extract`, the fields that it adds to its output, and what publishing refuses."""

from collections.abc import Iterator

from engine import documents
from engine.classifier import serving
from engine.classifier.document_values import spellings
from engine.core.definition.dotted_paths import leaf_shapes
from engine.core.definition.schema_shape import Shape
from engine.core.definition.schemas import Schema
from engine.core.errors import InvalidInput, ToolError, unknown
from engine.core.values import JsonObject
from engine.models import ExampleSet
from engine.tools._schema import closed, field
from engine.tools.llm import Llm

_LLM = Llm()
_OF_LLM = Llm.config_schema["properties"]
_LLM_KEYS = (
    *("connection", "base_url", "credential", "auth_header"),
    *("temperature", "max_tokens", "confidence", "samples", "extra"),
)
CONFIG_SCHEMA = closed(
    "schema",
    schema=field("object", "Fields", "The JSON Schema of an object, whose fields become the output's."),
    examples=field(
        "string",
        "Example set",
        "A set of labelled documents. Without one, the language model is asked.",
        pattern=r"^[^\x00-\x20]+$",
    ),
    model=field(
        ["string", "integer"],
        "Model",
        "A version of the set's model, or a language model's name. By default, the current one.",
        minimum=1,
        maximum=2**31 - 1,
    ),
    confidence_fields=_OF_LLM["confidence_fields"],
    **{key: _OF_LLM[key] for key in _LLM_KEYS},
)

_SOURCE = closed(
    "page",
    "box",
    page=field("integer", "Page", "Counted from 1.", minimum=1),
    box=field(
        "array",
        "Box",
        "Left, top, right and bottom, in fractions of the page.",
        items={"type": "number", "minimum": 0, "maximum": 1},
        minItems=4,
        maxItems=4,
    ),
)
_SOURCES = field(
    "object", "Sources", "Where each value is in the document.", additionalProperties=_SOURCE, readOnly=True
)
_MODEL = field("string", "Model", "The example set and the version of its model.", readOnly=True)


def measures_for(config: JsonObject) -> JsonObject:
    """The schemas of the fields that the tool adds to the schema's."""
    of_llm = (_LLM.output_schema_for({"schema": {}}) or {})["properties"]
    shared = {name: of_llm[name] for name in ("confidence", "confidence_by_field")} | {"sources": _SOURCES}
    return shared | ({"model": _MODEL} if "examples" in config else of_llm)


def config_faults(config: JsonObject) -> list[str]:
    try:
        documents.check_extra()
        Schema(config["schema"], "schema")
        if not (faults := list(_schema_faults(config))):
            faults += _small_model_faults(config) if "examples" in config else _llm_faults(config)
    except (ToolError, InvalidInput) as error:
        return [str(error)]
    return faults


def _schema_faults(config: JsonObject) -> Iterator[str]:
    schema = config["schema"]
    if schema.get("type") != "object" or not schema.get("properties"):
        yield "`schema` must have `type: object` and `properties`."
    fields = Shape.of(schema).properties
    for name in fields:
        if name in measures_for(config):
            yield f"`schema` may not have a field '{name}': the tool adds its own."
        elif "." in name:
            yield f"The field '{name}' may not have a dot in its name, since paths are written with dots."
    yield from (
        unknown("field", each, fields) for each in config.get("confidence_fields", ()) if each not in fields
    )


def _llm_faults(config: JsonObject) -> Iterator[str]:
    if isinstance(config.get("model"), int):
        yield "A number in `model` is a version of an example set, and needs `examples`."
    yield from _LLM.check_config(config)


def _small_model_faults(config: JsonObject) -> Iterator[str]:
    name, pinned = config["examples"], config.get("model")
    yield from (
        f"`{key}` is for the language model, which `examples` replaces." for key in _LLM_KEYS if key in config
    )
    if isinstance(pinned, str):
        yield "With `examples`, `model` is the number of a version of the set's model."
        return
    serving.check_set(name, pinned, ExampleSet.Kind.DOCUMENTS)
    shapes, learned = dict(leaf_shapes(Shape.of(config["schema"]))), serving.labels_of(name, pinned)
    for path, shape in shapes.items():
        if shape.type == "array":
            yield f"The field '{path}' is a list. Lists need the language model: leave out `examples`."
        elif shape.type in ("boolean", "object"):
            yield f"The field '{path}' is neither text nor a number, so it needs the language model."
        elif not spellings([path], learned):
            yield f"The example set '{name}' cannot teach it. {unknown('field', path, learned)}"
