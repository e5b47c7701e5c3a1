"""Checks an attempt's input and output against their schemas."""

from engine.core.definition.context import ExecutionContext
from engine.core.definition.onion import Handler
from engine.core.definition.plan import ToolUse
from engine.core.definition.restricted_inputs import refuse_closed_inputs
from engine.core.definition.schemas import Schema
from engine.core.definition.tool import ToolsNode
from engine.core.errors import InvalidInput, ToolError
from engine.core.values import JsonObject, dump, encode_object, load


class Validation:
    """Converts input types where no information is lost. A violation names its field, and is not retried."""

    def __init__(self, use: ToolUse) -> None:
        self._closed_inputs = use.closed_inputs
        self._input_schema = use.input_schema
        self._output_schema = use.output_schema

    async def __call__(
        self, node: ToolsNode, input_data: JsonObject, context: ExecutionContext, next_fn: Handler
    ) -> JsonObject:
        try:
            if self._closed_inputs:
                refuse_closed_inputs(self._closed_inputs, input_data, "input")
            if self._input_schema is not None:
                input_data = _coerced(input_data, self._input_schema)
        except InvalidInput as error:
            raise _violation(error) from None
        output = await next_fn(node, input_data, context)
        try:
            check_output(output, self._output_schema)
        except InvalidInput as error:
            raise _violation(error) from None
        return output


def check_output(output: object, schema: Schema | None) -> None:
    """Raises `InvalidInput` unless the output is an object that passes the schema."""
    try:
        if isinstance(output, dict) and (schema is None or not schema.faults(output)):
            return
    except (ValueError, RecursionError):
        pass  # The validator met something that is not JSON, and cannot say where.
    # Encoding names a NaN or a Python object by its path, and spells keys as they will be stored.
    stored = load(encode_object(output, "output"))
    if schema is not None:
        schema.check(stored, "output")


def _coerced(input_data: JsonObject, schema: Schema) -> JsonObject:
    try:
        return schema.coerce(input_data, "input")
    except (ValueError, TypeError, RecursionError):
        encode_object(input_data, "input")
        return schema.coerce(load(dump(input_data)), "input")


def _violation(error: InvalidInput) -> ToolError:
    return ToolError(str(error), retryable=False, kind="validation")
