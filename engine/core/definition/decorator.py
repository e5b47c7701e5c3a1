"""`@tool`: a plain function as a tool, with schemas from its type hints."""

import inspect
from collections.abc import Callable
from functools import update_wrapper
from typing import Annotated, Any, get_type_hints, overload

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError, WithJsonSchema, create_model

from engine.core import attachments
from engine.core.definition.context import ExecutionContext
from engine.core.definition.tool import ToolsNode
from engine.core.errors import Fault, ToolError
from engine.core.values import JsonObject

Function = Callable[..., Any]
AttachmentReference = Annotated[dict[str, Any], WithJsonSchema(attachments.SCHEMA)]
"""The type hint of a parameter or a result's field whose schema has `format: attachment`."""


class FunctionTool(ToolsNode):
    """A decorated function. Calling it calls the function, as if it were not decorated."""

    # A template calls whatever is callable, so listing the tool on a page would run it.
    do_not_call_in_templates = True

    def __init__(self, function: Function, attributes: dict[str, Any]) -> None:
        update_wrapper(self, function)
        self._function = function
        hints = get_type_hints(function, include_extras=True)
        parameters = dict(inspect.signature(function).parameters)
        self._context_name = next(
            (name for name in parameters if hints.get(name, name) in (ExecutionContext, "context")), None
        )
        parameters.pop(self._context_name or "", None)
        self.takes_rest = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
        named = [p for p in parameters.values() if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
        self._fields = {f"field_{index}": parameter.name for index, parameter in enumerate(named)}
        self._arguments = _arguments_model(function.__name__, named, hints)
        self._result: TypeAdapter[Any] = TypeAdapter(hints.get("return", Any))

        self.name = function.__name__
        self.description = inspect.getdoc(function) or ""
        self.input_schema = self._arguments.model_json_schema()
        self.has_own_defaults = "input_schema" not in attributes  # Python applies the parameters' defaults.
        self.output_schema = self._result.json_schema(mode="serialization") or None
        for key, value in attributes.items():
            if not hasattr(ToolsNode, key):
                raise TypeError(f"@tool has no option '{key}'.")
            setattr(self, key, value)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._function(*args, **kwargs)

    def execute(self, input_data: JsonObject, context: ExecutionContext) -> Any:
        return self._output(self._function(**self._bind(input_data, context)))

    def _bind(self, input_data: JsonObject, context: ExecutionContext) -> dict[str, Any]:
        try:
            parsed = self._arguments.model_validate(input_data)
        except ValidationError as error:
            faults = (Fault(("input", *each["loc"]), each["msg"]) for each in error.errors())
            raise ToolError("\n".join(map(str, faults)), retryable=False, kind="validation") from None
        arguments = {name: getattr(parsed, field) for field, name in self._fields.items()}
        if self.takes_rest:
            arguments = input_data | arguments
        if self._context_name:
            arguments[self._context_name] = context
        return arguments

    def _output(self, result: Any) -> Any:
        if type(result) is dict:
            return result
        return self._result.dump_python(result, mode="json", by_alias=True, warnings=False)


class AsyncFunctionTool(FunctionTool):
    async def execute(self, input_data: JsonObject, context: ExecutionContext) -> Any:
        return self._output(await self._function(**self._bind(input_data, context)))


def _arguments_model(
    name: str, parameters: list[inspect.Parameter], hints: dict[str, Any]
) -> type[BaseModel]:
    # Fields go by alias, since a parameter may be called `json`, `schema` or `model_config`.
    fields: dict[str, Any] = {
        f"field_{index}": (
            hints.get(each.name, Any),
            Field(... if each.default is each.empty else each.default, alias=each.name),
        )
        for index, each in enumerate(parameters)
    }
    return create_model(name, __config__=ConfigDict(extra="ignore"), **fields)


@overload
def tool(function: Function, /) -> FunctionTool: ...
@overload
def tool(**attributes: Any) -> Callable[[Function], FunctionTool]: ...
def tool(function: Function | None = None, /, **attributes: Any) -> Any:
    """Makes a tool of a function, sync or async. The options are the attributes of `ToolsNode`.

    Each parameter is an input field, but one named `context`, or typed so, gets the `ExecutionContext`.
    """

    def decorate(function: Function) -> FunctionTool:
        kind = AsyncFunctionTool if inspect.iscoroutinefunction(function) else FunctionTool
        return kind(function, attributes)

    return decorate(function) if function else decorate
