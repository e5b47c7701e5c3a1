"""A move must not quietly change a payment that comes after an approval which has been given."""

import pytest

from tests.engine.transitions.test_moves import APPROVE, EXTRA, GATE, PAY, PLAIN_PAY, READ, Office

HOLD = "hold: {tool: event, config: {name: go}, input: {key: a}, needs: [approve]}\n"
LATER = PAY.replace("probe_once,", "probe_once, needs: [hold],")
FEE = "fee: {tool: echo, needs: [hold], input: {sum: '{{ approve.sum }}'}}\n"
MORE = LATER.replace("approve.sum", "approve.sum * 100")
TYPO = PAY.replace("approve.sum", "approve.summ")


@pytest.fixture
def office(transactional_db, api_as, probe):
    return Office(api_as, probe)


def approve(office):
    office.decide()
    if office.tasks():
        office.decide(by=office.admin)


def paid(office):
    office.operator.post("/events", json={"name": "go", "key": "a"})
    office.settle()
    return [call["input"]["sum"] for call in office.probe.calls("pay")]


CHANGES = {
    "input": (LATER, MORE, "pay"),
    "earlier step": (
        FEE + PAY.replace("approve", "fee"),
        FEE.replace("sum }}", "sum * 100 }}") + PAY.replace("approve", "fee"),
        "pay",
    ),
    "config": (LATER, LATER.replace("needs:", "config: {key: other}, needs:"), "pay"),
    "detached": (LATER, "pay: {tool: probe_once, input: {sum: 500}}", "pay"),
    "renamed": (LATER, "transfer: {tool: probe_once, input: {sum: 500}}", "transfer"),
    "added": (LATER, LATER + LATER.replace("pay:", "again:"), "again"),
    "map": (LATER, LATER.replace("needs:", "map: [1, 2], needs:"), "pay"),
    "waived": (LATER, MORE.replace("needs:", "review: {before: '{{ read.sum > 9 }}'}, needs:"), "pay"),
}


@pytest.mark.parametrize(("old", "new", "step"), CHANGES.values(), ids=CHANGES)
def test_a_changed_payment_needs_a_confirmation_and_behind_a_gate_is_refused(office, old, new, step):
    office.start(READ + GATE + HOLD + old)
    approve(office)
    office.publish(READ + GATE + HOLD + new)
    assert f"could change what {step} does" in office.refusal(403, dry_run=True)
    office.start(READ + APPROVE + HOLD + old)
    approve(office)
    office.publish(READ + APPROVE + HOLD + new)
    impact = office.preview()
    assert impact["effects"] == [step]
    assert [(each["node"], each["approval"]) for each in impact["changed"]] == [(step, "approve")]
    assert f"change the side effects of {step} after their approval" in office.refusal()
    assert office.move(confirm=True)["version"] == 4


def test_the_dry_run_shows_both_inputs_and_a_bulk_retry_asks_too(office):
    failing = PAY.replace("probe_once,", "probe_once, config: {fail: 1},")
    office.start(READ + APPROVE + failing)
    approve(office)
    office.publish(READ + APPROVE + failing.replace("approve.sum", "approve.sum * 100"))
    (changed,) = office.preview()["changed"]
    assert (changed["before"], changed["after"]) == ({"sum": 5}, {"sum": 500})
    answer = office.operator.post("/runs/retry", json={"ids": [office.id], "version": "latest"}).json()
    assert "after their approval" in answer["refused"][office.id]


@pytest.mark.parametrize("approval", [APPROVE, GATE])
def test_a_typo_in_the_payment_is_mended_without_asking_again(office, approval):
    office.start(READ + approval + TYPO)
    approve(office)
    office.publish(READ + approval + PAY)
    assert office.move(confirm=True)["output"] == {"pay": {"sum": 5}}


@pytest.mark.parametrize("mended", ["approve.sum * 100", "input.sum", "500"])
def test_behind_a_gate_a_typo_is_no_way_to_another_amount(office, mended):
    office.start(READ + GATE + TYPO)
    approve(office)
    office.publish(READ + GATE + PAY.replace("approve.sum", mended))
    assert "get round" in office.refusal(403)


def test_a_move_that_leaves_the_payment_as_it_is_needs_no_confirmation(office):
    office.publish(PAY.replace("approve", "input") + "tell: {tool: echo, input: {a: 1}}", "inner")
    others = "sub: {flow: inner, input: '{{ fee }}'}\n" + FEE
    office.start(READ + GATE + HOLD + LATER + others)
    approve(office)
    office.publish(PAY.replace("approve", "input") + "tell: {tool: echo, input: {a: 2}}", "inner")
    office.publish(READ + GATE + HOLD + LATER.replace("needs:", "timeout: 9, needs:") + others + EXTRA)
    office.move()
    assert paid(office) == [5]


def test_a_changed_sub_flow_counts_inside_and_outside_its_approval(office):
    inner = HOLD.replace(", needs: [approve]", "") + LATER.replace("approve", "input")
    office.publish(inner, "inner")
    office.start("sub: {flow: inner, review: {before: true}}")
    approve(office)
    office.publish(inner.replace("input.sum", "input.sum * 100"), "inner")
    assert "side effects of sub.pay after" in office.refusal()
    office.publish(READ + APPROVE, "inner", output="{{ approve }}")
    office.start("approve: {flow: inner}\n" + HOLD + LATER)
    approve(office)
    office.publish(READ + APPROVE, "inner", output={"sum": "{{ approve.sum * 100 }}"})
    assert "side effects of pay after" in office.refusal()


@pytest.mark.parametrize(
    ("new", "body"),
    [(MORE, {"node": "approve"}), (MORE.replace("needs:", "review: {before: true, quorum: 2}, needs:"), {})],
)
def test_a_gates_people_can_be_asked_again(office, new, body):
    office.start(READ + GATE + HOLD + LATER)
    approve(office)
    office.publish(READ + GATE + HOLD + new)
    office.move(**body)
    assert paid(office) == []
    approve(office)
    assert paid(office) == [500]


def test_an_answer_that_has_not_taken_effect_counts_and_an_unanswered_task_does_not(office):
    office.start(READ + GATE + HOLD + LATER)
    office.publish(READ + GATE + HOLD + MORE)
    assert office.preview()["changed"] == []
    office.decide()
    assert "could change what pay does" in office.refusal(403)


def test_an_open_gate_bars_the_way_back_to_another_amount(office):
    office.publish(READ + GATE + HOLD + MORE)
    office.start(READ + GATE + HOLD + LATER)
    assert "could change what pay does" in office.refusal(403, version=1)


LETTER = "letter: {tool: probe_once, config: {key: letter}, input: {to: a, body: 'Paid {{ pay.total.eur }}'}}"
REWORDED = LETTER.replace("Paid {{ pay.total.eur", "We paid {{ pay.sum")
GATED_PAY = GATE.replace("approve:", "pay:").replace("probe,", "probe_once,")


@pytest.mark.parametrize("paying", [GATE + PAY, GATED_PAY])
def test_a_letter_that_failed_after_a_gates_payment_is_reworded_without_asking_again(office, paying):
    office.start(READ + paying + LETTER)
    approve(office)
    office.publish(READ + paying + REWORDED)
    assert office.move(confirm=True)["output"] == {"letter": {"to": "a", "body": "We paid 5"}}
    assert paid(office) == [5]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (LETTER, REWORDED.replace("to: a", "to: b")),
        (LETTER.replace("Paid ", ""), REWORDED.replace("We paid {{", "{{ 100 *")),
        (LETTER, REWORDED.replace("We paid ", "")),
        (LETTER.replace("pay.", "approve."), REWORDED.replace("pay.", "approve.")),
    ],
    ids=["recipient", "bare value", "no longer a sentence", "not after the payment"],
)
def test_behind_a_gate_a_failed_letter_is_no_way_to_another_call(office, old, new):
    office.start(READ + GATE + PAY + old)
    approve(office)
    office.publish(READ + GATE + PAY + new)
    assert "could change what letter does" in office.refusal(403)


def test_a_refusal_does_not_advise_a_rerun_of_the_payment_itself(office):
    office.start(READ + GATED_PAY + LETTER)
    approve(office)
    office.publish(READ + GATED_PAY + REWORDED.replace("to: a", "to: b"))
    assert "alone. Give letter `review.before: true`" in office.refusal(403)


def test_the_advised_rerun_of_a_map_of_gates_is_accepted(office):
    gates = READ + GATE.replace("probe,", "probe, map: [1, 2],")
    office.start(gates + HOLD + LATER.replace("approve.", "approve.items[0]."))
    while office.tasks():
        task = office.tasks()[0]
        for person in (office.reviewer, office.admin):
            person.decide(task, "accept")
        office.settle()
    office.publish(gates + HOLD + MORE.replace("approve.", "approve.items[0]."))
    assert "a rerun of approve, which" in office.refusal(403)
    office.move(node="approve")
    assert (len(office.tasks()), paid(office)) == (2, [])


EDITABLE = APPROVE.replace("before: true", "before: true, editable: [sum], on_error: false")
FAILING = PAY.replace("probe_once,", "probe_once, config: {fail: 1},")
WITHOUT = FAILING.replace("input:", "may_skip: [approve], input:").replace("sum }}", "sum | default(5) }}")
WAIVED = EDITABLE.replace("before: true", "before: '{{ read.sum > 9 }}'").replace("{sum:", "{ref: a, sum:")
SKIPPED = EDITABLE.replace("probe,", "probe, when: '{{ read.sum > 9 }}',")
OWN = "pay: {tool: probe_once, config: {fail: 1},"
LOST_EDITS = {
    "skipped": (EDITABLE + FAILING, READ + SKIPPED + WITHOUT, {"sum": 5}),
    "skipped later": (
        EDITABLE + WITHOUT,
        READ.replace("probe,", "probe, config: {key: again},") + SKIPPED + WITHOUT,
        None,
    ),
    "waived": (EDITABLE + FAILING, READ + WAIVED + FAILING, None),
    "on the payment": (
        EDITABLE.replace("approve: {tool: probe,", OWN),
        READ + WAIVED.replace("approve: {tool: probe,", OWN),
        {"ref": "a", "sum": 5},
    ),
}


@pytest.mark.parametrize(("old", "new", "after"), LOST_EDITS.values(), ids=LOST_EDITS)
def test_a_move_that_loses_an_edit_lists_the_payment(office, old, new, after):
    office.start(READ + old)
    office.decide("edit", input={"sum": 3})
    office.publish(new)
    (changed,) = office.preview()["changed"]
    assert (changed["node"], changed["before"], changed["after"]) == ("pay", {"sum": 3}, after)
    assert "change the side effects of pay" in office.refusal()


def test_a_gate_that_is_named_asks_again_although_its_condition_no_longer_holds(office):
    gate = GATE.replace("before: true", "before: '{{ read.sum > 4 }}'")
    office.start(READ + gate + HOLD + LATER)
    approve(office)
    office.publish(READ.replace("input.sum", "input.sum - 2") + gate + HOLD + LATER)
    assert "a rerun of approve" in office.refusal(403)
    office.move(node="approve")
    assert [task["input"] for task in office.tasks()] == [{"sum": 3}]


@pytest.mark.parametrize(
    "new",
    [
        PLAIN_PAY,
        APPROVE + PLAIN_PAY,
        APPROVE + PLAIN_PAY.replace("pay:", "transfer:"),
        "approve: {tool: echo, input: {sum: 6}}\n" + PAY,
    ],
    ids=["removed", "detached", "renamed", "unasked"],
)
def test_a_move_does_not_free_a_payment_from_an_open_approval(office, new):
    office.start(READ + APPROVE + PAY)
    office.publish(READ + new)
    assert "approve has not been approved" in office.refusal(dry_run=True)
    assert (office.decide("reject")["status"], office.calls("pay", "transfer")) == ("failed", [0, 0])


@pytest.mark.parametrize(
    "new",
    [
        PLAIN_PAY.replace("input:", "review: {before: true}, input:"),
        APPROVE.replace(", review: {before: true}", "") + PAY,
        APPROVE + PAY + "receipt: {tool: probe_once}",
    ],
    ids=["asks itself", "task stays", "added"],
)
def test_a_payment_that_still_waits_for_a_person_may_move(office, new):
    office.start(READ + APPROVE + PAY)
    office.publish(READ + new)
    assert (office.move()["status"], office.calls("pay")) == ("waiting", [0])
    assert (office.decide()["status"], office.calls("pay")) == ("succeeded", [1])
