import pytest

from tests.support.waiting import until

CHAIN = """
    top: {tool: probe}
    a: {tool: probe, input: {x: "{{ top.x }}", y: 0}}
    reads_x: {tool: probe, input: {x: "{{ a.x }}"}}
    reads_y: {tool: probe, input: {y: "{{ a.y }}"}}
    last: {tool: probe, input: {y: "{{ reads_y.y }}"}, needs: [reads_x]}
    aside: {tool: probe, needs: [top]}
    """


def executed(site, probe, run, node, **body):
    """The run after a rerun, and the steps that it called."""
    before = probe.count()
    return site.rerun(run, node, **body), sorted(call["key"] for call in probe.calls()[before:])


@pytest.mark.parametrize(
    ("body", "steps"),
    [
        ({}, ["a", "last", "reads_x", "reads_y"]),
        ({"input": {"x": 1, "y": 0}}, ["a", "last", "reads_x", "reads_y"]),
        ({"output": {"x": 2, "y": 0}}, ["reads_x"]),
        ({"output": {"x": True, "y": 0}}, ["reads_x"]),
        ({"output": {"y": 0, "x": 1, "unread": 1}}, []),
        ({"output": {"x": 1, "y": 1}}, ["last", "reads_y"]),
    ],
)
def test_a_rerun_executes_what_it_must_and_no_more(site, probe, body, steps):
    run, called = executed(site, probe, site.run(CHAIN, {"x": 1}), "a", **body)
    assert (run["status"], called) == ("succeeded", steps)
    assert [each["output"] for each in run["steps"]["a"]["history"]] == [{"x": 1, "y": 0}]
    assert run["steps"]["a"]["source"] == ("human" if "output" in body else "tool")


def test_a_rerun_has_a_new_idempotency_key_and_does_not_read_the_cache(site, probe):
    site.rerun(site.run("a: {tool: probe, cache: {ttl: 60}}"), "a")
    assert len({call["idempotency_key"] for call in probe.calls()}) == 2


def test_a_decision_stands_until_what_its_step_reads_changes(site):
    run = site.run('{a: {tool: echo}, r: {tool: human, input: {prompt: "{{ a.x }}"}}}', {"x": "1"})
    site.decide(run, "r", "edit", output={"ok": True})
    assert site.rerun(run, "a", output={"x": "1", "y": 2})["output"] == {"r": {"ok": True}}
    assert site.tasks(site.rerun(run, "a", output={"x": "2"}))["r"]["prompt"] == "2"


def test_a_new_output_flips_a_branch_and_keeps_the_unchanged_items_of_a_map(site, probe):
    nodes = """
        a: {tool: echo}
        yes: {tool: probe, when: "{{ a.on }}", input: {}}
        no: {tool: probe, when: "{{ not a.on }}", input: {}}
        m: {tool: probe, map: "{{ a.list }}"}
        """
    run = site.run(nodes, {"on": True, "list": [1, 2, 3]})
    run, called = executed(site, probe, run, "a", output={"on": False, "list": [1, 5]})
    assert (called, run["output"]) == (["m[1]", "no"], {"no": {}, "m": {"items": [{"item": 1}, {"item": 5}]}})


@pytest.mark.parametrize(
    "inner",
    [
        {"tool": "echo", "map": [0], "input": {"x": "{{ input.x }}"}},
        {"tool": "probe", "config": {"fail": True}, "input": {}, "fallback": {"output": "{{ input }}"}},
    ],
)
def test_a_new_output_reaches_whatever_reads_a_sub_flows_input(site, inner):
    site.publish({"inner": inner}, name="inner")
    nodes = "{a: {tool: echo}, sub: {flow: inner, needs: [a]}}"
    expected = site.run(nodes, {"x": 2})["output"]
    assert site.rerun(site.run(nodes, {"x": 1}), "a", output={"x": 2})["output"] == expected


def test_side_effects_need_confirming_and_a_dry_run_changes_nothing(site, probe):
    run = site.run(
        """
        a: {tool: probe}
        sent: {tool: probe_once, needs: [a]}
        r: {tool: human, needs: [sent]}
        unsent: {tool: probe_once, needs: [r]}
        """
    )
    impact = site.ask_rerun(run, "a", dry_run=True).json()
    assert (impact["affected"], impact["effects"]) == (["a", "sent", "r", "unsent"], ["sent"])
    refusal = site.ask_rerun(run, "a")
    assert (refusal.status_code, "sent" in refusal.json()["detail"], site.settle(run)) == (409, True, run)
    site.rerun(run, "sent", output={})
    assert executed(site, probe, run, "a", confirm_effects=True)[1] == ["a", "sent"]


def test_a_rerun_inside_a_sub_flow_counts_the_effect_of_its_fallback(site):
    site.publish("x: {tool: probe, config: {fail: true}}", name="inner")
    run = site.run("sub: {flow: inner, fallback: {tool: probe_once}}")
    assert site.ask_rerun(run, "sub.x").status_code == 409


def test_a_rerun_of_a_failed_run_reopens_its_tasks_with_their_proposals(site, probe):
    run = site.run("{r: {tool: probe, config: {pause: true}}, b: {tool: human}}", {"x": 1})
    assert (site.decide(run, "b", "reject")["status"], site.tasks(run)) == ("failed", {})
    run = site.rerun(run, "b", output={})
    assert (run["status"], run["error"], run["finished_at"]) == ("waiting", None, None)
    assert (site.tasks(run)["r"]["output"], probe.count()) == ({"x": 1}, 1)


def test_a_rerun_replaces_a_call_in_flight(site, probe, worker):
    run = site.api.start(site.publish("a: {tool: probe_repeatable, config: {gate: go}}"), {"x": 1})
    until(probe.count)
    assert site.ask_rerun(run, "a", input={"x": 2}).status_code == 409
    assert site.ask_rerun(run, "a", input={"x": 2}, confirm_effects=True).status_code == 200
    probe.open("go")
    assert site.api.wait(run)["output"] == {"a": {"x": 2}}


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ({"node": "scoer"}, "Did you mean 'score'?"),
        ({"node": "score", "output": {}}, "label"),
        ({"node": "score", "output": {"label": 1}, "input": {}}, "not both"),
        ({"node": "score", "ouptut": {}}, "ouptut"),
    ],
)
def test_a_bad_rerun_is_refused_and_changes_nothing(site, body, words):
    run = site.run("score: {tool: echo, output_schema: {required: [label]}}", {"label": 0})
    response = site.ask_rerun(run, **body)
    assert (response.status_code, words in response.text, site.settle(run)) == (422, True, run)


def test_many_failed_runs_are_retried_from_their_failed_steps(site, probe):
    site.publish("m: {tool: probe, map: [0, 1], concurrency: 1, config: {key: m, fail: 1}}", name="inner")
    failed = [site.run("{a: {tool: probe_once}, sub: {flow: inner, needs: [a]}}") for _ in range(2)]
    risky, fine = site.run("b: {tool: probe_once, config: {fail: 1}}"), site.run("c: {tool: echo}")
    answer = site.api.post("/runs/retry", json={"ids": [run["id"] for run in (*failed, risky, fine)]}).json()
    assert answer["retried"] == [run["id"] for run in failed]
    assert "confirm_effects" in answer["refused"][risky["id"]]
    assert "has not failed" in answer["refused"][fine["id"]]
    assert ([site.settle(run)["status"] for run in failed], probe.count("a")) == (["succeeded"] * 2, 2)
