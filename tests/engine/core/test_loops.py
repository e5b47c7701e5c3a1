"""A loop's faults at publishing, and loops in an `Orchestrator`."""

import pytest

from engine import Answer, FlowFailed, Orchestrator, ToolsNode
from engine.core.errors import HumanInterventionRequired, InvalidInput
from tests.engine.core.test_definitions import faults


@pytest.mark.parametrize(
    ("keys", "place", "words"),
    [
        ("loop: {until: '{{ output.ok }}'}", "loop.max", "needs `max`"),
        ("loop: {max: 3}", "loop.until", "needs `until`"),
        ("loop: {until: output.ok, max: 3}", "loop.until", "exactly one expression"),
        ("loop: {until: 'is {{ output.ok }}', max: 3}", "loop.until", "exactly one expression"),
        ("loop: {until: 3, max: 3}", "loop.until", "true or false"),
        ("loop: {until: '{{ outptu.ok }}', max: 3}", "loop.until", "Did you mean 'output'?"),
        ("loop: {until: true, max: 0}", "loop.max", "1"),
        ("loop: {until: true, max: 10001}", "loop.max", "TOOLSNODE_MAX_ROUNDS"),
        ("loop: {until: true, max: 3, on_max: stop}", "loop.on_max", "'accept'"),
        ("loop: {until: true, max: 3, nxet: {}}", "loop.nxet", "Did you mean 'next'?"),
        ("loop: {until: true, max: 3}, map: [1]", "loop", "not both"),
        ("loop: {until: true, max: 3}, input: {n: '{{ index }}'}", "input", "loop.next"),
        ("loop: 5", "loop", "an object"),
    ],
)
def test_a_faulty_loop_is_refused_with_its_place(keys, place, words):
    [fault] = faults(f"{{name: f, nodes: {{a: {{tool: echo, {keys}}}}}}}")
    assert (fault.place, words in fault.message) == (f"nodes.a.{place}", True), fault


class Double(ToolsNode):
    name, effect = "double", "none"

    async def execute(self, input_data, context):
        if input_data["n"] == 2 and not context.feedback:
            raise HumanInterventionRequired("Well?", {"n": 0})
        return {"n": input_data["n"] * 2}


async def doubled(**loop):
    async def reviewer(question):
        asked.append(question.node)
        return Answer("retry", comment="Double it.") if question.reason == "requested" else Answer("accept")

    asked, orchestrator = [], Orchestrator(reviewer)
    loop = {"until": "{{ output.n > 10 }}", "next": {"n": "{{ output.n }}"}, **loop}
    orchestrator.register_node(Double())
    definition = {"name": "doubling", "nodes": {"double": {"tool": "double", "loop": loop}}}
    return await orchestrator.execute_definition(definition, {"n": 1}), asked


async def test_an_orchestrator_loops_and_sends_back():
    assert await doubled(max=9) == ({"double": {"n": 16}}, ["double[1]"])
    assert await doubled(max=3, on_max="review") == ({"double": {"n": 8}}, ["double[1]", "double"])
    with pytest.raises(FlowFailed) as failure:
        await doubled(max=3)
    assert failure.value.kind == "max_rounds"
    with pytest.raises(InvalidInput, match="needs `max`"):
        await doubled()
