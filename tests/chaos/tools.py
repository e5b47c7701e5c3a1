"""The flow under test. Each call returns a new random stamp, so a result that was replaced shows."""

import asyncio
import os
import secrets
import time

from engine import ToolsNode
from tests.support.probe import Probe

FLOW = """
name: chaos
nodes:
  prepare:
    tool: chaos_stamp
    input: {seconds: "{{ input.seconds }}"}
  aside:
    tool: chaos_stamp_in_thread
    input: {seconds: "{{ input.seconds * 2 }}", prepared: "{{ prepare.stamp }}"}
  judge:
    tool: chaos_stamp
    input: {prepared: "{{ prepare.stamp }}", confidence: "{{ input.confidence }}"}
    review: {below: 0.5, on_error: false}
  charge:
    tool: chaos_charge
    input: {judged: "{{ judge.stamp }}"}
  notify:
    tool: chaos_stamp
    input: {receipt: "{{ charge.receipt }}", aside: "{{ aside.stamp }}"}
output:
  n: "{{ input.n }}"
  prepared: "{{ prepare.stamp }}"
  aside: "{{ aside.stamp }}"
  judged: "{{ judge.stamp }}"
  receipt: "{{ charge.receipt }}"
  notified: "{{ notify.stamp }}"
"""

PAYOUTS = """
name: payouts
nodes:
  pay:
    tool: chaos_charge_in_thread
    map: "{{ input.payees }}"
    input: {}
"""
"""Each run has more blocking `once` calls than a worker has threads, so most of them wait."""


def _record(context, key, **more):
    Probe().record(
        key=key, run=str(context.request_id), step=context.node, pid=os.getpid(), at=time.time(), **more
    )


def _stamped(given, context):
    stamp = secrets.token_hex(6)
    _record(context, context.node, input=given, stamp=stamp, idempotency_key=context.idempotency_key)
    return {"stamp": stamp, "confidence": given.get("confidence", 1)}


class Stamp(ToolsNode):
    name = "chaos_stamp"
    description = "Records its call, takes a while, and returns a new stamp."
    effect = "repeatable"

    async def execute(self, input_data, context):
        output = _stamped(input_data, context)
        await asyncio.sleep(input_data.get("seconds", 0))
        return output


class StampInThread(Stamp):
    name = "chaos_stamp_in_thread"

    def execute(self, input_data, context):
        output = _stamped(input_data, context)
        time.sleep(input_data["seconds"])
        return output


class Charge(ToolsNode):
    name = "chaos_charge"
    description = "Takes effect half-way through its call, so that a kill can land on either side."
    effect = "once"

    async def execute(self, input_data, context):
        receipt = secrets.token_hex(6)
        _record(context, "charge begun", receipt=receipt, input=input_data)
        try:
            await asyncio.sleep(0.1)
            _record(context, "charged", receipt=receipt)
            await asyncio.sleep(0.1)
        finally:
            _record(context, "charge ended", receipt=receipt)
        return {"receipt": receipt}


class ChargeInThread(Charge):
    name = "chaos_charge_in_thread"

    def execute(self, input_data, context):
        receipt = secrets.token_hex(6)
        _record(context, "charge begun", receipt=receipt, input=input_data)
        time.sleep(0.4)
        _record(context, "charged", receipt=receipt)
        time.sleep(0.4)
        _record(context, "charge ended", receipt=receipt)
        return {"receipt": receipt}
