"""The keys that say who decides, in a run in memory."""

from datetime import datetime

import pytest

from engine import Answer, Orchestrator, tool
from engine.core.errors import Forbidden

FLOW = """
name: bill
nodes:
  check: {tool: nothing, review: {when: true}}
  pay:
    tool: nothing
    needs: [check]
    review: {before: true, queue: "to-{{ input.team }}", exclude_deciders_of: [check], on_reject: skip}
output: {by: "{{ run.decisions.pay.by }}", at: "{{ run.created_at }}", due: "{{ run.scheduled_for }}"}
"""


@tool(effect="none")
def nothing() -> dict:
    """Does nothing."""
    return {}


async def execute(approver, asked):
    async def reviewer(question):
        asked.append(question)
        return Answer("accept", by="clerk") if question.node == "check" else Answer("reject", by=approver)

    orchestrator = Orchestrator(reviewer)
    orchestrator.register_node(nothing)
    return await orchestrator.execute_definition(FLOW, {"team": "sales"})


async def test_the_reviewer_is_told_the_route_and_may_say_no():
    asked = []
    output = await execute("boss", asked)
    assert (asked[1].queue, asked[1].route["excluded"]) == ("to-sales", ["clerk"])
    assert (output["by"], output["due"]) == ("boss", None)
    assert datetime.fromisoformat(output["at"]).tzinfo


async def test_an_excluded_answer_is_refused():
    with pytest.raises(Forbidden, match="clerk decided an earlier step"):
        await execute("clerk", [])
