"""Retrying a sub-flow or a loop repeats no effect under a new key, and sets aside nobody's decision."""

import pytest
from django.utils import timezone

PAY = "pay: {tool: probe_repeatable, input: {amount: 5}}"
BROKEN = {"receipt": "{{ input.missing }}"}
FAILURES = {
    "output": (BROKEN, ""),
    "output_schema": ({"v": 1}, "output_schema: {type: object, required: [missing]},"),
    "on_max": ({"v": 1}, "loop: {until: '{{ false }}', max: 1, on_max: review},"),
}


def failed_container(team, nodes, failure="output"):
    """Returns the run, and the prefix of the names of the steps in its container."""
    output, keys = FAILURES[failure]
    inner = team.publish(nodes, output=output)
    run = team.run(f"s: {{flow: {inner}, {keys} review: {{on_error: true}}}}")
    return run, "s[0]." if failure == "on_max" else "s."


def retry_all(team, run):
    body = {"opened_before": timezone.now().isoformat(), "flow": run["flow"]}
    return team.admin.post("/tasks/retry", json=body).json()


def keys(team, run, step):
    return [call["idempotency_key"] for call in team.probe.calls(step, run=run["id"])]


@pytest.mark.parametrize("failure", FAILURES)
def test_a_finished_effect_is_left_alone_in_bulk_and_keeps_its_key_until_a_rerun(team, failure):
    run, inside = failed_container(team, PAY, failure)
    [refusal] = retry_all(team, run)["refused"]
    assert "finished call with a side effect" in refusal["detail"]
    team.decide(team.reviewer, run, "s", "retry")
    team.decide(team.reviewer, run, "s", "retry")
    team.rerun(team.operator, run, "s")
    first, second, third, rerun = keys(team, run, f"{inside}pay")
    assert first == second == third != rerun


def test_a_step_that_a_new_input_restarts_later_keeps_its_key_too(team):
    inner = team.publish("""
        pay: {tool: probe_repeatable, input: {amount: 5}, review: {when: "{{ output and input.n > 9 }}"}}
        send: {tool: probe, needs: [pay], config: {fail: true}}
    """)
    run = team.run(f"s: {{flow: {inner}, input: {{n: 1}}, review: {{on_error: true, editable: [n]}}}}")
    assert retry_all(team, run)["retried"] == 1  # It goes on from its failure, and so does not pay again.
    team.admin.wait(run)
    team.decide(team.reviewer, run, "s", "retry", input={"n": 2})
    first, second = keys(team, run, "s.pay")
    assert first == second


FAILS_ONCE = "a: {tool: probe, input: {v: 500}, config: {fail: 1}, review: {on_error: true}}"


@pytest.mark.parametrize(
    ("failure", "comment"), [("output", ""), ("output_schema", "Again."), ("on_max", "")]
)
def test_a_correction_is_left_alone_in_bulk_and_asked_about_after_a_single_retry(team, failure, comment):
    run, inside = failed_container(team, FAILS_ONCE, failure)
    team.decide(team.reviewer, run, f"{inside}a", "edit", output={"v": 5})
    [refusal] = retry_all(team, run)["refused"]
    assert f"A person has decided {inside}a" in refusal["detail"]
    team.decide(team.admin, run, "s", "retry", comment=comment)
    [task] = team.admin.tasks(run)
    assert (task["node"], task["output"]["v"]) == (f"{inside}a", 500)
    assert [each["action"] for each in task["earlier_answers"]] == ["edit"]
    team.decide(team.admin, run, f"{inside}a", "retry")
    team.decide(team.reviewer, run, f"{inside}a")
    team.decide(team.admin, run, "s", "retry")  # The step now gives what was accepted, so it need not ask.
    assert [task["node"] for task in team.admin.tasks(run)] == ["s"]


def test_an_output_given_by_a_rerun_is_asked_about_although_its_node_has_no_review(team):
    run, _ = failed_container(team, "a: {tool: probe, input: {v: 500}}")
    team.rerun(team.operator, run, "s.a", output={"v": 5})
    team.decide(team.reviewer, run, "s", "retry")
    assert [task["node"] for task in team.admin.tasks(run)] == ["s.a"]


def test_a_rejected_step_does_not_pass_unasked_after_a_retry(team):
    run, _ = failed_container(team, FAILS_ONCE + "\nb: {tool: probe, optional: [a], input: {}}")
    team.decide(team.reviewer, run, "s.a", "reject")
    team.decide(team.admin, run, "s", "retry")
    assert [task["node"] for task in team.admin.tasks(run)] == ["s.a"]


def test_a_bulk_retry_of_runs_leaves_a_correction_alone(team):
    run = team.run(f"s: {{flow: {team.publish(FAILS_ONCE, output=BROKEN)}}}")
    assert team.decide(team.reviewer, run, "s.a", "edit", output={"v": 5})["status"] == "failed"
    assert "A person has decided s.a" in team.retry_in_bulk(team.operator, run)["refused"][run["id"]]
    assert team.admin.wait(run)["steps"]["s.a"]["output"] == {"v": 5}


def test_a_bulk_retry_of_runs_keeps_the_comments_of_a_failed_step(team):
    review = "{when: '{{ output.v == 1 }}', on_error: false, editable: [v]}"
    schema = "{type: object, properties: {v: {maximum: 1}}}"
    run = team.run(f"a: {{tool: probe, input: {{v: 1}}, output_schema: {schema}, review: {review}}}")
    assert (
        team.decide(team.reviewer, run, "a", "retry", input={"v": 2}, comment="More.")["status"] == "failed"
    )
    assert team.retry_in_bulk(team.operator, run)["retried"] == [run["id"]]
    team.admin.wait(run)
    _, sent_back, retried = team.probe.calls("a", run=run["id"])
    assert retried["feedback"] == sent_back["feedback"] != []
