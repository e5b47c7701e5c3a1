"""What the default middleware costs a step: `python benchmarks/onion.py 2>/tmp/onion.log`."""

import asyncio
import os
import statistics
import tempfile
import time
from typing import Any

import django
from django.core.management import call_command

from engine import ExecutionContext, ToolsNode
from engine.core.definition.plan import ToolUse
from engine.core.definition.schemas import Schema
from engine.core.states import Effect

STEPS, ROUNDS = 2000, 25


class Nothing(ToolsNode):
    name = "nothing"
    effect = "none"

    async def execute(self, input_data: dict[str, Any], context: ExecutionContext) -> dict[str, Any]:
        return input_data


async def measure() -> None:
    from engine.middleware.stack import build_handler

    tool, schema = Nothing(), Schema({"type": "object", "properties": {"n": {"type": "integer"}}})
    handler = build_handler(
        ToolUse(
            tool=tool,
            flow="bench",
            node="step",
            config={},
            effect=Effect.NONE,
            input_schema=schema,
            output_schema=schema,
            timeout=300,
        )
    )
    context, costs = ExecutionContext(flow="bench", node="step"), []
    for _ in range(ROUNDS):
        started = time.thread_time()
        for number in range(STEPS):
            await handler(tool, {"n": number}, context)
        await asyncio.sleep(0)  # The loop clears away cancelled timers.
        costs.append((time.thread_time() - started) / STEPS * 1e6)
    print(f"{statistics.median(costs):.1f} µs of processor time a step (best round {min(costs):.1f})")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(DJANGO_SETTINGS_MODULE="toolsnode_site.settings", TOOLSNODE_HOME=home)
        os.environ.update(DATABASE_URL="", REDIS_URL="")
        django.setup()
        call_command("migrate", verbosity=0)
        asyncio.run(measure())
