"""The tools and named layers that flows may use."""

import inspect
from types import ModuleType

from engine.core.definition.onion import Middleware
from engine.core.definition.schemas import Schema
from engine.core.definition.tool import ToolsNode
from engine.core.errors import InvalidInput, ToolsNodeError
from engine.core.states import Effect


class Registry:
    def __init__(self) -> None:
        self.tools: dict[str, ToolsNode] = {}
        self.layers: dict[str, type[Middleware]] = {}

    def add(self, *found: object) -> None:
        """Registers tools (classes or instances), layer classes, and all of those in a module."""
        for each in found:
            if isinstance(each, ModuleType):
                self.add(*_members(each))
            elif isinstance(each, type) and issubclass(each, Middleware):
                if self.layers.setdefault(each.name, each) is not each:
                    raise ToolsNodeError(f"Two middleware layers are named '{each.name}'.")
            elif isinstance(each, type) and issubclass(each, ToolsNode):
                if type(self.tools.get(each.name)) is not each:
                    self.add(each())
            elif isinstance(each, ToolsNode):
                check_tool(each)
                if self.tools.setdefault(each.name, each) is not each:
                    raise ToolsNodeError(f"Two tools are named '{each.name}'.")
            else:
                raise ToolsNodeError(f"{each!r} is not a tool, a middleware class or a module.")


def check_tool(tool: ToolsNode) -> None:
    if not tool.name:
        raise ToolsNodeError(f"The tool {type(tool).__name__} has no name.")
    if tool.effect not in (None, *Effect):
        raise ToolsNodeError(
            f"The tool '{tool.name}' has the effect '{tool.effect}'. Use none, repeatable or once."
        )
    for attribute in ("input_schema", "output_schema", "config_schema"):
        try:
            Schema(getattr(tool, attribute) or {}, attribute)
        except InvalidInput as error:
            raise ToolsNodeError(f"The tool '{tool.name}' has a bad {error}") from None


def _members(module: ModuleType) -> list[object]:
    """A module's tools and layers. A class without a name is a base; an instance stands for its class."""
    public = [value for name, value in vars(module).items() if not name.startswith("_")]
    instances = [value for value in public if isinstance(value, ToolsNode)]
    instantiated = {type(instance) for instance in instances}
    classes = [
        value
        for value in public
        if inspect.isclass(value)
        and issubclass(value, ToolsNode | Middleware)
        and vars(value).get("name")
        and value not in instantiated
    ]
    return [*instances, *classes]
