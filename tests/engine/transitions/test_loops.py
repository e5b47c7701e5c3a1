"""Loops, through the API of a deployment in each mode."""

import pytest

from tests.support.waiting import until

COUNT = """
count:
  tool: %s
  input: {n: 0, stop: "{{ input.stop }}"}
  loop: {until: "{{ output.n >= output.stop }}", next: {n: "{{ output.n + 1 }}"}, max: 4, on_max: %s}
  %s
after: {tool: probe, input: {n: "{{ count.n }}"}}
"""


def count(team, stop, tool="probe", on_max="fail", more=""):
    return team.run(COUNT % (tool, on_max, more), {"stop": stop})


def rounds(run, node="count"):
    return [name for name in run["steps"] if name.startswith(f"{node}[") and name.endswith("]")]


def calls(team, run, most=4):
    return [len(team.inputs(run, f"count[{index}]")) for index in range(most)]


def test_each_round_is_a_step_whose_input_is_next_merged_over_the_last(team):
    run = count(team, 2)
    assert run["output"] == {"after": {"n": 2}}
    assert [run["steps"][name]["input"] for name in rounds(run)] == [{"n": n, "stop": 2} for n in range(3)]
    assert len({team.probe.calls(name, run=run["id"])[0]["idempotency_key"] for name in rounds(run)}) == 3


def test_until_reads_a_field_made_inside_the_round_and_holds_at_once(team):
    inner = team.publish(
        "check: {tool: probe, config: {output: {ok: true}}}", output={"ok": "{{ check.ok }}"}
    )
    nodes = f"""
    loop: {{flow: {inner}, loop: {{until: "{{{{ output.ok }}}}", max: 5}}}}
    after: {{tool: echo, input: {{ok: "{{{{ loop.ok }}}}"}}}}
    """
    run = team.run(nodes)
    assert (run["output"], rounds(run, "loop")) == ({"after": {"ok": True}}, ["loop[0]"])
    assert len(team.inputs(run, "loop[0].check")) == 1


@pytest.mark.parametrize("review", ["{}", "{reuse: true}"])
def test_a_human_step_asks_in_each_round_and_no_answer_carries_over(team, review):
    nodes = "ask: {tool: human, review: %s, loop: {until: '{{ index == 2 }}', max: 3}}"
    run = team.run(nodes % review)
    for index in range(3):
        [task] = team.admin.tasks(run)
        assert (task["node"], task["output"], task["earlier_answers"]) == (f"ask[{index}]", None, [])
        run = team.decide(team.reviewer, run, task["node"], "edit", output={"said": index})
    assert run["output"] == {"ask": {"said": 2}}


def test_until_reads_the_result_as_a_person_corrected_it(team):
    run = count(team, 3, more="review: {when: '{{ index == 1 }}'}")
    run = team.decide(team.reviewer, run, "count[1]", "edit", output={"n": 7, "stop": 3})
    assert (run["output"], len(rounds(run))) == ({"after": {"n": 7}}, 2)


def test_reaching_max_fails_or_accepts_or_asks(team):
    failed = count(team, 9)
    assert (failed["error"]["kind"], failed["error"]["node"]) == ("max_rounds", "count")
    assert calls(team, failed, 5) == [1, 1, 1, 1, 0]
    assert count(team, 3)["output"] == count(team, 9, on_max="accept")["output"] == {"after": {"n": 3}}

    assert count(team, 1, on_max="review")["status"] == "succeeded"
    run = count(team, 9, "probe_once", "review")
    task = team.task(run, "count")
    assert (task["output"], task["error"]["kind"]) == ({"n": 3, "stop": 9}, "max_rounds")
    assert team.answer(team.reviewer, run, "count", "retry", comment="Go on.").status_code == 409
    assert team.decide(team.reviewer, run, "count")["output"] == {"after": {"n": 3}}
    assert calls(team, run) == [1, 1, 1, 1]


@pytest.mark.parametrize(
    ("loop", "words"),
    [
        ("{until: '{{ output.word }}', max: 2}", "loop.until"),
        ("{until: false, next: '{{ output.word }}', max: 2}", "loop.next"),
    ],
)
def test_an_expression_that_gives_text_fails_the_loop(team, loop, words):
    run = team.run(f"say: {{tool: probe, input: {{word: 'false'}}, loop: {loop}}}")
    assert (run["error"]["kind"], rounds(run, "say")) == ("expression", ["say[0]"])
    assert words in run["error"]["message"]


def test_an_approval_covers_one_round_and_a_correction_goes_on_to_the_next(team):
    nodes = """
    pay:
      tool: probe_once
      input: {amount: "{{ input.amount }}", part: 0}
      review: {before: "{{ index == 0 }}", editable: [amount]}
      loop: {until: "{{ index == 1 }}", next: {part: "{{ item.part + 1 }}"}, max: 2}
    """
    assert team.decide(team.reviewer, team.run(nodes, {"amount": 5}), "pay[0]")["status"] == "succeeded"

    run = team.run(nodes, {"amount": 5})
    run = team.decide(team.reviewer, run, "pay[0]", "edit", input={"amount": 900, "part": 0})
    assert team.task(run, "pay[1]")["input"] == {"amount": 900, "part": 1}
    run = team.decide(team.reviewer, run, "pay[1]", "reject")
    assert (run["error"]["kind"], run["error"]["node"]) == ("rejected", "pay[1]")
    assert team.inputs(run, "pay[1]") == []


def test_a_rerun_executes_the_later_rounds_and_no_earlier_one(team):
    run = count(team, 2, "probe_once")
    impact = team.ask_rerun(team.operator, run, "count[1]", dry_run=True).json()
    assert {"count[1]", "count[2]", "after"} <= set(impact["affected"]) and "count[0]" not in impact[
        "affected"
    ]
    assert team.ask_rerun(team.operator, run, "count[1]", confirm_effects=False).status_code == 409
    assert team.rerun(team.operator, run, "count[1]")["output"] == {"after": {"n": 2}}
    assert calls(team, run) == [1, 2, 2, 0]


def test_rounds_past_the_new_end_move_to_the_history_and_do_not_pay_again_unconfirmed(team):
    run = count(team, 2, "probe_once")
    run = team.rerun(team.operator, run, "count[0]", output={"n": 0, "stop": 2, "note": "unread"})
    assert (len(rounds(run)), calls(team, run)) == (3, [1, 1, 1, 0])

    run = team.rerun(team.operator, run, "count[0]", output={"n": 5, "stop": 2})
    assert (run["output"], rounds(run)) == ({"after": {"n": 5}}, ["count[0]"])

    again = {"output": {"n": 0, "stop": 2}}
    assert team.ask_rerun(team.operator, run, "count[0]", confirm_effects=False, **again).status_code == 409
    run = team.rerun(team.operator, run, "count[0]", **again)
    assert calls(team, run) == [1, 2, 2, 0]
    first, second = team.probe.calls("count[2]", run=run["id"])
    assert first["idempotency_key"] != second["idempotency_key"]


def test_the_task_of_a_round_past_the_new_end_closes(team):
    run = count(team, 3, more="review: {when: '{{ index == 2 }}'}")
    task = team.task(run, "count[2]")
    run = team.rerun(team.operator, run, "count[0]", output={"n": 3, "stop": 3})
    assert (run["status"], team.admin.tasks(run)) == ("succeeded", [])
    assert team.reviewer.post(f"/tasks/{task['id']}/decision", json={"action": "accept"}).status_code == 409


def test_a_value_by_hand_does_not_get_past_the_gate_of_a_round_that_is_yet_to_come(team):
    inner = """
    rate: {tool: probe, input: {v: "{{ input.v }}"}}
    pay: {tool: probe_once, input: {v: "{{ input.v }}"}, review: {before: "{{ input.v == 1 }}", quorum: 2}}
    """
    flow = team.publish(inner, output={"v": "{{ rate.v }}"})
    loop = "{until: '{{ output.v == 5 or index == 1 }}', next: {v: '{{ output.v }}'}, max: 2}"
    run = team.run(f"each: {{flow: {flow}, loop: {loop}}}", {"v": 5})
    assert rounds(run, "each") == ["each[0]"]
    assert team.ask_rerun(team.operator, run, "each[0].rate", output={"v": 9000}).status_code == 403
    assert team.inputs(run, "each[1].pay") == []


def test_each_round_of_a_gate_needs_its_own_quorum(team):
    loop = "{until: '{{ index == 1 }}', max: 2}"
    run = team.run(f"pay: {{tool: probe_once, review: {{before: true, quorum: 2}}, loop: {loop}}}", {"v": 5})
    for step in ("pay[0]", "pay[1]"):
        run = team.decide(team.operator, run, step)
        assert team.inputs(run, step) == []
        run = team.decide(team.admin, run, step)
        assert team.ask_rerun(team.operator, run, "pay[0]", output={"v": 9000}).status_code == 403
    assert (run["status"], team.inputs(run, "pay[1]")) == ("succeeded", [{"v": 5}])


def test_data_cannot_set_a_restricted_input_through_next(team):
    nodes = """
    fetch:
      tool: http
      input: {url: "SITE/missing/"}
      fallback: {output: {url: "SITE/elsewhere/"}}
      output_schema: {type: object}
      loop: {until: false, next: "{{ output }}", max: 2}
    """
    run = team.run(nodes.replace("SITE", team.deployment.url))
    assert "allow_inputs" in run["error"]["message"] and rounds(run, "fetch") == ["fetch[0]"]


def test_a_restart_within_a_round_repeats_no_call_and_asks_about_that_round_alone(deploy, mode):
    site = deploy(mode, env={"TOOLSNODE_LEASE_SECONDS": 2})
    api = site.api("admin")
    inner = """
    name: instalment
    nodes:
      pay: {tool: probe_once, input: {n: "{{ input.n }}"}}
      slow: {tool: probe_once, config: {gate: go}, needs: [pay], when: "{{ input.n == 1 }}"}
    output: {n: "{{ pay.n }}"}
    """
    loop = {"until": "{{ index == 2 }}", "next": {"n": "{{ output.n + 1 }}"}, "max": 3}
    each = {"flow": api.publish(inner), "loop": loop}
    run = api.start(api.publish({"name": "instalments", "nodes": {"each": each}}), {"n": 0})
    until(lambda: site.probe.count("each[1].slow") == 1)
    site.kill_all()
    site.probe.open("go")
    site.start()
    [task] = api.tasks(api.wait(run, "waiting"))
    assert (task["node"], task["reason"]) == ("each[1].slow", "unknown_outcome")
    api.decide(task, "edit", output={})
    assert api.wait(run, "succeeded")["output"] == {"each": {"n": 2}}
    called = ["each[0].pay", "each[1].pay", "each[1].slow", "each[2].pay"]
    assert [site.probe.count(step) for step in called] == [1, 1, 1, 1]
