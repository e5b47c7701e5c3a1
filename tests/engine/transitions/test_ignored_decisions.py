"""What publishing could not refuse, a run does: a change that a payment would ignore, or an ignored "no"."""

import pytest
from ruamel.yaml import YAML

from engine.flows import versions
from engine.flows.warnings import warnings_of
from engine.models import Flow
from review.models import Queue
from tests.engine.transitions.test_moves import Office

GIVEN = "input: {sum: '{{ input.sum }}', note: none}"
APPROVE = f"approve: {{tool: echo, {GIVEN}, review: {{before: true, editable: [sum, note]}}}}\n"
PAY = "pay: {tool: probe_once, needs: [approve], input: {sum: '{{ input.sum }}'}}\n"


@pytest.fixture
def office(transactional_db, api_as, probe):
    return Office(api_as, probe)


def store(nodes, name="invoice"):
    """Makes it the current version without any check."""
    flow, _ = Flow.objects.get_or_create(name=name)
    definition = {"name": name, "nodes": YAML(typ="safe", pure=True).load(nodes)}
    flow.current = flow.versions.create(number=flow.versions.count() + 1, definition=definition)
    flow.save()


def assert_edit_is_refused(office, by, **body):
    (task,) = office.tasks()
    response = by.post(f"/tasks/{task['id']}/decision", json={"action": "edit", **body})
    assert response.status_code == 422
    assert "would be ignored: 'pay' reads the original value" in response.text
    assert (office.settle()["status"], office.tasks(), office.calls("pay")) == ("waiting", [task], [0])


def test_a_stored_version_runs_and_refuses_only_the_edit_that_it_would_ignore(office):
    store(APPROVE + PAY)
    office.start(APPROVE + PAY, description="Changed elsewhere")
    assert "changed `sum` on 'approve'" in str(*warnings_of(versions.current_plan("invoice")))
    assert_edit_is_refused(office, office.reviewer, input={"sum": 1, "note": "none"})
    assert office.decide("edit", input={"sum": 5, "note": "Fine"})["output"] == {"pay": {"sum": 5}}


def test_a_move_to_the_mended_version_lets_the_edit_count(office):
    store(APPROVE + PAY)
    office.start(APPROVE + PAY)
    office.publish(APPROVE + PAY.replace("input.sum", "approve.sum"))
    office.move()
    assert office.decide("edit", input={"sum": 1, "note": ""})["output"] == {"pay": {"sum": 1}}


@pytest.mark.parametrize("approve", [APPROVE, "approve: {flow: inner}\n"])
def test_an_operators_change_to_a_locked_field_is_not_ignored_either(office, approve):
    office.publish(APPROVE.replace("sum, note", "note"), "inner")
    office.start(approve.replace("sum, note", "note") + PAY)
    changed, step = {"sum": 1, "note": "none"}, office.tasks()[0]["node"]
    assert_edit_is_refused(office, office.operator, input=changed)
    for part in ("input", "output"):
        assert "would be ignored" in office.refusal(422, node=step, **{part: changed})


@pytest.mark.parametrize("how", ["tool: probe, review: {when: true}", "tool: human"])
def test_a_corrected_output_is_not_ignored(office, how):
    office.start(f"approve: {{{how}, {GIVEN}}}\n" + PAY)
    assert_edit_is_refused(office, office.reviewer, output={"sum": 1})
    assert office.decide("edit", output={"sum": 5, "note": "Fine"})["status"] == "succeeded"


PROPOSED = (
    "approve: {tool: human, input: {prompt: 'Pay {{ input.sum }}?',"
    " proposal: {sum: '{{ input.sum }}', note: a}},"
    " output_schema: {type: object, properties: {sum: {type: number}}}}\n"
)


@pytest.mark.parametrize("claimed", [5, "5"])
def test_a_change_to_what_a_human_step_proposed_is_not_ignored(office, claimed):
    office.start(PROPOSED + PAY, {"sum": claimed})
    assert_edit_is_refused(office, office.reviewer, output={"sum": 1, "note": "a"})
    assert office.decide("edit", output={"sum": 5, "note": "Fine"})["output"] == {"pay": {"sum": claimed}}


def test_a_change_to_what_a_human_step_proposed_is_paid(office):
    office.start(PROPOSED + PAY.replace("input.sum", "approve.sum"))
    assert office.decide("edit", output={"sum": 1, "note": "a"})["output"] == {"pay": {"sum": 1}}


LETTERS = """
pay: {tool: probe_once, input: {sum: '{{ approve.sum }}'}}
tell: {tool: probe_once, input: {body: 'Claimed {{ input.sum }}, paid {{ pay.sum }}'}}
decline:
  tool: probe_once
  when: "{{ run.decisions.approve.action == 'reject' }}"
  input: {body: '{{ input.sum }} declined'}
"""


def test_letters_may_quote_the_claim(office):
    nodes = APPROVE.replace("true", "true, on_reject: skip") + LETTERS
    office.start(nodes)
    assert office.decide("edit", input={"sum": 1, "note": ""})["output"]["tell"] == {
        "body": "Claimed 5, paid 1"
    }
    office.start(nodes)
    assert office.decide("reject")["output"]["decline"] == {"body": "5 declined"}


def test_an_edit_does_not_get_round_a_second_approval(office):
    cfo = "cfo: {tool: echo, needs: [approve], when: '{{ input.sum > 1000 }}', review: {before: true}}\n"
    nodes = APPROVE + cfo + "pay: {tool: probe_once, may_skip: [cfo], input: {sum: '{{ approve.sum }}'}}"
    store(nodes)
    office.start(nodes)
    raised = {"sum": 5000, "note": "none"}
    refused = office.reviewer.post(
        f"/tasks/{office.tasks()[0]['id']}/decision", json={"action": "edit", "input": raised}
    )
    assert (refused.status_code, "'cfo' reads the original value" in refused.text) == (422, True)
    office.publish(nodes.replace("input.sum >", "approve.sum >"))
    office.move()
    office.decide("edit", input=raised)
    assert ([task["node"] for task in office.tasks()], office.calls("pay")) == (["cfo"], [0])


def test_an_output_that_is_no_copy_of_the_input_can_be_corrected(office):
    office.start(
        f"approve: {{tool: probe, config: {{output: {{sum: 9}}}}, {GIVEN}, review: {{when: true}}}}\n{PAY}"
    )
    assert office.decide("edit", output={"sum": 1})["status"] == "succeeded"


BATCH = """
check: {tool: echo, map: '{{ input.lines }}', review: {before: true, editable: [sum], on_reject: skip}}
pay: {tool: probe_once, input: {sum: "{{ check.items | select | sum(attribute='sum') }}"}}
tell: {tool: probe_once, input: {body: "{{ pay.sum }} of {{ input.lines | sum(attribute='sum') }}"}}
"""


def test_one_payment_for_a_batch_has_the_edit_and_leaves_out_the_rejected_item(office):
    office.start(BATCH, {"lines": [{"sum": 10}, {"sum": 20}, {"sum": 30}]})
    tasks = {task["node"]: task for task in office.tasks()}
    office.reviewer.decide(tasks["check[0]"], "edit", input={"sum": 5})
    office.reviewer.decide(tasks["check[1]"], "reject")
    assert office.decide()["output"] == {"tell": {"body": "35 of 60"}}


def test_no_run_starts_or_moves_on_a_version_that_its_sub_flow_has_made_unsafe(office):
    caller = "approve: {flow: inner}\n" + PAY
    office.publish("ask: {tool: echo, review: {before: true}}", "inner")
    office.start(caller)
    office.publish(
        caller.replace("needs: [approve]", "when: \"{{ run.decisions.approve.action != 'reject' }}\"")
    )
    office.publish("ask: {tool: echo, review: {before: true, on_reject: skip}}", "inner")
    assert "rejects a step in 'approve'" in office.refusal(version=1)
    office.move()
    assert (office.decide("reject")["status"], office.calls("pay")) == ("succeeded", [0])
    store(caller)
    assert (
        "rejects a step in 'approve'" in office.operator.post("/flows/invoice/runs", json={"input": {}}).text
    )


def test_accepting_a_sub_flows_result_does_not_hide_a_rejection_in_it(office):
    office.publish("ask: {tool: echo, review: {before: true, on_reject: skip}}", "inner")
    heeding = PAY.replace("needs: [approve]", "when: \"{{ run.decisions.approve.action != 'reject' }}\"")
    office.start("approve: {flow: inner, review: {when: true}}\n" + heeding)
    office.decide("reject")
    assert (office.decide()["status"], office.calls("pay")) == ("succeeded", [0])


@pytest.mark.parametrize("kept", ["", "approve: {tool: echo, review: {before: true, on_reject: skip}}\n"])
def test_a_move_does_not_overtake_a_rejection_in_its_undo_hold(office, kept):
    office.start("approve: {tool: echo, review: {before: true, on_reject: skip}}\n" + PAY)
    Queue.objects.filter(name="default").update(undo_seconds=600)
    office.decide("reject")
    office.publish(kept + PAY.replace("needs: [approve], ", ""))
    assert "approve has an answer in its undo hold" in office.refusal()
