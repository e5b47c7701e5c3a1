import pytest


def statuses(run):
    return {name: step["status"] for name, step in run["steps"].items()}


def test_inputs_default_to_the_runs_and_then_to_the_merged_outputs(site):
    run = site.run(
        """
        a: {tool: echo}
        b: {tool: probe, needs: [a], config: {output: {x: b, b: 1}}}
        c: {tool: probe, needs: [a], config: {output: {x: c}}}
        d: {tool: echo, needs: [b, c]}
        """,
        {"x": "in"},
    )
    assert (run["status"], run["output"]) == ("succeeded", {"d": {"x": "c", "b": 1}})
    assert run["steps"]["b"]["input"] == {"x": "in"}
    assert (run["steps"]["b"]["source"], run["steps"]["b"]["attempts"]) == ("tool", 1)


@pytest.mark.parametrize("side", ["left", "right"])
def test_a_join_after_an_if_else_runs_once_after_the_live_side(site, probe, side):
    run = site.run(
        """
        left: {tool: probe, when: "{{ input.side == 'left' }}", config: {pause: true}}
        right: {tool: probe, when: "{{ input.side == 'right' }}"}
        after_right: {tool: probe, needs: [right]}
        join: {tool: probe, may_skip: [left, right], input: {l: "{{ left.side }}", r: "{{ right.side }}"}}
        """,
        {"side": side},
    )
    if side == "left":
        assert probe.count("join") == 0
        assert statuses(run)["after_right"] == "skipped"
        run = site.decide(run, "left")
    assert run["output"]["join"] == {"l": None, "r": None, side[0]: side}
    assert probe.count("join") == 1


def test_a_skipped_review_makes_no_task(site):
    run = site.run("r: {tool: echo, when: false, review: {before: true, below: 1}}")
    assert (run["status"], run["output"], site.tasks(run)) == ("succeeded", {}, {})


def test_a_failure_that_all_dependents_list_as_optional_does_not_fail_the_run(site):
    run = site.run(
        """
        a: {tool: probe, config: {fail: true}}
        b: {tool: echo, optional: [a], input: {x: "{{ a.x.y }}", z: "{{ a.z | default(5) }}"}}
        """,
        output={"a": "{{ a.x }}", "b": "{{ b }}"},
    )
    assert run["output"] == {"a": None, "b": {"x": None, "z": 5}}


def test_a_failure_ends_the_run_at_once_and_closes_its_tasks(site):
    run = site.run(
        """
        asks: {tool: probe, config: {pause: true}}
        slow: {tool: probe, config: {gate: never}}
        once: {tool: probe_once, config: {sleep: 0.4}}
        bad: {tool: probe, config: {sleep: 0.1, fail: true}}
        after: {tool: echo, needs: [bad]}
        """
    )
    assert run["status"] == "failed"
    assert (run["error"]["node"], run["error"]["message"]) == ("bad", "bad failed")
    expected = dict.fromkeys(["asks", "slow", "after"], "cancelled") | {"once": "succeeded", "bad": "failed"}
    assert statuses(run) == expected
    assert site.tasks(run) == {}


def test_an_unknown_field_is_an_error_of_the_step_that_names_it(site):
    run = site.run('{a: {tool: echo}, b: {tool: echo, input: {x: "{{ a.txet }}"}}}', {"text": ""})
    assert run["steps"]["b"]["error"]["kind"] == "expression"
    assert "Unknown field 'txet'. Did you mean 'text'?" in run["error"]["message"]


def test_only_the_middle_item_of_a_map_pauses(site, probe):
    run = site.run(
        """
        m:
          tool: probe
          map: "{{ input.list }}"
          concurrency: 1
          when: "{{ item != 'skip' }}"
          input: {v: "{{ item }}", i: "{{ index }}"}
          review: {when: "{{ output.v == 'b' }}"}
        """,
        {"list": ["a", "b", "skip", "c"]},
    )
    assert list(statuses(run).values()) == ["waiting", "succeeded", "waiting", "skipped", "succeeded"]
    run = site.decide(run, "m[1]", "edit", output={"v": "B"})
    assert run["output"] == {"m": {"items": [{"v": "a", "i": 0}, {"v": "B"}, None, {"v": "c", "i": 3}]}}
    assert probe.count() == 3


def test_a_map_keeps_to_its_concurrency(site):
    run = site.run(
        {"m": {"tool": "probe", "map": list(range(9)), "concurrency": 3, "config": {"sleep": 0.03}}}
    )
    spans = [(step["started_at"], step["finished_at"]) for name, step in run["steps"].items() if name != "m"]
    assert max(sum(start <= moment < end for start, end in spans) for moment, _ in spans) == 3


def test_an_empty_map_succeeds_and_one_over_no_list_says_so(site):
    assert site.run("m: {tool: echo, map: []}")["output"] == {"m": {"items": []}}
    failed = site.run('m: {tool: echo, map: "{{ input.x }}"}', {"x": "text"})
    assert "A map needs a list, not text" in failed["error"]["message"]


@pytest.mark.parametrize("last", ["accept", "reject"])
def test_a_parent_waits_for_a_sub_flow_that_pauses_twice(site, probe, last):
    site.publish(
        """
        s: {tool: probe_once}
        r1: {tool: probe, needs: [s], config: {pause: true}}
        r2: {tool: probe, needs: [r1], config: {pause: true}}
        """,
        name="inner",
        output="{{ r2 }}",
    )
    run = site.run(
        "{a: {tool: echo}, sub: {flow: inner, needs: [a]}, b: {tool: probe, needs: [sub]}}", {"x": 1}
    )
    assert site.tasks(run)["sub.r1"]["upstream"] == {"a": {"x": 1}, "sub.s": {"x": 1}}
    run = site.decide(run, "sub.r1", "edit", output={"x": 2})
    assert (run["status"], statuses(run)["sub"], probe.count("b")) == ("waiting", "waiting", 0)
    run = site.decide(run, "sub.r2", last)
    if last == "accept":
        assert run["output"] == {"b": {"x": 2}}
    else:
        assert (run["status"], run["error"]["kind"], run["error"]["node"]) == ("failed", "rejected", "sub.r2")
    assert probe.count("sub.s") == 1


def test_a_run_keeps_the_versions_of_its_flow_and_sub_flows(site):
    site.publish("x: {tool: echo, input: {v: old}}", name="inner")
    run = site.run("{r: {tool: probe, config: {pause: true}}, sub: {flow: inner, needs: [r]}}")
    site.publish("x: {tool: echo, input: {v: new}}", name="inner")
    newer = site.run("sub: {flow: inner}")
    run = site.decide(run, "r")
    assert (run["version"], run["output"]) == (1, {"sub": {"x": {"v": "old"}}})
    assert (newer["version"], newer["output"]) == (2, {"sub": {"x": {"v": "new"}}})


def test_tool_calls_are_steps_whose_errors_become_messages(site, probe):
    def call(id, name, arguments):
        return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}

    nodes = """
        calls:
          tool: tool_calls
          config:
            tools:
              look: {tool: probe}
              broken: {tool: probe, config: {fail: true}}
              pay: {tool: probe_once, review: {before: true, prompt: "Pay {{ item.arguments.sum }}?"}}
              keywords:
        """
    calls = [
        call("1", "look", '{"q": 1}'),
        call("2", "pay", '{"sum": 5}'),
        call("3", "pay", '{"sum": 6}'),
        call("4", "echo", "{}"),
        call("5", "look", "{not json"),
        call("6", "broken", ""),
        call("7", "keywords", "{}"),
    ]
    run = site.run(nodes, {"message": {"role": "assistant", "tool_calls": calls}})
    assert site.tasks(run)["calls[1]"]["prompt"] == "Pay 5?"
    site.decide(run, "calls[2]", "reject")
    messages = site.decide(run, "calls[1]")["output"]["calls"]["messages"]
    assert [(each["role"], each["tool_call_id"]) for each in messages] == [("tool", c["id"]) for c in calls]
    expected = [
        '{"q":1}',
        '{"sum":5}',
        "A reviewer declined this call",
        "Unknown tool 'echo'",
        "not a JSON object",
        "failed",
        "text",
    ]
    assert all(part in each["content"] for part, each in zip(expected, messages, strict=True))
    assert probe.count() == 3

    twice = site.run(nodes, {"message": {"tool_calls": [calls[0], calls[0]]}})
    assert "Duplicate call id '1'" in twice["error"]["message"]
    assert probe.count() == 3
