"""An item's rejection stays with the item, wherever a move or a rerun puts it in its list."""

import pytest

from tests.engine.transitions.test_moves import Office

LINES = "lines: {tool: probe, input: {all: [1, 2]}}\n"
PAY = "{tool: probe_once, %s review: {before: true, on_reject: skip}}"
MAP = "map: '{{ lines.all }}',"
SWAP = {"node": "lines", "output": {"all": [2, 1]}}


@pytest.fixture
def office(transactional_db, api_as, probe):
    return Office(api_as, probe)


def rerun(office, **body):
    path = f"/runs/{office.id}/rerun"
    seen = office.operator.post(path, json=body | {"dry_run": True}).json()
    response = office.operator.post(path, json=body | {"confirm_effects": True, "preview": seen["preview"]})
    assert response.status_code == 200, response.text
    office.settle()


@pytest.mark.parametrize("in_sub_flow", [False, True])
@pytest.mark.parametrize(
    "reruns",
    [
        [SWAP, {"node": "lines"}],
        [{"node": "lines", "input": {"all": [2, 1]}}],
        [{"node": "lines", "output": {"all": [2]}}, SWAP],
    ],
    ids=["there and back", "new input", "dropped and brought back"],
)
def test_a_rejected_item_asks_again_at_any_place_in_the_list(office, reruns, in_sub_flow):
    def publish(pay):
        office.publish("pay: " + pay % "", "inner")
        return LINES + (f"each: {{{MAP} flow: inner}}" if in_sub_flow else "each: " + pay % MAP)

    office.start(publish(PAY))
    office.decide("reject")
    office.decide()
    office.publish(publish(PAY.replace("true", "'{{ 1 > 2 }}'")))
    office.move()
    for body in reruns:
        rerun(office, **body)
    steps = [f"each[{index}]{'.pay' * in_sub_flow}" for index in range(2)]
    assert {call["input"]["item"] for step in steps for call in office.probe.calls(step)} == {2}
    assert {"item": 1} in [task["input"] for task in office.tasks()]


def test_a_rerun_of_the_item_that_took_its_place_does_not_set_a_rejection_aside(office):
    office.start("each: " + PAY % "map: [1, 2],")
    office.decide("reject")
    office.decide()
    office.publish("each: " + PAY % "map: [2, 1]," + "\nother: {tool: probe_once}")
    assert "each[0] was rejected" in office.refusal(node="each[0]")
