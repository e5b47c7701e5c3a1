"""The tools of the benchmarks' flows."""

import asyncio
import time

from engine import ToolsNode

DEPTH = {"type": "object", "properties": {"depth": {"type": "integer"}}, "required": ["depth"]}


class Hop(ToolsNode):
    name = "hop"
    effect = "none"
    input_schema = output_schema = DEPTH

    async def execute(self, input_data, context):
        began = time.time()
        if seconds := input_data.get("seconds"):
            await asyncio.sleep(seconds)
        return {"depth": input_data["depth"] + 1, "began": began}
