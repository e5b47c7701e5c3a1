import time

import pytest

from engine import ToolError, tool
from engine.models import Run
from tests.support.waiting import until

THRICE = {"attempts": 3, "backoff": 0}


@pytest.mark.parametrize(
    ("name", "retryable", "calls"),
    [
        ("probe", None, 3),
        ("probe", False, 1),
        ("probe_once", None, 1),
        ("probe_once", True, 3),
    ],
)
def test_what_is_retried(site, probe, name, retryable, calls):
    run = site.run({"a": {"tool": name, "config": {"fail": True, "retryable": retryable}, "retry": THRICE}})
    assert (run["status"], run["steps"]["a"]["attempts"]) == ("failed", calls)
    assert [call["attempt"] for call in probe.calls()] == list(range(1, calls + 1))
    assert len({call["idempotency_key"] for call in probe.calls()}) == 1


def test_a_schema_violation_is_not_retried(site, probe):
    run = site.run({"a": {"tool": "probe", "output_schema": {"required": ["label"]}, "retry": THRICE}})
    assert (run["error"]["kind"], run["error"]["retryable"], probe.count()) == ("validation", False, 1)
    assert "output.label" in run["error"]["message"]


def test_a_long_back_off_holds_no_lease(site):
    run = site.run("a: {tool: probe, config: {fail: 1}, retry: {attempts: 2, backoff: 600}}")
    stored = Run.objects.get()
    assert (run["status"], run["steps"]["a"]["status"], stored.lease) == ("running", "pending", None)
    assert 500 < stored.due_at - time.time() <= 750


def test_a_failure_goes_through_retry_then_fallback_then_review(site, probe):
    spare = {"tool": "probe", "config": {"key": "spare", "fail": 1}}
    node = {"tool": "probe", "config": {"fail": True}, "retry": THRICE, "fallback": spare, "review": {}}
    run = site.run({"a": node}, {"x": 1})
    assert [call["key"] for call in probe.calls()] == ["a", "a", "a", "spare"]
    assert site.tasks(run)["a"]["error"]["message"] == "spare failed"
    step = site.decide(run, "a", "retry")["steps"]["a"]
    assert (step["source"], step["output"], step["error"], probe.count()) == ("fallback", {"x": 1}, None, 8)


def test_a_fallback_output_is_an_expression_held_to_the_schema(site):
    node = {"tool": "probe", "config": {"fail": True}, "fallback": {"output": {"n": "{{ input.n }}"}}}
    nodes = {"a": node | {"output_schema": {"properties": {"n": {"type": "integer"}}}}}
    assert site.run(nodes, {"n": 1})["output"] == {"a": {"n": 1}}
    assert site.run(nodes, {"n": "one"})["error"]["kind"] == "validation"


def test_a_timeout_is_retried_but_that_of_a_once_tool_goes_to_a_person(site, probe):
    node = {"config": {"gate": "never"}, "timeout": 0.05, "retry": THRICE}
    assert site.run({"a": node | {"tool": "probe"}})["error"]["kind"] == "timeout"
    run = site.run({"b": node | {"tool": "probe_once", "fallback": {"output": {}}}})
    assert (site.tasks(run)["b"]["reason"], probe.count("a"), probe.count("b")) == ("unknown_outcome", 3, 1)


def test_defaults_are_merged_and_null_turns_one_off(site, probe):
    run = site.run(
        """
        a: {tool: probe, config: {fail: 2}, retry: {attempts: 3}, review: {queue: own}}
        b: {tool: probe, review: null}
        c: {tool: probe, review: {below: null}}
        d: {tool: probe, config: {fail: 1}, retry: null}
        """,
        defaults={"retry": {"attempts": 2, "backoff": 0}, "review": {"below": 0.5, "queue": "all"}},
    )
    asked = {name: (task["reason"], task["queue"]) for name, task in site.tasks(run).items()}
    assert asked == {"a": ("low_confidence", "own"), "d": ("error", "all")}


def test_one_dependent_that_does_not_list_it_makes_a_failure_fatal(site):
    nodes = """
        a: {tool: probe, config: {fail: true}}
        b: {tool: echo, optional: [a]}
        c: {tool: echo, may_skip: [a]}
        """
    assert site.run(nodes)["error"]["node"] == "a"


def test_a_tool_is_told_why_each_dependency_is_missing(site, install):
    install(tool(name="why", effect="none")(lambda context: context.missing))
    run = site.run(
        """
        fine: {tool: echo}
        off: {tool: echo, when: false}
        broken: {tool: probe, config: {fail: true}}
        asks: {tool: human}
        why: {tool: why, optional: [fine, off, broken, asks]}
        """
    )
    why = site.decide(run, "asks", "reject")["output"]["why"]
    assert why == {"off": "skipped", "broken": "failed", "asks": "rejected"}


def test_shared_data_keeps_the_keys_that_steps_changed_through_a_pause_and_a_rerun(site, install):
    @install
    @tool(effect="none")
    def count(context, fail: bool = False):
        context.shared_data[context.node] = context.shared_data.get(context.node, 0) + 1
        if fail:
            raise ToolError("no")
        return context.shared_data

    run = site.run(
        """
        a: {tool: count}
        b: {tool: count}
        bad: {tool: count, input: {fail: true}}
        r: {tool: human, needs: [a, b], optional: [bad]}
        c: {tool: count, needs: [r]}
        """
    )
    assert site.decide(run, "r", "edit", output={})["output"]["c"] == {"a": 1, "b": 1, "c": 1}
    assert site.rerun(run, "c")["output"]["c"] == {"a": 1, "b": 1, "c": 2}


def test_a_cancel_stops_held_steps_and_lets_a_once_call_finish(site, probe, worker):
    nodes = """
        slow: {tool: probe, config: {gate: never}}
        once: {tool: probe_once, config: {gate: go}}
        asks: {tool: human}
        after: {tool: probe, needs: [once]}
        """
    run = site.api.start(site.publish(nodes))
    until(lambda: probe.count() == 2 and site.tasks(run))
    assert site.api.post(f"/runs/{run['id']}/cancel").json()["status"] == "cancelled"
    assert site.ask_rerun(run, "once", confirm_effects=True).status_code == 409
    probe.open("go")
    until(lambda: Run.objects.get().lease is None)
    run = site.api.run(run)
    statuses = [step["status"] for step in run["steps"].values()]
    assert (run["status"], statuses) == ("cancelled", ["cancelled", "succeeded", "cancelled", "cancelled"])
    assert (site.tasks(run), probe.count()) == ({}, 2)
