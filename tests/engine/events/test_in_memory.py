import asyncio

import pytest

from engine import EventNode, FlowFailed, Orchestrator, ToolsNodeError, tool


async def test_events_from_before_and_during_the_waits_are_each_taken_once():
    orchestrator = Orchestrator()

    @tool(effect="none")
    def order() -> dict:
        orchestrator.post_event("payment", 12, "from a thread")
        orchestrator.post_event("payment", 13, "for another order")
        return {"key": "12"}

    @tool(effect="none")
    async def remind() -> dict:
        asyncio.get_running_loop().call_later(0.01, orchestrator.post_event, "payment", "12", "later")
        return {}

    remind.dependencies = ["deposit"]
    for node in (order, remind, EventNode("deposit", event="payment", dependencies=["order"])):
        orchestrator.register_node(node)
    orchestrator.register_node(EventNode("rest", event="payment", dependencies=["order", "deposit"]))
    orchestrator.post_event("payment", 12, "before the run")
    results = await orchestrator.execute_flow(["order"])
    assert (results["deposit"], results["rest"]) == ({"data": "from a thread"}, {"data": "later"})


async def test_silence_fails_the_flow_as_a_timeout():
    orchestrator = Orchestrator()
    orchestrator.register_node(EventNode("paid", event="payment", seconds=0.01))
    with pytest.raises(FlowFailed, match="No event 'payment'") as raised:
        await orchestrator.execute_flow(["paid"], initial_data={"paid": {"key": 1}})
    assert raised.value.kind == "timeout"
    with pytest.raises(ToolsNodeError, match="seconds"):
        EventNode("paid", event="payment", seconds=-1)
