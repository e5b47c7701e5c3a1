"""A finished `once` call is repeated only on an operator's word, and only a person ends a doubt about one."""

import uuid

import pytest

from tests.support.waiting import until


@pytest.mark.parametrize(
    ("node", "inner"),
    [
        ("{tool: probe_once, review: {below: 0.5}}", None),
        ("{tool: probe_once, output_schema: {required: [id]}, review: {}}", None),
        ("{flow: INNER, review: {below: 0.5}}", "pay: {tool: probe_once, config: {key: pay}}"),
        ("{flow: INNER, review: {below: 0.5}}", "pay: {tool: probe_once, config: {key: pay}, map: [1]}"),
    ],
)
def test_a_retry_does_not_repeat_a_finished_call_unless_an_operator_confirms(team, node, inner):
    run = team.run(f"pay: {node.replace('INNER', team.publish(inner) if inner else '')}")
    for user, body, status in [
        (team.reviewer, {}, 409),
        (team.operator, {}, 409),
        (team.reviewer, {"confirm_effects": True}, 403),
    ]:
        assert team.answer(user, run, "pay", "retry", **body).status_code == status
    assert len(team.inputs(run)) == 1
    assert len(team.inputs(team.decide(team.operator, run, "pay", "retry", confirm_effects=True))) == 2


def test_a_failed_sub_flow_goes_on_from_its_failure_but_not_with_another_input(team):
    inner = team.publish(
        "{pay: {tool: probe_once, config: {key: pay}}, tell: {tool: probe, needs: [pay], config: {fail: 1}}}"
    )
    run = team.run(f"sub: {{flow: {inner}, review: {{editable: [n]}}}}", {"n": 1})
    assert team.answer(team.reviewer, run, "sub", "retry", input={"n": 2}).status_code == 409
    assert team.decide(team.reviewer, run, "sub", "retry")["status"] == "succeeded"
    assert team.inputs(run) == [{"n": 1}]


def test_no_fallback_pays_again_because_the_first_answer_broke_the_schema(team):
    spare = "{tool: probe_once, config: {key: pay}}"
    run = team.run(f"pay: {{tool: probe_once, output_schema: {{required: [id]}}, fallback: {spare}}}")
    assert (run["error"]["kind"], len(team.inputs(run))) == ("validation", 1)


def test_a_call_that_a_rerun_skipped_still_needs_confirming_the_next_time(team):
    run = team.run('{a: {tool: probe}, pay: {tool: probe_once, when: "{{ a.go }}"}}', {"go": True})
    team.rerun(team.operator, run, "a", output={"go": False})
    response = team.ask_rerun(team.operator, run, "a", output={"go": True}, confirm_effects=False)
    assert (response.status_code, len(team.inputs(run))) == (409, 1)


@pytest.mark.parametrize("ending", ["failed", "cancelled"])
@pytest.mark.parametrize(
    ("action", "body", "status"),
    [("edit", {"output": {"id": 1}}, "succeeded"), ("retry", {}, "cancelled"), ("reject", {}, "failed")],
)
def test_an_unknown_outcome_stays_open_after_its_run_ends(team, ending, action, body, status):
    gate = uuid.uuid4().hex
    run = team.start(f"""
        pay: {{tool: probe_once, config: {{doubt: 1}}}}
        other: {{tool: probe, config: {{gate: {gate}, fail: 1}}}}
        """)
    task = team.task(run, "pay")
    team.probe.open(gate) if ending == "failed" else team.operator.post(f"/runs/{run['id']}/cancel")
    assert team.admin.wait(run, ending)["steps"]["pay"]["status"] == "waiting"
    assert [each["id"] for each in team.admin.tasks(run)] == [task["id"]]
    run = team.decide(team.reviewer, run, "pay", action, **body)
    assert (run["status"], run["steps"]["pay"]["status"], len(team.inputs(run))) == (ending, status, 1)


@pytest.mark.parametrize("more", ["", ", safe_to_repeat: true"])
def test_a_call_that_falls_in_doubt_after_a_cancel_gets_its_task(team, more):
    gate = uuid.uuid4().hex
    run = team.start(
        f"pay: {{tool: probe_once, retry: {{attempts: 2}}, config: {{gate: {gate}, doubt: 1{more}}}}}"
    )
    until(lambda: team.inputs(run))
    team.operator.post(f"/runs/{run['id']}/cancel")
    team.probe.open(gate)
    assert (team.task(run, "pay")["reason"], len(team.inputs(run))) == ("unknown_outcome", 1)


def test_a_rerun_of_an_earlier_step_does_not_end_a_doubt(team):
    run = team.run("{a: {tool: probe}, pay: {tool: probe_once, needs: [a], config: {doubt: 1}}}")
    response = team.ask_rerun(team.operator, run, "a")
    assert (response.status_code, "outcome of pay is unknown" in response.text) == (409, True)


@pytest.mark.parametrize("action", ["reject", "accept"])
def test_no_deadline_answers_an_unknown_outcome(team, action):
    review = f"review: {{deadline: 0.05, on_deadline: {action}}}"
    later = "later: {tool: wait, config: {seconds: 0.5}}"
    run = team.run(f"{{pay: {{tool: probe_once, config: {{doubt: 1}}, {review}}}, {later}}}")
    assert (run["status"], run["steps"]["later"]["status"]) == ("waiting", "succeeded")
    assert team.task(run, "pay")["overdue"]


@pytest.mark.parametrize(("failing", "status"), [("pay", "succeeded"), ("book", "failed")])
def test_a_sub_flow_falls_back_to_another_payment_only_if_it_has_made_none(team, failing, status):
    inner = team.definition("{pay: {tool: probe_once}, book: {tool: probe, needs: [pay]}}")
    inner["nodes"][failing]["config"] = {"fail": 1}
    run = team.run(f"sub: {{flow: {team.admin.publish(inner)}, fallback: {{tool: probe_once}}}}")
    assert (run["status"], len(team.inputs(run, "sub"))) == (status, failing == "pay")


@pytest.mark.parametrize("nested", [False, True])
def test_an_item_that_has_only_moved_keeps_its_payment_or_its_rejection(team, nested):
    pay = 'tool: probe_once, config: {key: pay}, review: {before: "{{ %s.amount > 1000 }}"}'
    node = f"flow: {team.publish('pay: {' + pay % 'input' + '}')}" if nested else pay % "item"
    bad, *good = [{"amount": amount} for amount in (5000, 1, 2, 3)]
    run = team.run(
        f'{{list: {{tool: echo}}, each: {{map: "{{{{ list.all }}}}", {node}}}}}', {"all": [bad, *good]}
    )
    team.decide(team.reviewer, run, "each[0].pay" if nested else "each[0]", "reject")
    run = team.rerun(team.operator, run, "list", output={"all": [*good, bad]})
    assert (run["error"]["kind"], run["error"]["node"][:7]) == ("rejected", "each[3]")
    run = team.rerun(team.operator, run, "list", output={"all": [{"amount": 4}, *good[::-1]]})
    assert (run["status"], sorted(each["amount"] for each in team.inputs(run))) == ("succeeded", [1, 2, 3, 4])


def test_a_bulk_confirmation_covers_the_failure_that_was_seen_once(team):
    nodes = "pay: {tool: probe_once, output_schema: {type: object, required: [missing]}}"
    run, other = team.run(nodes), team.run(nodes)

    def retry(run, **body):
        answer = team.operator.post("/runs/retry", json={"ids": [run["id"]], "confirm_effects": True, **body})
        assert team.admin.wait(run)["status"] == "failed"
        return answer.json()

    previews = retry(run)["previews"]
    assert len(team.inputs(run)) == 1
    assert retry(run, previews=previews)["retried"] == [run["id"]]
    assert "failed again" in retry(run, previews=previews)["refused"][run["id"]]
    assert retry(other, previews={other["id"]: previews[run["id"]]})["retried"] == []
    assert (len(team.inputs(run)), len(team.inputs(other))) == (2, 1)


@pytest.mark.parametrize("node", ["pay", "order"])
@pytest.mark.parametrize("edited", [False, True])
def test_a_confirmed_rerun_that_is_sent_twice_pays_once(team, node, edited):
    run = team.run("{order: {tool: echo}, pay: {tool: probe_once, needs: [order]}}")
    edit = {"input" if node == "pay" else "output": {"amount": 9}} if edited else {}

    def rerun(**body):
        body |= {"node": node, "confirm_effects": True, **edit}
        answer = team.operator.post(f"/runs/{run['id']}/rerun", json=body)
        assert team.admin.wait(run)["status"] == "succeeded"
        return answer

    unseen = rerun()
    assert (unseen.status_code, len(team.inputs(run))) == (409, 1)
    assert "dry_run" in unseen.text and "preview" in unseen.text
    preview = rerun(dry_run=True).json()["preview"]
    assert [rerun(preview=preview).status_code for _ in range(2)] == [200, 409]
    assert len(team.inputs(run)) == 2
