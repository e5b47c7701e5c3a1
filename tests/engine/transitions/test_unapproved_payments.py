"""Edits, reruns, moves and slips in a flow must not lead to a payment that the right people never saw."""

import pytest

from engine.core.errors import InvalidInput
from engine.flows.versions import check_flow
from tests.engine.transitions.test_moves import Office

BY_SUM = "quorum: '{{ 2 if input.sum > 100 else 1 }}'"
BY_QUEUE = """queue: "{{ 'elsewhere' if input.sum > 100 else 'default' }}" """
COPY = "input: {sum: '{{ input.sum }}'},"
APPROVE = "approve: {tool: probe, review: {before: true, on_reject: skip}}\n"


@pytest.fixture
def office(transactional_db, api_as, probe):
    return Office(api_as, probe)


def payment(routing, given=COPY):
    return f"pay: {{tool: probe_once, {given} review: {{before: true, editable: [sum], {routing}}}}}"


def rerun(office, **body):
    return office.operator.post(f"/runs/{office.id}/rerun", json=body)


@pytest.mark.parametrize(
    ("routing", "given", "queue", "quorum"),
    [
        (BY_SUM, COPY, "default", 2),
        (BY_SUM, "", "default", 2),
        (BY_SUM, "input: '{{ input }}',", "default", 2),
        (BY_SUM.replace("input.sum", "item"), "map: [5], input: {sum: '{{ item }}'},", "default", 2),
        (BY_SUM.replace("input.", "item."), "loop: {until: true, max: 1},", "default", 2),
        (BY_SUM, "input: {sum: '{{ input.sum * 2 }}'},", "(operators)", 2),
        (BY_QUEUE, COPY, "elsewhere", 1),
    ],
)
def test_an_edit_past_a_limit_goes_to_those_who_may_approve_it(office, routing, given, queue, quorum):
    office.start(payment(routing, given))
    assert office.decide("edit", input={"sum": 5000})["status"] == "waiting"
    [task] = office.tasks()
    assert (task["queue"], task["quorum"], task["input"]["sum"]) == (queue, quorum, 5000)
    assert office.calls(task["node"]) == [0]
    for approver in (office.operator, office.admin)[:quorum]:
        run = office.decide(by=approver)
    assert run["steps"][task["node"]]["output"]["sum"] == 5000
    assert office.calls(task["node"]) == [1]


@pytest.mark.parametrize("routing", [BY_SUM, BY_QUEUE])
def test_an_edit_within_the_limit_is_an_approval(office, routing):
    office.start(payment(routing))
    assert office.decide("edit", input={"sum": 100})["output"]["pay"]["sum"] == 100


def test_an_input_from_a_rerun_is_routed_by_its_own_amount(office):
    office.start(payment(BY_QUEUE))
    assert rerun(office, node="pay", input={"sum": 5000}).status_code == 200
    office.settle()
    assert [task["queue"] for task in office.tasks()] == ["elsewhere"]


@pytest.mark.parametrize(
    "link", ["needs: [approve]", """when: "{{ run.decisions.approve.action != 'reject' }}" """]
)
@pytest.mark.parametrize("change", [{"node": "pay", "input": {}}, {"node": "fee", "output": {}}])
def test_a_value_in_a_rerun_does_not_get_round_a_rejection(office, link, change):
    office.start(APPROVE + f"fee: {{tool: probe, {link}}}\npay: {{tool: probe_once, needs: [fee]}}")
    assert "approve may yet be rejected" in rerun(office, **change).text
    office.decide("reject")
    assert "approve was rejected" in rerun(office, **change).text
    assert rerun(office, node="approve").status_code == 200
    office.settle()
    assert office.calls("pay") == [0]
    office.decide()
    assert office.calls("pay") == [1]
    assert rerun(office, dry_run=True, **change).status_code == 200


def test_the_branch_that_a_rejection_took_can_be_corrected(office):
    office.start(
        APPROVE + """tell: {tool: probe_once, when: "{{ run.decisions.approve.action == 'reject' }}"}"""
    )
    office.decide("reject")
    assert rerun(office, node="tell", input={"to": "x"}, dry_run=True).status_code == 200


@pytest.mark.parametrize("is_rejected", [False, True])
def test_a_move_does_not_drop_an_approval_that_was_not_given(office, is_rejected):
    office.start(payment(""))
    again = {"node": "pay"} if is_rejected else {}
    if is_rejected:
        office.decide("reject")
    office.publish("pay: {tool: probe_once, input: {sum: 7}}")
    assert "would act without asking" in office.refusal(**again)
    office.publish(APPROVE + "pay: {tool: probe_once, needs: [approve], input: {sum: 7}}")
    assert office.move(**again)["status"] == "waiting"
    assert office.calls("pay") == [0]


def test_a_move_does_not_drop_an_open_approval_by_renaming_its_node(office):
    office.start(payment(""))
    office.publish("transfer: {tool: probe_once, input: {sum: 7}}")
    assert "transfer would act without asking" in office.refusal()
    office.publish("transfer: {tool: probe_once, input: {sum: 7}, review: {before: true}}")
    assert office.move()["status"] == "waiting"
    assert office.calls("pay", "transfer") == [0, 0]


@pytest.mark.parametrize("test", ["!= 'rejected'", "not in ['reject', 'rejected']"])
def test_publishing_refuses_an_action_that_no_decision_has(db, test):
    pay = f"""pay: {{tool: echo, when: "{{{{ run.decisions.ask.action {test} }}}}"}}"""
    with pytest.raises(InvalidInput, match="action is never 'rejected'"):
        check_flow(f"name: f\nnodes: {{ask: {{tool: human}}, {pay}}}")
