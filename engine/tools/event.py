"""The `event` tool."""

from collections.abc import Sequence

from engine.core.definition.context import ExecutionContext
from engine.core.definition.schemas import Schema
from engine.core.definition.sections import LONGEST_WAIT
from engine.core.definition.tool import ToolsNode
from engine.core.errors import ToolError
from engine.core.events import (
    EVENT_DATA,
    EVENT_NAME_PATTERN,
    LONGEST_EVENT_NAME,
    EventNeeded,
    WantedEvent,
    key_as_text,
)
from engine.core.values import JsonObject, dump, load
from engine.tools._schema import closed, field, record


class EventTool(ToolsNode):
    name = "event"
    description = "Waits for an event that another system posts. It holds no worker, and survives a restart."
    effect = "none"
    takes_events = True
    config_schema = closed(
        "name",
        name=field(
            "string",
            "Event",
            "The name of the event, such as payment.",
            pattern=EVENT_NAME_PATTERN,
            maxLength=LONGEST_EVENT_NAME,
        ),
        seconds=field(
            "number",
            "Seconds",
            "How long to wait before the step fails as a timeout. Left out, it waits for ever.",
            minimum=0,
            maximum=LONGEST_WAIT,
        ),
    )
    input_schema = record(
        "key", key=field(["string", "number"], "Key", "Which event of that name, such as an order's number.")
    )
    output_schema = record("data", data=field(None, "Data", "What the event came with."))

    async def execute(self, input_data: JsonObject, context: ExecutionContext) -> JsonObject:
        return _await_event(context.config, input_data, context)


class EventNode(EventTool):
    """An `event` step for an `Orchestrator`, whose nodes are named tools and have no config."""

    def __init__(
        self, name: str, *, event: str, seconds: float | None = None, dependencies: Sequence[str] = ()
    ) -> None:
        self.name, self.dependencies = name, dependencies
        self._config: JsonObject = {"name": event} | ({} if seconds is None else {"seconds": seconds})
        Schema(EventTool.config_schema or {}).check(self._config)

    async def execute(self, input_data: JsonObject, context: ExecutionContext) -> JsonObject:
        return _await_event(self._config, input_data, context)


def _await_event(config: JsonObject, input_data: JsonObject, context: ExecutionContext) -> JsonObject:
    """Raises `EventNeeded` when an attempt begins, and gives the result when that attempt resumes."""
    name, key = config["name"], key_as_text(input_data.get("key"), "input", "key")
    if EVENT_DATA not in context.memo:
        raise EventNeeded(WantedEvent(name, key, config.get("seconds")))
    if (data := context.memo[EVENT_DATA]) is None:
        within = f" within {config['seconds']:,.10g} s" if "seconds" in config else ""
        raise ToolError(f"No event '{name}' with the key {dump(key)} came{within}.", kind="timeout")
    return {"data": load(data)}
