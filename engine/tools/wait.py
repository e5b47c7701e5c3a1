"""The `wait` tool."""

from datetime import UTC, datetime

from engine.core.definition.context import ExecutionContext
from engine.core.definition.tool import ToolsNode
from engine.core.errors import Deferred, ToolError
from engine.core.values import JsonObject
from engine.net.failures import excerpt, refused
from engine.runtime import clock
from engine.tools._schema import closed, field, record

_LONGEST = 10 * 366 * 24 * 3600
_FIELDS = {
    "seconds": field("number", "Seconds", "How long to wait.", minimum=0, maximum=_LONGEST),
    "until": field("string", "Until", "When to go on: an ISO 8601 time with its offset."),
}


class Wait(ToolsNode):
    name = "wait"
    description = "Waits for some seconds, or until a time. It holds no worker, and survives a restart."
    effect = "none"
    config_schema = closed(**_FIELDS)
    input_schema = record(**_FIELDS)
    output_schema = record("until", until=field("string", "Until", "When the wait was due to end, in UTC."))

    def check_config(self, config: JsonObject) -> list[str]:
        try:
            if config:
                _end(config)
        except ToolError as error:
            return [str(error)]
        return []

    async def execute(self, input_data: JsonObject, context: ExecutionContext) -> JsonObject:
        end = context.memo.get("wait_until") or _end(context.config or input_data)
        if (left := end - clock.now()) > 0:
            raise Deferred(left, {"wait_until": end})
        return {"until": datetime.fromtimestamp(end, UTC).isoformat()}


def _end(given: JsonObject) -> float:
    if ("seconds" in given) == ("until" in given):
        raise refused("Give either `seconds` or `until`.")
    if "seconds" in given:
        return clock.now() + float(given["seconds"])
    try:
        moment = datetime.fromisoformat(given["until"])
        end = moment.astimezone(UTC).timestamp() if moment.tzinfo else None
    except (ValueError, OverflowError):
        end = None
    if end is None:
        raise refused(
            f"'{excerpt(given['until'])}' is not a time with an offset, such as 2030-01-31T09:00:00Z."
        )
    if end > clock.now() + _LONGEST:
        raise refused("`until` is more than ten years away.")
    return end
