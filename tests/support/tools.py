"""Tools for tests. `probe` (effect none), `probe_repeatable` and `probe_once` differ only in effect.

Each records its call, follows its config in this order, and returns its input:

    key: NAME       what the call is recorded as; by default, the step's name
    gate: NAME      waits until the test calls `probe.open(NAME)`
    sleep: SECONDS
    fail: N         its first N calls in the run raise ToolError (true: every call), with `retryable`
    doubt: N        its first N calls in the run end with an unknown outcome, with `safe_to_repeat`
    pause: N        its first N calls in the run ask for a person (true: every call), proposing the output
    output: {...}   merged over the input to make the output
    revise: FIELD   each comment with which the step was sent back is added to this text in the output
"""

import asyncio
import os

from engine import ExecutionContext, HumanInterventionRequired, OutcomeUnknown, ToolError, ToolsNode, tool
from tests.support.probe import Probe


class ProbeTool(ToolsNode):
    name = "probe"
    description = "Records its call, and waits, fails or pauses as its config says."
    effect = "none"

    async def execute(self, input_data, context):
        probe, config = Probe(), context.config
        key, run = config.get("key", context.node), str(context.request_id)
        probe.record(
            key=key,
            run=run,
            input=input_data,
            attempt=context.attempt,
            idempotency_key=context.idempotency_key,
            feedback=context.feedback,
            pid=os.getpid(),
        )
        while "gate" in config and not probe.is_open(config["gate"]):  # noqa: ASYNC110
            await asyncio.sleep(0.02)
        if "sleep" in config:
            await asyncio.sleep(config["sleep"])

        def applies(times):
            return times is True or (times and probe.count(key, run=run) <= times)

        output = {**input_data, **config.get("output", {})}
        for each in context.feedback if "revise" in config else ():
            output[config["revise"]] += f" {each['comment']}"
        if applies(config.get("doubt")):
            raise OutcomeUnknown(f"{key} gave no answer", safe_to_repeat=config.get("safe_to_repeat", False))
        if applies(config.get("fail")):
            raise ToolError(f"{key} failed", retryable=config.get("retryable"))
        if applies(config.get("pause")):
            raise HumanInterventionRequired(f"Is {key} right?", output, output.get("confidence"))
        return output


class RepeatableProbe(ProbeTool):
    name = "probe_repeatable"
    effect = "repeatable"


class OnceProbe(ProbeTool):
    name = "probe_once"
    effect = "once"


class RestrictedProbe(OnceProbe):
    name = "probe_restricted"
    permission = "billing.refund"


@tool(effect="none")
async def read_text(file: dict | str, context: ExecutionContext) -> dict:
    """Reads an attachment, given its reference or its id."""
    return {"text": (await context.read({"attachment": file} if isinstance(file, str) else file)).decode()}


@tool(effect="none")
async def copy_file(file: dict, context: ExecutionContext) -> dict:
    """Makes a new attachment with the same bytes."""
    return {"file": await context.attach(await context.read(file), "copy")}
