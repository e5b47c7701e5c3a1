import asyncio
import os
import subprocess
import sys

import pytest
from pydantic import BaseModel

from engine import (
    Answer,
    ExecutionContext,
    FlowFailed,
    HumanInterventionRequired,
    Orchestrator,
    ToolsNodeError,
    tool,
)


class Total(BaseModel):
    total: int


@tool
def add(a: int, b: int = 1) -> Total:
    """Adds."""
    return Total(total=a + b)


@tool(dependencies=["add"])
async def check(total: int) -> dict:
    raise HumanInterventionRequired("Right?", {"total": total}, 0.2)


@tool(dependencies=["check"])
def double(total: int, context) -> dict:
    context.shared_data["by"] = context.node
    return {"total": total * 2}


def orchestrator(*nodes, **options):
    made = Orchestrator(**options)
    for node in nodes:
        made.register_node(node)
    return made


def test_a_decorated_function_has_schemas_and_is_still_a_function():
    assert (add.name, add.description, add.effect, add(1).total) == ("add", "Adds.", None, 2)
    assert (add.input_schema["required"], add.output_schema["required"]) == (["a"], ["total"])
    assert list(double.input_schema["properties"]) == ["total"]
    with pytest.raises(TypeError, match="efect"):
        tool(efect="none")(check.__wrapped__)


@pytest.mark.parametrize(("answer", "total"), [({"total": 5}, 10), (Answer("accept"), 6)])
async def test_a_reviewer_answers_a_pause(answer, total):
    asked, context = [], ExecutionContext()

    async def reviewer(question):
        asked.append((question.node, question.prompt, question.confidence, question.upstream))
        return answer

    flow = orchestrator(double, check, add, reviewer=reviewer)
    results = await flow.execute_flow(["add"], context, {"add": {"a": "2"}})
    assert (results["double"], context.shared_data) == ({"total": total}, {"by": "double"})
    assert asked == [("check", "Right?", 0.2, {"add": {"total": 3}})]


async def test_a_pause_without_a_reviewer_and_a_failure_are_raised():
    with pytest.raises(HumanInterventionRequired, match="Right"):
        await orchestrator(add, check).execute_flow(["add"], None, {"add": {"a": 1}})
    with pytest.raises(FlowFailed, match=r"add: input\.a"):
        await orchestrator(add).execute_flow(["add"], None, {"add": {"a": "x"}})
    with pytest.raises(ToolsNodeError, match="Unknown node 'add'"):
        await orchestrator(check).execute_flow(["check"])


async def test_a_slow_branch_delays_only_its_descendants_and_layers_nest_in_order():
    released, seen = asyncio.Event(), []

    @tool
    async def slow():
        await released.wait()
        return {}

    @tool(dependencies=["add"])
    async def release():
        released.set()
        return {}

    flow = orchestrator(slow, add, release)
    for name in ("outer", "inner"):

        async def layer(node, input_data, context, next_fn, name=name):
            seen.extend([name] if node is add else [])
            return await next_fn(node, input_data, context)

        flow.add_middleware(layer)
    assert len(await flow.execute_flow(["slow", "add"], None, {"add": {"a": 1}})) == 3
    assert seen == ["outer", "inner"]


def test_the_api_needs_no_django(pytestconfig):
    script = """
import asyncio, sys, engine
flow = engine.Orchestrator()
flow.register_node(engine.tool(name="one")(lambda: {"n": 1}))
print(asyncio.run(flow.execute_flow(["one"])))
"""
    env = {name: value for name, value in os.environ.items() if name != "DJANGO_SETTINGS_MODULE"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=env, cwd=pytestconfig.rootpath)
    assert printed.strip() == b"{'one': {'n': 1}}"
