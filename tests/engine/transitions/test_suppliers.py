"""Where duties are separated, nobody approves a value that they gave by a rerun or a retry."""

import pytest

from tests.engine.transitions.test_moves import PAY, READ, Office

STARTER, DECIDERS = "exclude_starter: true", "exclude_deciders_of: [first]"
MORE = {"sum": 5000}


@pytest.fixture
def office(transactional_db, api_as, probe):
    """The operator starts the run, and the admin supplies the values."""
    return Office(api_as, probe)


def flow(keys, tool="tool: probe"):
    approve = f"{{{tool}, needs: [first], input: '{{{{ read }}}}', review: {{before: true, {keys}}}}}"
    return f"first: {{tool: echo}}\n{READ}approve: {approve}\n{PAY}"


def rerun(office, **body):
    status = office.admin.post(f"/runs/{office.id}/rerun", json=body).status_code
    office.settle()
    return status


def assert_only_others_decide(office):
    (task,) = office.tasks()
    assert (task["excludes_you"], task["input"]) == (True, MORE)
    assert office.admin.post(f"/tasks/{task['id']}/decision", json={"action": "accept"}).status_code == 403
    assert rerun(office, node="approve", output=MORE) == rerun(office, node="pay", input=MORE) == 403
    assert office.calls("pay") == [0]


@pytest.mark.parametrize("keys", [STARTER, DECIDERS])
@pytest.mark.parametrize(("node", "part"), [("approve", "input"), ("read", "input"), ("read", "output")])
def test_whoever_gave_the_value_by_a_rerun_may_not_approve_it(office, keys, node, part):
    office.start(flow(keys))
    assert rerun(office, node=node, **{part: {"sum": 500}}) == rerun(office, node=node, **{part: MORE}) == 200
    assert_only_others_decide(office)
    assert rerun(office, node="approve") == 200
    assert_only_others_decide(office)
    assert office.decide()["output"] == {"pay": MORE}


def test_nor_may_whoever_gave_it_by_a_retry(office):
    office.start(flow(STARTER, "tool: probe, config: {fail: 1}"))
    office.decide()
    office.decide("retry", by=office.admin, input=MORE)
    assert_only_others_decide(office)


def test_that_holds_for_an_approval_inside_a_later_sub_flow(office):
    office.publish(f"ask: {{tool: echo, review: {{before: true, {STARTER}}}}}", "inner", output="{{ ask }}")
    office.start(READ + "approve: {flow: inner, input: '{{ read }}'}\n" + PAY)
    assert rerun(office, node="read", input=MORE) == 200
    assert_only_others_decide(office)


def test_the_other_items_of_a_map_stay_open_to_them(office):
    office.start(f"pay: {{tool: probe_once, map: [1, 2], review: {{before: true, {STARTER}}}}}")
    assert rerun(office, node="pay[0]", input=MORE) == 200
    assert {task["node"]: task["excludes_you"] for task in office.tasks()} == {
        "pay[0]": True,
        "pay[1]": False,
    }


def test_without_separate_duties_they_may(office):
    office.start(flow(""))
    assert rerun(office, node="approve", input=MORE) == 200
    assert office.decide(by=office.admin)["output"] == {"pay": MORE}
