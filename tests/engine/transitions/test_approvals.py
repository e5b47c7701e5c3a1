"""`review.before` as a condition, and what becomes of rejections and corrections when a step is rerun."""

import pytest

OVER_1000 = 'pay: {tool: probe_once, review: {before: "{{ input.total > 1000 }}"}, fallback: {output: {}}}'


def test_before_asks_first_when_its_condition_holds(team):
    small, large = team.run(OVER_1000, {"total": 1000}), team.run(OVER_1000, {"total": 1001})
    assert (small["status"], team.inputs(small)) == ("succeeded", [{"total": 1000}])
    assert (team.task(large, "pay")["reason"], team.inputs(large)) == ("approval", [])
    assert team.inputs(team.decide(team.reviewer, large, "pay")) == [{"total": 1001}]


def test_a_condition_that_cannot_be_read_neither_pays_nor_falls_back(team):
    run = team.run(OVER_1000, {"total": "1,250.00"})
    assert (team.task(run, "pay")["error"]["kind"], team.inputs(run)) == ("expression", [])


def test_an_input_given_by_hand_is_approved_whatever_the_condition(team):
    run = team.rerun(team.operator, team.run(OVER_1000, {"total": 5}), "pay", input={"total": 9999})
    assert (team.task(run, "pay")["input"], len(team.inputs(run))) == ({"total": 9999}, 1)


def test_before_reads_each_tool_call(team):
    policy = '{tool: probe_once, config: {key: pay}, review: {before: "{{ item.arguments.total > 1000 }}"}}'
    calls = [{"id": str(n), "function": {"name": "pay", "arguments": {"total": n}}} for n in (5, 5000)]
    run = team.run(f"do: {{tool: tool_calls, config: {{tools: {{pay: {policy}}}}}}}", {"tool_calls": calls})
    assert (team.task(run, "do[1]")["reason"], team.inputs(run)) == ("approval", [{"total": 5}])


@pytest.mark.parametrize(
    ("node", "when", "refused"),
    [
        ("tool: probe_once", "{{ input.total > 1000 }}", True),
        ("tool: http, config: {url: 'https://pay.example', method: POST}", "{{ input.total > 1000 }}", True),
        ("flow: INNER", "{{ input.total > 1000 }}", True),
        ("tool: probe_once", "{{ output.total != input.total }}", False),
        ("tool: probe", "{{ input.total > 1000 }}", False),
    ],
)
def test_a_rule_that_would_ask_too_late_is_refused(team, node, when, refused):
    node = node.replace("INNER", team.publish("pay: {tool: probe_once}"))
    flow = team.definition(f'pay: {{{node}, review: {{when: "{when}"}}}}')
    response = team.admin.put(f"/flows/{flow['name']}", json=flow)
    assert (response.status_code == 422, "`before`" in response.text) == (refused, refused)


def test_a_bulk_retry_leaves_rejections_alone_and_lists_tell_them_apart(team):
    flow = team.publish("pay: {tool: probe_once, config: {fail: 1}, review: {before: true, on_error: false}}")
    fraud, broken = (team.operator.start(flow) for _ in range(2))
    team.decide(team.reviewer, fraud, "pay", "reject", comment="Fraud")
    team.decide(team.reviewer, broken, "pay")
    for rejected, run in (("true", fraud), ("false", broken)):
        listed = team.operator.get("/runs", params={"flow": flow, "rejected": rejected}).json()["items"]
        assert [each["id"] for each in listed] == [run["id"]]
    assert team.reviewer.get("/runs", params={"rejected": "true"}).status_code == 403

    result = team.retry_in_bulk(team.operator, fraud, broken)
    assert (result["retried"], "was rejected" in result["refused"][fraud["id"]]) == ([broken["id"]], True)
    assert team.admin.tasks(fraud) == []

    team.rerun(team.operator, fraud, "pay")
    [earlier] = team.task(fraud, "pay")["earlier_answers"]
    assert (earlier["by"], earlier["action"], earlier["comment"]) == ("reviewer", "reject", "Fraud")


def test_an_objection_that_a_cancel_overtook_is_shown_when_the_task_reopens(team):
    run = team.run("{a: {tool: probe}, pay: {tool: probe_once, review: {before: true, quorum: 2}}}")
    team.decide(team.reviewer, run, "pay", "reject", comment="Fraud")
    team.operator.post(f"/runs/{run['id']}/cancel")
    team.rerun(team.operator, run, "a")
    assert [each["comment"] for each in team.task(run, "pay")["earlier_answers"]] == ["Fraud"]


def test_a_rejected_approval_is_asked_again_even_below_its_condition(team):
    nodes = '{a: {tool: probe}, pay: {tool: probe_once, review: {before: "{{ a.total > 1000 }}"}}}'
    run = team.decide(team.reviewer, team.run(nodes, {"total": 5000}), "pay", "reject")
    run = team.rerun(team.operator, run, "a", output={"total": 999})
    assert (team.task(run, "pay")["reason"], team.inputs(run)) == ("approval", [])


def test_an_input_corrected_by_a_rerun_holds_until_its_source_changes(team):
    run = team.run("{a: {tool: probe}, pay: {tool: probe_once, needs: [a], config: {fail: 4}}}", {"n": 1})
    team.rerun(team.operator, run, "pay", input={"n": 2})
    team.rerun(team.operator, run, "pay")
    team.retry_in_bulk(team.operator, run)
    team.admin.wait(run)
    team.rerun(team.operator, run, "a")
    team.rerun(team.operator, run, "a", output={"n": 7})
    assert [each["n"] for each in team.inputs(run)] == [1, 2, 2, 2, 2, 7]


def test_an_input_corrected_by_an_approval_is_what_a_rerun_asks_about(team):
    run = team.run("pay: {tool: probe_once, review: {before: true, editable: [n]}}", {"n": 900})
    team.decide(team.reviewer, run, "pay", "edit", input={"n": 90})
    assert team.task(team.rerun(team.operator, run, "pay"), "pay")["input"] == {"n": 90}


def test_a_rerun_is_refused_if_a_person_decided_after_its_preview(team):
    run = team.run("{a: {tool: probe, review: {when: true}}, b: {tool: human, needs: [a]}}", {"n": 1})
    old = team.ask_rerun(team.operator, run, "a", dry_run=True).json()
    team.decide(team.reviewer, run, "a", "edit", output={"n": 2}, comment="Was 2")
    assert team.ask_rerun(team.operator, run, "a", output={"n": 3}, preview=old["preview"]).status_code == 409
    assert team.admin.run(run)["steps"]["a"]["output"] == {"n": 2}

    new = team.ask_rerun(team.operator, run, "a", dry_run=True).json()
    assert new["decisions"] == [{"node": "a", "by": "reviewer", "action": "edit", "comment": "Was 2"}]
    team.rerun(team.operator, run, "a", output={"n": 3}, preview=new["preview"])
    assert team.ask_rerun(team.operator, run, "a", output={"n": 3}, preview=new["preview"]).status_code == 409


def test_a_preview_names_who_has_answered_for_a_quorum_but_not_how(team):
    run = team.run("pay: {tool: probe_once, review: {before: true, quorum: 2}}")
    team.decide(team.reviewer, run, "pay", "reject", comment="No")
    preview = team.ask_rerun(team.operator, run, "pay", dry_run=True).json()
    assert preview["decisions"] == [{"node": "pay", "by": "reviewer", "action": None, "comment": ""}]


def test_a_bulk_retry_does_not_claim_to_retry_a_run_that_its_output_failed(team):
    run = team.run("a: {tool: probe}", output={"x": "{{ a.missing }}"})
    assert "the flow's `output` did" in team.retry_in_bulk(team.operator, run)["refused"][run["id"]]


def test_a_retry_with_another_input_needs_approval(team):
    node = (
        'pay: {tool: probe_once, config: {fail: 1}, review: {before: "{{ input.n > 1000 }}", editable: [n]}}'
    )
    run = team.decide(team.reviewer, team.run(node, {"n": 5}), "pay", "retry", input={"n": 9000})
    assert (team.task(run, "pay")["reason"], team.inputs(run)) == ("approval", [{"n": 5}])
