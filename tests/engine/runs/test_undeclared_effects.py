"""A tool that declares no `effect`."""

import asyncio

import pytest

from engine import FlowFailed, Orchestrator, OutcomeUnknown, ToolError, ToolsNode, tool
from engine.flows.editing.outline import Outline
from engine.models import Run, Step


class ChargeClass(ToolsNode):
    name = "charge"

    def execute(self, input_data, context):
        raise OutcomeUnknown("No answer.")


@tool(name="charge")
def charge_function():
    raise OutcomeUnknown("No answer.")


@pytest.mark.parametrize("charge", [ChargeClass(), charge_function], ids=["class", "function"])
@pytest.mark.parametrize(
    ("node", "flow", "effect"),
    [
        ({}, {}, "once"),
        ({"retry": {"attempts": 1}}, {}, "once"),
        ({"retry": {"attempts": 2, "backoff": 0}}, {}, "repeatable"),
        ({}, {"defaults": {"retry": {"attempts": 2, "backoff": 0}}}, "repeatable"),
        ({"retry": None}, {"defaults": {"retry": {"attempts": 2}}}, "once"),
    ],
)
def test_it_counts_as_once_unless_its_node_has_retry_attempts(site, install, charge, node, flow, effect):
    install(charge)
    nodes = {"pay": {"tool": "charge", **node}}
    run = site.run(nodes, **flow)
    expected = ("waiting", 1) if effect == "once" else ("failed", 2)
    assert (run["status"], run["steps"]["pay"]["attempts"]) == expected
    assert Outline({"nodes": nodes, **flow}).effect("pay") == effect


def test_as_a_fallback_it_counts_as_once_since_a_fallback_is_never_retried(site, install):
    install(charge_function)
    node = {"tool": "probe", "config": {"fail": True}, "retry": {"attempts": 2, "backoff": 0}}
    run = site.run({"pay": node | {"fallback": {"tool": "charge"}}})
    assert site.tasks(run)["pay"]["reason"] == "unknown_outcome"


def test_it_cannot_be_cached(site, install):
    install(charge_function)
    definition = {"name": "flow", "nodes": {"pay": {"tool": "charge", "cache": {"ttl": 60}}}}
    with pytest.raises(AssertionError, match="that of 'charge' is not declared"):
        site.api.publish(definition)


@pytest.mark.parametrize("status", ["pending", "running"], ids=["stopped", "killed"])
def test_a_call_that_was_cut_short_while_its_tool_counted_as_repeatable_is_in_doubt(site, install, status):
    calls = []
    install(tool(name="charge")(lambda: calls.append(1) or {}))
    run = site.api.start(site.publish({"pay": {"tool": "charge"}}))
    Step.objects.create(
        run_id=run["id"], name="pay", status=status, input={}, started_at=1.0, attempts=0, epoch=0
    )
    Run.objects.update(revision=2)
    assert site.tasks(site.settle(run))["pay"]["reason"] == "unknown_outcome"
    assert calls == []


async def test_in_memory_a_failure_lets_a_call_finish_but_begins_none_that_waits():
    released, calls = asyncio.Event(), []

    @tool
    async def begun():
        for _ in range(100):  # Turns of the loop, in which the failure is noticed.
            await asyncio.sleep(0)
        released.set()
        await asyncio.sleep(0.01)
        return {"paid": True}

    @tool
    async def waiting():
        calls.append("waiting")
        return {}

    @tool(effect="none")
    async def check():
        raise ToolError("Fraud.")

    async def hold_up(node, input_data, context, next_fn):
        if node is waiting:
            await released.wait()
        return await next_fn(node, input_data, context)

    flow = Orchestrator()
    flow.add_middleware(hold_up)
    for node in (begun, waiting, check):
        flow.register_node(node)
    with pytest.raises(FlowFailed) as raised:
        await flow.execute_flow(["begun", "waiting", "check"])
    assert (raised.value.results, calls) == ({"begun": {"paid": True}}, [])
