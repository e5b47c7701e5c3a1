"""A rejection bars the moves that would act on the rejected thing, and no others."""

import pytest

from tests.engine.transitions.test_asking_again import BATCH, CHECK, PAY_EACH, answer, payments
from tests.engine.transitions.test_moves import APPROVE, PAY, READ, Office

ASKING = READ + APPROVE.replace("before: true", "before: true, on_reject: skip")
ON_REJECTION = """when: "{{ run.decisions.approve.action == 'reject' }}" """
PAY_ALL = PAY_EACH.replace("'{{ check.items | select }}'", "'{{ input.all }}', optional: [check]")


@pytest.fixture
def office(transactional_db, api_as, probe):
    return Office(api_as, probe)


@pytest.mark.parametrize(("first", "paid"), [("accept", [10, 30]), ("reject", [30])])
def test_a_typo_in_the_payment_of_the_approved_items_is_mended(office, first, paid):
    office.start(CHECK + PAY_EACH.replace("item.sum", "item.summ"), BATCH)
    assert answer(office, first, "reject", "accept")["status"] == "failed"
    office.publish(CHECK + PAY_EACH)
    assert (office.move(confirm=True)["status"], payments(office)) == ("succeeded", paid)


def test_a_summary_is_added_to_a_waiting_batch(office):
    office.start(CHECK + PAY_EACH, BATCH)
    answer(office, "reject")
    summary = "tell: {tool: probe_once, may_skip: [check], input: {count: '{{ pay.items | length }}'}}"
    office.publish(CHECK + PAY_EACH + summary)
    assert "side effects of tell" in office.refusal()
    office.move(confirm=True)
    assert answer(office, "accept", "accept")["output"] == {"tell": {"count": 2}}
    assert payments(office) == [20, 30]


def test_a_letter_of_refusal_is_added_to_a_rejected_run(office):
    office.start(ASKING + PAY)
    office.decide("reject")
    letter = f"tell: {{tool: probe_once, {ON_REJECTION}, input: {{body: 'No to {{{{ read.sum }}}}'}}}}"
    office.publish(ASKING + PAY + letter)
    assert office.preview()["changed"] == [
        {"node": "tell", "approval": "approve", "before": None, "after": {"body": "No to 5"}}
    ]
    assert (office.move(confirm=True)["output"], payments(office)) == ({"tell": {"body": "No to 5"}}, [])


def test_another_system_is_told_which_claim_was_rejected(office):
    office.start(ASKING + PAY)
    office.decide("reject")
    tell = f"tell: {{tool: probe_once, config: {{key: crm}}, {ON_REJECTION}, input: '{{{{ read }}}}'}}"
    office.publish(ASKING + PAY + tell)
    assert "side effects of tell" in office.refusal()
    assert (office.move(confirm=True)["output"], payments(office)) == ({"tell": {"sum": 5}}, [])


@pytest.mark.parametrize("link", ["may_skip: [approve]", ON_REJECTION])
@pytest.mark.parametrize(("name", "amount"), [("pay", "read.sum"), ("pay", "5"), ("transfer", "read.sum")])
def test_the_rejected_thing_is_not_paid_whatever_the_new_version_says(office, link, name, amount):
    office.start(ASKING + PAY)
    office.decide("reject")
    office.publish(ASKING + f"{name}: {{tool: probe_once, {link}, input: {{sum: '{{{{ {amount} }}}}'}}}}")
    for body in ({}, {"node": name}):
        assert f"could let {name} act in spite" in office.refusal(dry_run=True, **body)


@pytest.mark.parametrize("answers", [["reject"], ["accept", "reject", "accept"]], ids=["waiting", "paid"])
@pytest.mark.parametrize(
    "new", [PAY_ALL, PAY_EACH + PAY_ALL.replace("pay:", "again:")], ids=["same", "added"]
)
def test_a_rejected_item_is_not_paid_from_the_original_list(office, answers, new):
    office.start(CHECK + PAY_EACH, BATCH)
    answer(office, *answers)
    office.publish(CHECK + new)
    for body in ({}, {"node": "check[2]"}):
        assert "act in spite" in office.refusal(dry_run=True, **body)


def test_a_batch_that_any_rejection_stops_is_not_freed_by_a_count_of_the_approved_items(office):
    stopping = """when: "{{ run.decisions.check.action != 'reject' }}" """
    office.start(CHECK + PAY_ALL.replace("optional: [check]", stopping), BATCH)
    answer(office, "accept", "reject", "accept")
    office.publish(
        CHECK + PAY_ALL.replace("input:", "when: '{{ check.items | select | length > 0 }}', input:")
    )
    assert "act in spite" in office.refusal(dry_run=True)


APPROVED_SUM = "{sum: \"{{ check.items | select | sum(attribute='sum') }}\"}"
PAY_SUM = f"pay: {{tool: probe_once, input: {APPROVED_SUM}}}\n"


@pytest.mark.parametrize(
    "new",
    [
        PAY_SUM.replace("input:", "when: '{{ check.items | select | length > 0 }}', input:"),
        f"total: {{tool: echo, input: {APPROVED_SUM}}}\n" + PAY.replace("approve", "total"),
    ],
    ids=["condition", "step between"],
)
def test_the_payment_of_the_approved_sum_is_rewritten_and_the_rejections_stand(office, new):
    office.start(CHECK + PAY_SUM, BATCH)
    answer(office, "reject", "reject")
    office.publish(CHECK + new)
    assert "side effects of pay" in office.refusal()
    office.move(confirm=True)
    assert (answer(office, "accept")["status"], payments(office)) == ("succeeded", [30])


def test_the_advice_after_several_rejections_can_be_followed(office):
    office.start(CHECK + PAY_EACH, BATCH)
    answer(office, "reject", "reject")
    office.publish(CHECK + PAY_ALL)
    for body in ({}, {"node": "check[0]"}):
        assert "with a rerun of check." in office.refusal(dry_run=True, **body)
    office.move(confirm=True, node="check")
    assert len(office.tasks()) == 3


@pytest.mark.parametrize(
    ("node", "output"), [("check[0]", {"sum": 10}), ("check", {"items": [{"sum": 10}, None, None]})]
)
def test_an_output_given_by_hand_does_not_replace_a_rejection(office, node, output):
    office.start(CHECK + PAY_SUM, BATCH)
    answer(office, "reject")
    assert "check[0] was rejected" in office.refusal(version=None, node=node, output=output)
    assert (answer(office, "accept", "accept")["status"], payments(office)) == ("succeeded", [50])
