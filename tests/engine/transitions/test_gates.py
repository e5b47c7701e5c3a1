"""Nobody gets round a review that they may not decide alone, or a tool that they may not call."""

import pytest

GATED = """
    total: {tool: probe}
    account: {tool: probe, input: {iban: DE1}}
    gate: {tool: probe, input: {}, needs: [total], review: {before: true, %s, prompt: "{{ total.amount }}?"}}
    pay: {tool: probe_once, needs: [gate], input: {amount: "{{ total.amount }}", to: "{{ account.iban }}"}}
    """


@pytest.mark.parametrize("rule", ["exclude_starter: true", "quorum: 2"])
def test_a_value_given_by_hand_does_not_get_round_a_gate(team, rule):
    run = team.run(GATED % rule, {"amount": 5})
    for node, body in [
        ("gate", {"output": {}}),
        ("gate", {"input": {"amount": 1}}),
        ("pay", {"input": {"amount": 9999}}),
        ("pay", {"output": {}}),
        ("account", {"output": {"iban": "mine"}}),
        ("gate", {"output": {}, "dry_run": True}),
    ]:
        response = team.ask_rerun(team.operator, run, node, **body)
        assert response.status_code == 403, (node, body)
        assert "would get round the review of gate" in response.json()["detail"]
    assert (team.admin.run(run)["status"], team.inputs(run)) == ("waiting", [])


def test_an_exclusion_binds_only_the_starter(team):
    run = team.rerun(team.admin, team.run(GATED % "exclude_starter: true", {"amount": 5}), "gate", output={})
    assert team.inputs(run) == [{"amount": 5, "to": "DE1"}]


def test_a_gate_asks_again_about_a_value_that_only_its_prompt_reads(team):
    run = team.decide(team.reviewer, team.run(GATED % "exclude_starter: true", {"amount": 5}), "gate")
    run = team.rerun(team.operator, run, "total", output={"amount": 9999})
    assert (team.task(run, "gate")["prompt"], len(team.inputs(run))) == ("9999?", 1)


def test_a_gate_in_a_sub_flow_or_a_map_is_not_replaced_with_the_step_that_holds_it(team):
    inner = team.publish("gate: {tool: probe, review: {before: true, quorum: 2}}")
    run = team.run(f"each: {{flow: {inner}, map: [1]}}")
    assert team.ask_rerun(team.admin, run, "each", output={"items": []}).status_code == 403
    assert team.ask_rerun(team.admin, run, "each[0]", output={}).status_code == 403


def test_a_value_given_by_hand_neither_skips_a_gate_nor_meets_its_condition(team):
    nodes = "{risk: {tool: probe}, pay: {tool: probe_once, input: {}, %s}}"
    rule = 'review: {before: "{{ risk.high }}", exclude_starter: true}'
    run = team.rerun(team.operator, team.run(nodes % rule, {"high": True}), "risk", output={"high": False})
    assert (team.task(run, "pay")["reason"], team.inputs(run)) == ("approval", [])

    run = team.run(nodes % 'when: "{{ risk.high }}", review: {before: true, quorum: 2}', {"high": True})
    assert team.ask_rerun(team.operator, run, "risk", output={"high": False}).status_code == 403


def test_an_operator_cannot_change_the_amount_on_a_later_task(team):
    nodes = """
        gate: {tool: probe, review: {before: true, quorum: 2}}
        pay: {tool: probe_once, needs: [gate], config: {fail: 1}, review: {editable: [note]}}
        """
    run = team.run(nodes, {"amount": 5})
    team.decide(team.reviewer, run, "gate")
    team.decide(team.admin, run, "gate")
    assert team.answer(team.admin, run, "pay", "retry", input={"amount": 9999}).status_code == 403
    team.decide(team.admin, run, "pay", "retry", input={"amount": 5, "note": "again"})
    assert [each["amount"] for each in team.inputs(run)] == [5, 5]


@pytest.mark.parametrize(("quorum", "status"), [(2, 200), (3, 403), ("{{ 1 + 2 }}", 403)])
@pytest.mark.parametrize(
    ("check", "answer"),
    [
        ("review: {before: true, quorum: 2}", {"action": "edit", "input": {"amount": 9999}}),
        ("config: {fail: 1}, review: {quorum: 2}", {"action": "retry", "input": {"amount": 9999}}),
        ("config: {fail: 1}, review: {quorum: 2}", {"action": "edit", "output": {"amount": 9999}}),
    ],
    ids=["approval", "retry", "error"],
)
def test_a_later_quorum_changes_the_amount_only_if_it_is_as_large(team, check, answer, quorum, status):
    nodes = f"""
        gate: {{tool: probe, review: {{before: true, quorum: {quorum!r}}}}}
        check: {{tool: probe, needs: [gate], {check}}}
        pay: {{tool: probe_once, needs: [check]}}
        """
    run = team.run(nodes, {"amount": 5})
    for person in (team.reviewer, team.admin, team.operator)[: 2 if quorum == 2 else 3]:
        team.decide(person, run, "gate")
    for person in (team.admin, team.operator):
        assert team.answer(person, run, "check", **answer).status_code == status
    assert team.inputs(team.admin.wait(run)) == ([{"amount": 9999}] if status == 200 else [])


def test_whoever_reruns_needs_the_permissions_of_the_tools(team):
    inner = team.publish("pay: {tool: probe_restricted, config: {key: pay, fail: 1}}")
    nodes = "{total: {tool: probe}, sub: {needs: [total], flow: " + inner + "}}"
    run = team.run(nodes, {"amount": 5}, by=team.admin)
    for node, body in [("sub.pay", {"input": {"amount": 9999}}), ("total", {"output": {"amount": 9999}})]:
        response = team.ask_rerun(team.operator, run, node, **body)
        assert (response.status_code, "billing.refund" in response.text) == (403, True)
    assert "billing.refund" in team.retry_in_bulk(team.operator, run)["refused"][run["id"]]
    assert team.inputs(run) == [{"amount": 5}]
    assert team.rerun(team.admin, run, "sub.pay")["status"] == "succeeded"


def test_an_operator_without_the_permission_approves_but_does_not_rewrite_the_call(team):
    run = team.run("pay: {tool: probe_restricted, review: {before: true}}", {"amount": 5}, by=team.admin)
    assert team.answer(team.operator, run, "pay", "edit", input={"amount": 9999}).status_code == 403
    assert team.inputs(team.decide(team.operator, run, "pay")) == [{"amount": 5}]


def test_a_deadline_cannot_accept_for_a_quorum(team):
    flow = team.definition(
        "pay: {tool: probe, review: {before: true, quorum: 2, deadline: 1, on_deadline: accept}}"
    )
    [fault] = team.admin.put(f"/flows/{flow['name']}", json=flow).json()["detail"]
    assert fault["path"] == "nodes.pay.review.on_deadline"


def test_an_output_for_a_failed_sub_flow_does_not_get_round_the_gate_in_it(team):
    inner = team.publish(
        """
        sum: {tool: echo, input: {amount: "{{ input.amount | float }}"}}
        gate: {tool: echo, needs: [sum], review: {before: "{{ sum.amount > 1000 }}", quorum: 2}}
        """,
        output="{{ gate }}",
    )
    nodes = f"{{ok: {{flow: {inner}, review: {{}}}}, pay: {{tool: probe_once, needs: [ok]}}}}"
    run = team.run(nodes, {"amount": "5,000.00"})
    assert team.answer(team.reviewer, run, "ok", "edit", output={"amount": 5000}).status_code == 403
    team.decide(team.operator, run, "ok", "retry", input={"amount": 5000})
    assert (team.task(run, "ok.gate")["input"], team.inputs(run)) == ({"amount": 5000}, [])


@pytest.mark.parametrize(("amount", "status"), [("fx.amount", 403), ("gate.amount", 200)])
def test_an_output_for_a_failed_step_after_a_gate_may_not_feed_a_payment(team, amount, status):
    nodes = f"""
        gate: {{tool: probe, review: {{before: true, exclude_starter: true}}}}
        fx: {{tool: probe, needs: [gate], config: {{fail: 1}}, review: {{}}}}
        pay: {{tool: probe_once, needs: [fx], input: {{amount: "{{{{ {amount} }}}}"}}}}
        """
    run = team.decide(team.reviewer, team.run(nodes, {"amount": 50}), "gate")
    assert team.answer(team.operator, run, "fx", "edit", output={"amount": 90000}).status_code == status


def test_an_output_for_a_failed_step_before_a_gate_does_not_let_the_gate_pass_unseen(team):
    nodes = "{calc: {tool: probe, config: {fail: 1}, review: {}}, pay: {tool: probe_once, input: {}, %s}}"
    run = team.run(nodes % 'review: {before: "{{ calc.amount > 1000 }}", quorum: 2}')
    team.decide(team.reviewer, run, "calc", "edit", output={"amount": 5})
    assert (team.task(run, "pay")["reason"], team.inputs(run)) == ("approval", [])

    run = team.run(nodes % 'when: "{{ calc.amount > 1000 }}", review: {before: true, exclude_starter: true}')
    assert team.answer(team.operator, run, "calc", "edit", output={"amount": 5}).status_code == 403


def test_no_fallback_goes_past_an_approval_in_a_sub_flow(team):
    inner = team.publish("look: {tool: probe, config: {fail: 1}}")
    outer = team.definition(f"sub: {{flow: {inner}, fallback: {{tool: probe_once, config: {{key: pay}}}}}}")
    team.admin.publish(outer)
    nodes = """
        look: {tool: probe, config: {fail: 1}}
        pay: {tool: probe_once, needs: [look], review: {before: true}}
        """
    team.publish(nodes, name=inner)
    run = team.admin.wait(team.operator.start(outer["name"]))
    assert (run["status"], team.inputs(run)) == ("failed", [])
    assert "would go past the approval" in team.admin.put(f"/flows/{outer['name']}", json=outer).text
