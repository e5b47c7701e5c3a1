"""Tools that misbehave as their input says (`how`, for some ways `seconds`), or block at the gate `go`."""

import asyncio
import os
import re
import signal
import sys
import threading
import time
from contextlib import suppress

from engine import ToolsNode, tool
from tests.support.probe import Probe


def _misbehave(given):
    match given.get("how"):
        case "block":
            time.sleep(given.get("seconds", 3600))
        case "spin":
            deadline = time.monotonic() + 3600
            while time.monotonic() < deadline:
                pass
        case "exit":
            sys.exit(3)
        case "interrupt":
            raise KeyboardInterrupt
        case "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        case "hold the interpreter":
            re.match(r"(a+)+b", "a" * 34)
    return {"pid": os.getpid()}


def _record(context):
    Probe().record(key=context.node, run=str(context.request_id), pid=os.getpid())


class Unruly(ToolsNode):
    name = "unruly"
    description = "Misbehaves on the event loop."
    effect = "none"

    async def execute(self, input_data, context):
        _record(context)
        while "gate" in input_data and not Probe().is_open(input_data["gate"]):  # noqa: ASYNC110
            await asyncio.sleep(0.02)
        match input_data.get("how"):
            case "ignore cancellation":
                for _ in range(3600):
                    with suppress(asyncio.CancelledError):
                        await asyncio.sleep(1)
            case "hang in a thread":
                await asyncio.to_thread(threading.Event().wait, 3600)
            case "exit in a task":
                await asyncio.create_task(self._exit())
        return _misbehave(input_data)

    async def _exit(self):
        sys.exit(3)


class UnrulyInThread(Unruly):
    name = "unruly_in_thread"

    def execute(self, input_data, context):
        _record(context)
        return _misbehave(input_data)


def _block(context):
    _record(context)
    while not Probe().is_open("go"):
        time.sleep(0.02)
    return {}


blocking_once = tool(name="blocking_once", effect="once")(_block)
undeclared = tool(name="undeclared")(_block)
