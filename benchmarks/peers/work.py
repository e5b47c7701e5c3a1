"""The step that both libraries run, and the marks from which their figures are taken."""

import asyncio
import time

started: list[float] = []
decided: list[float] = []
thinking = 0.0
"""The seconds between a pause and its decision."""
model_url = ""


def hop_now(depth: int) -> int:
    started.append(time.perf_counter())
    return depth + 1


async def hop(depth: int, seconds: float = 0) -> int:
    deeper = hop_now(depth)
    if seconds:
        await asyncio.sleep(seconds)
    return deeper
