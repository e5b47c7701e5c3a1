"""The workloads as handlers of Restate's Python SDK. `benchmarks.peers.restate_server` serves `app`."""

import time

import restate

from benchmarks.workloads import HOPS, WIDTH

runs, reviewed = restate.Service("runs"), restate.Workflow("reviewed")


async def hop(depth: int) -> dict:
    return {"depth": depth + 1, "began": time.time()}


def step(context, name, *after):
    """Awaiting it gives the step's result once Restate's log has it."""
    return context.run_typed(name, hop, depth=max(each["depth"] for each in after))


async def fork(context, start, width):
    first = await step(context, "first", start)
    arms = await restate.gather(*[step(context, f"arm{index}", first) for index in range(width)])
    return await step(context, "join", *[await arm for arm in arms])


@runs.handler()
async def diamond(context: restate.Context, start: dict) -> dict:
    return await fork(context, start, 2)


@runs.handler()
async def fanout(context: restate.Context, start: dict) -> dict:
    return await fork(context, start, WIDTH)


@runs.handler()
async def chain(context: restate.Context, result: dict) -> dict:
    for index in range(HOPS):
        result = await step(context, f"n{index}", result)
    return result


@reviewed.main()
async def run(context: restate.WorkflowContext, start: dict) -> dict:
    proposal = await step(context, "r", await step(context, "a", start))
    context.set("paused", True)
    assert await context.promise("decision").value() == {"action": "accept"}
    return await step(context, "b", proposal)


@reviewed.handler()
async def is_paused(context: restate.WorkflowSharedContext, _: dict) -> bool:
    return bool(await context.get("paused"))


@reviewed.handler()
async def decide(context: restate.WorkflowSharedContext, decision: dict) -> None:
    await context.promise("decision").resolve(decision)


app = restate.app([runs, reviewed])
