"""Moving runs to another version of their flow, through the API, with a runner in this process."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse
from ruamel.yaml import YAML

from engine.models import AuditEntry, EarlierResult, EventWait
from engine.runner import execute_batch
from tests.support.model import calls

READ = "read: {tool: probe, input: {sum: '{{ input.sum }}'}}\n"
APPROVE = "approve: {tool: probe, input: {sum: '{{ read.sum }}'}, review: {before: true}}\n"
GATE = APPROVE.replace("before: true", "before: true, quorum: 2")
PAY = "pay: {tool: probe_once, input: {sum: '{{ approve.sum }}'}}\n"
TELL = "tell: {tool: probe, input: {text: 'Paid {{ pay.sum }}'}}\n"
TYPO = TELL.replace("pay.sum", "pay.summ")
PLAIN_PAY = "pay: {tool: probe_once, input: {sum: '{{ read.sum }}'}}\n"
EXTRA = "extra: {tool: probe}\n"


class Office:
    """One flow, and its latest run."""

    def __init__(self, api_as, probe):
        self.admin, self.operator, self.reviewer = map(api_as, ("admin", "operator", "reviewer"))
        self.probe = probe

    def publish(self, nodes, name="invoice", **keys):
        self.admin.publish({"name": name, "nodes": YAML(typ="safe", pure=True).load(nodes), **keys})

    def start(self, nodes, input=None, **keys):
        self.publish(nodes, **keys)
        self.id = self.operator.start("invoice", input or {"sum": 5})["id"]
        return self.settle()

    def settle(self):
        execute_batch()
        return self.admin.run(self.id)

    def tasks(self):
        return self.admin.tasks(self.id)

    def decide(self, action="accept", by=None, **body):
        (by or self.reviewer).decide(self.tasks()[0], action, **body)
        return self.settle()

    def ask(self, **body):
        return self.operator.post(f"/runs/{self.id}/rerun", json={"version": "latest", **body})

    def preview(self, **body):
        response = self.ask(dry_run=True, **body)
        assert response.status_code == 200, response.text
        return response.json()

    def move(self, confirm=False, **body):
        confirmation = (
            {"confirm_effects": True, "preview": self.preview(**body)["preview"]} if confirm else {}
        )
        response = self.ask(**body, **confirmation)
        assert response.status_code == 200, response.text
        return self.settle()

    def refusal(self, status=409, **body):
        before, response = self.admin.run(self.id), self.ask(**body)
        assert response.status_code == status, response.text
        assert self.admin.run(self.id) == before
        return response.text

    def calls(self, *steps):
        return [self.probe.count(step) for step in steps]


@pytest.fixture
def office(transactional_db, api_as, probe):
    return Office(api_as, probe)


def test_a_typo_after_an_approval_is_mended_and_nobody_approves_or_pays_again(office):
    office.start(READ + APPROVE + PAY + TYPO)
    failed = office.decide()
    assert failed["status"] == "failed"
    office.publish(READ + APPROVE + PAY + TELL)
    impact = office.preview()
    assert (impact["affected"], impact["effects"], impact["decisions"]) == (["tell"], [], [])
    assert office.settle() == failed
    run = office.move(preview=impact["preview"])
    assert (run["status"], run["version"], run["output"]) == ("succeeded", 2, {"tell": {"text": "Paid 5"}})
    assert office.calls("read", "approve", "pay", "tell") == [1, 1, 1, 1]
    assert AuditEntry.objects.get(event="run.moved").subject == "version 2"
    assert "already" in office.refusal(preview=impact["preview"])


def test_an_unchanged_task_keeps_its_claim_and_its_answers(office):
    office.start(READ + GATE + PAY + TYPO)
    office.decide()
    assert office.admin.post(f"/tasks/{office.tasks()[0]['id']}/claim").status_code == 200
    tasks = office.tasks()
    office.publish(READ.replace("probe,", "probe, config: {key: again},") + GATE + PAY + TELL)
    assert [each["node"] for each in office.preview()["decisions"]] == ["approve"]  # If `read` changes.
    assert office.move()["status"] == "waiting"
    assert office.tasks() == tasks
    assert office.decide(by=office.admin)["status"] == "succeeded"


def test_an_approval_does_not_carry_to_a_changed_input(office):
    guarded = (
        "pay: {tool: probe_once, config: {fail: 1}, input: {sum: 5}, review: {before: true, on_error: false}}"
    )
    office.start(guarded)
    office.decide()
    office.publish(guarded.replace("sum: 5", "sum: 50"))
    assert [each["action"] for each in office.preview()["decisions"]] == ["accept"]
    assert office.move(confirm=True)["status"] == "waiting"
    assert (office.tasks()[0]["input"], office.calls("pay")) == ({"sum": 50}, [1])


def test_an_unchanged_failed_step_keeps_its_approval_and_its_idempotency_key(office):
    guarded = "pay: {tool: probe_once, config: {fail: 1}, review: {before: true, on_error: false}}\n"
    office.start(guarded)
    office.decide()
    office.publish(guarded + EXTRA)
    assert office.preview()["decisions"] == []
    assert office.move(confirm=True)["status"] == "succeeded"
    first, second = office.probe.calls("pay")
    assert first["idempotency_key"] == second["idempotency_key"]


@pytest.mark.parametrize(
    ("nodes", "step"),
    [
        (READ + PLAIN_PAY.replace("probe_once,", "probe_once, config: {output: {a: 1}},"), "pay"),
        (READ + PLAIN_PAY.replace("pay:", "transfer:"), "transfer"),
        (READ + "pay: {flow: inner, input: {sum: '{{ read.sum }}'}}", "pay"),
        (READ + "pay: {tool: probe_once, map: ['{{ read }}']}", "pay"),
        (READ + PLAIN_PAY.replace("}}\n", "}, loop: {until: true, max: 2}}\n"), "pay"),
        (READ.replace("probe,", "probe, config: {output: {sum: 6}},") + PLAIN_PAY, "pay"),
        (READ + PLAIN_PAY.replace("probe_once,", "probe_once, output_schema: {required: [id]},"), "pay"),
        (
            READ + PLAIN_PAY.replace("probe_once,", "probe_once, when: false,") + "other: {tool: probe_once}",
            "other",
        ),
    ],
    ids=["config", "renamed", "sub-flow", "map", "loop", "upstream", "schema", "switched-off"],
)
def test_a_finished_payment_is_repeated_only_with_a_confirmed_preview(office, nodes, step):
    office.publish("send: {tool: probe_once}", "inner")
    office.start(READ + PLAIN_PAY)
    office.publish(nodes)
    assert office.preview()["effects"] == [step]
    assert step in office.refusal()
    assert "preview" in office.refusal(confirm_effects=True)
    assert office.move(confirm=True)["version"] == 2


@pytest.mark.parametrize("restored", ["pay", "transfer"])
def test_a_payment_that_was_removed_and_comes_back_needs_a_confirmation(office, restored):
    office.start(READ + PLAIN_PAY)
    office.publish(READ)
    assert office.preview()["removed"] == ["pay"]
    assert office.move()["steps"].keys() == {"read"}
    assert EarlierResult.objects.filter(step="pay").count() == 1
    office.publish(READ + PLAIN_PAY.replace("pay:", f"{restored}:"))
    assert restored in office.refusal()
    assert "pay" in office.refusal(version=1)


def test_a_renamed_payment_can_be_given_its_result(office):
    office.start(READ + PLAIN_PAY)
    office.publish(READ + PLAIN_PAY.replace("pay:", "transfer:"))
    assert office.move(node="transfer", output={"sum": 5})["output"] == {"transfer": {"sum": 5}}
    assert office.calls("pay", "transfer") == [1, 0]


def test_a_confirmed_payment_is_not_repeated_if_its_input_comes_out_the_same(office):
    office.start(READ + PLAIN_PAY)
    office.publish(READ.replace("probe,", "probe, config: {output: {note: 1}},") + PLAIN_PAY)
    assert office.move(confirm=True)["status"] == "succeeded"
    assert office.calls("read", "pay") == [2, 1]


def test_a_publish_after_the_dry_run_outdates_its_preview(office):
    office.start(READ + PLAIN_PAY)
    office.publish(READ + PLAIN_PAY.replace("read.sum", "read.sum + 1"))
    seen = office.preview()
    office.publish(READ + PLAIN_PAY.replace("read.sum", "read.sum * 100"))
    assert "preview" in office.refusal(confirm_effects=True, preview=seen["preview"])
    office.move(version=seen["version"], confirm_effects=True, preview=seen["preview"])
    assert [call["input"] for call in office.probe.calls("pay")] == [{"sum": 5}, {"sum": 6}]


def test_a_new_approval_holds_a_step_that_has_not_run_and_leaves_a_finished_one(office):
    office.start(READ + APPROVE + PAY)
    asking = "review: {before: '{{ risk.sum > 1 }}'}, input:"
    office.publish((READ + PAY).replace("input:", asking) + APPROVE + "risk: {tool: probe}")
    office.move()
    assert office.decide()["status"] == "waiting"
    assert [task["node"] for task in office.tasks()] == ["pay"]
    assert office.calls("read", "pay") == [1, 0]


def test_a_stricter_policy_asks_again_about_the_same_result(office):
    check = "check: {tool: probe_once, review: {when: '{{ output.sum > 1 }}'}}\n"
    check += "ship: {tool: probe_once, needs: [check]}"
    office.start(check)
    (before,) = office.tasks()
    office.publish(check.replace("review: {", "review: {quorum: 2, "))
    office.move()
    (after,) = office.tasks()
    assert (after["id"] != before["id"], after["output"], office.calls("check")) == (True, {"sum": 5}, [1])
    assert office.decide()["status"] == "waiting"


@pytest.mark.parametrize(
    "nodes",
    [
        READ + PLAIN_PAY,
        READ + APPROVE + PAY,
        READ + GATE + PLAIN_PAY,
        READ + GATE.replace("probe,", "probe, when: false,") + PAY,
        READ + GATE.replace("before: true", "before: false") + PAY,
    ],
    ids=["removed", "quorum", "unneeded", "skipped", "never-asks"],
)
def test_a_move_does_not_get_round_a_gate(office, nodes):
    office.start(READ + GATE + PAY)
    office.publish(nodes)
    assert "get round" in office.refusal(403)


def test_a_gate_whose_condition_has_changed_asks_all_the_same(office):
    office.start(READ.replace("input.sum", "input.summ") + GATE + PAY)
    office.publish(READ + GATE.replace("before: true", "before: '{{ read.sum > 100 }}'") + PAY)
    assert office.move()["status"] == "waiting"


def test_a_passed_gate_bars_only_the_way_back_to_a_version_without_it(office):
    office.publish(READ + APPROVE + PAY)
    office.start(READ + GATE + PAY)
    office.decide()
    office.decide(by=office.admin)
    assert "get round" in office.refusal(403, version=1)
    office.publish(READ + APPROVE + PAY + TELL)
    assert office.move()["status"] == "succeeded"


def test_a_rejection_that_ended_the_run_stands_until_its_step_is_named(office):
    office.start(READ + APPROVE + PAY)
    office.decide("reject")
    office.publish(READ + APPROVE + PLAIN_PAY.replace("probe_once,", "probe_once, optional: [approve],"))
    assert "approve was rejected" in office.refusal()
    assert office.move(node="approve")["status"] == "waiting"


def test_a_no_that_is_an_outcome_stands_and_can_still_be_read(office):
    asking = READ + APPROVE.replace("before: true", "before: true, on_reject: skip")
    sorry = "sorry: {tool: probe, when: \"{{ run.decisions.approve.action == 'reject' }}\", "
    sorry += "input: {why: '{{ %s }}'}}\n"
    office.start(asking + PAY + sorry % "input.nothing")
    assert office.decide("reject", comment="Too dear")["status"] == "failed"
    for nodes in (READ + PLAIN_PAY, asking + PLAIN_PAY, asking + PLAIN_PAY.replace("pay:", "transfer:")):
        office.publish(nodes)
        assert "approve was rejected" in office.refusal()
    office.publish(asking + PAY + sorry % "run.decisions.approve.comment")
    assert office.move()["output"] == {"sorry": {"why": "Too dear"}}
    assert office.calls("pay", "transfer") == [0, 0]


def test_whoever_decided_before_the_move_is_excluded_after_it(office):
    second = "second: {tool: probe, needs: [approve], review: {before: true}}\n"
    office.start(READ + APPROVE + second)
    office.decide()
    office.publish(READ + APPROVE + second.replace("true", "true, exclude_deciders_of: [approve]"))
    office.move()
    decision = f"/tasks/{office.tasks()[0]['id']}/decision"
    assert office.reviewer.post(decision, json={"action": "accept"}).status_code in (403, 404)
    office.publish(READ + APPROVE + second)
    assert "get round" in office.refusal(403)


def test_a_move_takes_the_current_sub_flows_and_keeps_what_they_have_done(office):
    office.publish(READ + APPROVE + PAY + TYPO, "inner")
    office.start("each: {flow: inner, map: [{sum: 1}, {sum: 2}], review: {before: true, on_error: false}}")
    while office.tasks():
        office.decide()
    office.publish(READ + APPROVE + PAY + TELL, "inner")
    assert office.preview()["decisions"] == []
    office.move()
    while tasks := office.tasks():  # The failure cancelled the other item's, which has come back.
        assert tasks[0]["node"].startswith("each[1]") or office.calls("each[0].pay") == [0]
        office.decide()
    assert (office.settle()["status"], office.calls("each[0].pay", "each[1].pay")) == ("succeeded", [1, 1])


def test_items_keep_their_results_when_the_list_is_reordered(office):
    office.start("pay: {tool: probe_once, map: [1, 2, 3]}")
    office.publish("pay: {tool: probe_once, map: [3, 1, 2, 4]}")
    assert (office.preview()["affected"], office.preview()["effects"]) == (["pay[3]"], [])
    assert [each["item"] for each in office.move()["output"]["pay"]["items"]] == [3, 1, 2, 4]


def test_a_wait_for_an_event_goes_on_or_ends_with_its_node(office):
    wait = "paid: {tool: event, config: {name: paid}, input: {key: a}}\n"
    office.start(wait)
    office.publish(wait + EXTRA)
    assert office.preview()["affected"] == ["extra"]
    office.move()
    assert EventWait.objects.count() == 1
    office.publish(EXTRA)
    assert (office.move()["status"], EventWait.objects.count()) == ("succeeded", 0)


def test_a_renamed_step_takes_the_event_that_the_run_has_had(office):
    wait = "paid: {tool: event, config: {name: paid}, input: {key: a}}\n"
    office.start(wait)
    office.operator.post("/events", json={"name": "paid", "key": "a", "data": {"n": 1}})
    assert office.settle()["status"] == "succeeded"
    office.publish(wait.replace("paid:", "settled:"))
    office.move()
    assert office.settle()["output"]["settled"]["data"] == {"n": 1}


def test_an_unknown_outcome_stays_open_and_cannot_be_replaced(office):
    pay = "pay: {tool: probe_once, config: {doubt: 1}}\n"
    office.start(pay)
    tasks = office.tasks()
    office.publish(EXTRA)
    assert "unknown" in office.refusal()
    office.publish(pay + EXTRA)
    assert (office.move()["status"], office.tasks()) == ("waiting", tasks)


def test_the_new_schema_refuses_or_completes_the_input(office):
    office.start(READ)
    office.publish(READ, input_schema={"type": "object", "required": ["iban"]})
    assert "iban" in office.refusal()
    office.publish(READ + EXTRA, input_schema={"type": "object", "properties": {"iban": {"default": "none"}}})
    run = office.move()
    assert run["input"] == run["output"]["extra"] == {"sum": 5, "iban": "none"}


def test_a_succeeded_run_goes_on_only_if_something_changes(office):
    before = office.start(READ)
    office.publish(READ, description="Pays.")
    assert office.move() == before | {"version": 2}
    office.publish(READ, output={"paid": "{{ read.sum }}"})
    assert (office.move()["output"], office.calls("read")) == ({"paid": 5}, [1])


def test_a_cancelled_run_goes_on_and_its_task_reopens(office):
    office.start(READ + APPROVE + PAY)
    (task,) = office.tasks()
    office.operator.post(f"/runs/{office.id}/cancel")
    office.publish(READ + APPROVE + PAY + TELL)
    office.move()
    assert office.tasks()[0]["id"] == task["id"]


def test_the_task_of_a_removed_node_closes_and_can_still_be_opened(office, client, users):
    office.start(READ + APPROVE)
    (task,) = office.tasks()
    office.publish(EXTRA)
    assert (office.move()["status"], office.tasks()) == ("succeeded", [])
    assert office.reviewer.get(f"/tasks/{task['id']}").json()["status"] == "closed"
    assert office.reviewer.post(f"/tasks/{task['id']}/decision", json={"action": "accept"}).status_code == 409
    assert office.reviewer.run(office.id)["steps"]["extra"].get("output") is None
    for user in ("reviewer", "operator"):
        client.force_login(users[user])
        for path in (reverse("review:task", args=[task["id"]]), f"/runs/{office.id}/", "/runs/"):
            assert client.get(path).status_code == 200, path


def test_a_move_shows_an_earlier_queue_no_further_steps(office):
    office.start(READ + APPROVE)
    office.decide()
    secret = APPROVE.replace("before: true}", "before: true, queue: payroll}, needs: [extra]")
    office.publish(READ + EXTRA + secret)
    assert "would come to see extra" in office.refusal()


@pytest.mark.parametrize(
    "body",
    [
        {"version": 9},
        {"version": 2**70},
        {"version": True},
        {"version": "2"},
        {"version": None},
        {"output": {}},
    ],
)
def test_a_bad_request_is_refused(office, body):
    office.start(READ)
    office.publish(READ + EXTRA)
    office.refusal(422, **body)


def test_a_bulk_retry_moves_each_run_and_confirms_each_by_its_preview(office):
    office.start(READ + PLAIN_PAY + TYPO)
    office.publish(READ + PLAIN_PAY + TELL)
    office.publish(READ + PLAIN_PAY.replace("read.sum", "read.sum + 1") + TELL)
    ids = [office.id]

    def retry(**body):
        return office.operator.post("/runs/retry", json={"ids": ids, **body}).json()

    assert "no version 9" in retry(version=9)["refused"][office.id]
    previews = retry(version="latest")["previews"]
    assert retry(version=2, confirm_effects=True, previews=previews)["retried"] == []
    assert retry(version="latest", confirm_effects=True, previews=previews)["retried"] == ids
    assert (office.settle()["status"], office.calls("pay")) == ("succeeded", [2])


def test_a_bulk_retry_discards_no_decision(office):
    office.start(READ + APPROVE + PAY + TYPO)
    office.decide()
    office.publish(READ + APPROVE.replace("read.sum", "read.sum + 1") + PAY + TELL)
    answer = office.operator.post("/runs/retry", json={"ids": [office.id], "version": "latest"}).json()
    assert "A person has decided approve" in answer["refused"][office.id]


def test_an_agent_keeps_its_conversation_unless_it_is_told_something_else(office, model):
    model.script = [calls(("probe_once", {"sum": 5})), calls(("probe", {})), "Done."]
    tools = "{probe_once: {}, probe: {review: {before: true}}}"
    agent = (
        f"help: {{tool: agent, input: {{prompt: Pay}}, config: {{model: m, max_turns: 5, tools: {tools}}}}}"
    )
    office.start(agent)
    tasks = office.tasks()
    office.publish(agent.replace("max_turns: 5", "max_turns: 9"))
    assert (office.move()["status"], office.tasks()) == ("waiting", tasks)
    assert (office.decide()["status"], len(model.requests)) == ("succeeded", 3)
    office.publish(agent.replace("max_turns: 5", "max_turns: 7"))
    assert office.preview()["affected"] == []
    for other in (agent.replace("prompt: Pay", "prompt: Refund"), agent.replace("model: m", "model: n")):
        office.publish(other)
        assert "side effects of help" in office.refusal()
    assert office.calls("help[1][0]") == [1]


def test_moving_a_large_run_takes_few_queries_and_leaves_its_items_alone(office):
    office.publish("a: {tool: echo}", "inner")
    items = "each: {flow: inner, map: '{{ range(input.sum) }}'}\n"
    office.start(items, {"sum": 300})
    office.publish("a: {tool: echo, description: Echoes.}", "inner")
    office.publish(items + EXTRA)
    with CaptureQueriesContext(connection) as queries:
        assert office.preview()["affected"] == ["extra"]
    assert len(queries) < 30
    assert (office.move()["status"], EarlierResult.objects.count()) == ("succeeded", 0)
