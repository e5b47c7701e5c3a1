"""What a tool can do with attachments through its context."""

import pytest

from engine import ExecutionContext, Orchestrator, ToolError, tool


@tool(effect="none")
async def shout(file: dict, context: ExecutionContext) -> dict:
    return {"loud": await context.attach((await context.read(file)).upper(), "../LOUD.txt")}


async def test_a_graph_in_memory_shares_attachments_with_its_caller():
    context, orchestrator = ExecutionContext(), Orchestrator()
    orchestrator.register_node(shout)
    file = await context.attach(b"hello", "a.png")

    results = await orchestrator.execute_flow(["shout"], context, {"shout": {"file": file}})

    loud = results["shout"]["loud"]
    assert (file["type"], loud["name"], loud["size"]) == ("text/plain", "LOUD.txt", 5)
    assert await context.read(loud) == b"HELLO"


async def test_a_context_cannot_read_the_attachment_of_another():
    file = await ExecutionContext().attach(b"hello", "a.txt")
    with pytest.raises(ToolError, match="holds no attachment"):
        await ExecutionContext().read(file)
