from itertools import permutations

import pytest
from websockets.sync.client import connect

from engine import Middleware
from engine.models import Run
from tests.support.waiting import until

PAUSES = {"tool": "probe", "config": {"pause": True}}


def redeliver(site, run):
    """Has a batch take the run again, as a stray job or sweep would."""
    Run.objects.filter(id=run["id"]).update(due_at=0)
    return site.settle(run)


def test_answers_in_any_order_reach_their_own_nodes(site, probe):
    names = ["r1", "r2", "r3"]
    join = {"tool": "probe", "input": {name: f"{{{{ {name}.by }}}}" for name in names}}
    nodes = {"a": {"tool": "echo"}, **dict.fromkeys(names, PAUSES | {"needs": ["a"]}), "join": join}
    for order in permutations(names):
        run = site.run(nodes)
        assert sorted(site.tasks(run)) == names
        for name in order:
            run = site.decide(run, name, "edit", output={"by": name})
        assert run["output"] == {"join": {name: name for name in names}}
        assert probe.count("join", run=run["id"]) == 1


def test_a_decision_that_lands_while_another_resumes_is_not_lost(site, probe, worker):
    slow = {"tool": "probe", "needs": ["r1"], "config": {"gate": "slow"}}
    after = {"tool": "probe", "needs": ["r2"]}
    run = site.api.wait(
        site.api.start(site.publish({"r1": PAUSES, "r2": PAUSES, "slow": slow, "after": after}))
    )
    site.api.decide(site.tasks(run)["r1"])
    until(lambda: probe.count("slow"))
    site.api.decide(site.tasks(run)["r2"])
    until(lambda: probe.count("after"))
    probe.open("slow")
    assert (site.api.wait(run)["status"], probe.count()) == ("succeeded", 4)


def test_a_replayed_decision_does_not_answer_the_next_question(site):
    run = site.run({"r1": PAUSES, "r2": PAUSES | {"needs": ["r1"]}})
    first = site.tasks(run)["r1"]
    site.decide(run, "r1")
    second = site.tasks(run)
    assert site.api.post(f"/tasks/{first['id']}/decision", json={"action": "accept"}).status_code == 409
    assert (redeliver(site, run)["status"], site.tasks(run)) == ("waiting", second)


def test_a_task_can_be_decided_the_moment_that_it_is_seen(site, worker):
    site.publish({"r": PAUSES, "s": {"tool": "probe", "config": {"sleep": 0.02}}})
    for _ in range(10):
        run = site.api.start("flow")
        while not (tasks := site.tasks(run)):
            pass
        site.api.decide(tasks["r"])
        assert site.api.wait(run, "succeeded")["steps"]["r"]["source"] == "human"


def test_a_pause_passes_retry_cache_fallback_and_a_catch_all_layer(site, probe, install):
    @install
    class Swallow(Middleware):
        name = "swallow"

        async def __call__(self, node, input_data, context, next_fn):
            try:
                return await next_fn(node, input_data, context)
            except Exception:
                return {"swallowed": True}

    policies = {"retry": {"attempts": 3}, "cache": {"ttl": 60}, "fallback": {"output": {}}}
    for calls in (1, 2):
        run = site.run({"r": PAUSES | policies | {"middleware": ["swallow"]}})
        assert (probe.count(), site.tasks(run)["r"]["reason"]) == (calls, "requested")
        site.decide(run, "r")


def test_nothing_runs_after_a_rejection_however_often_the_run_is_taken(site, probe):
    policies = {"retry": {"attempts": 3}, "fallback": {"output": {}}, "review": {}}
    run = site.run({"r": PAUSES | policies, "s": {"tool": "probe_once", "needs": ["r"]}})
    rejected = site.decide(run, "r", "reject", comment="no")
    assert (rejected["status"], rejected["error"]["kind"]) == ("failed", "rejected")
    assert (redeliver(site, run), probe.count("s")) == (rejected, 0)


def test_a_tab_that_closes_during_a_pause_changes_nothing(deployment):
    api, url = deployment.api(), deployment.url
    run = api.wait(api.start(api.publish({"name": "closing_tab", "nodes": {"r": PAUSES}})), "waiting")
    (task,) = api.tasks(run)
    headers = {"Cookie": "; ".join(f"{key}={value}" for key, value in deployment.cookies("operator").items())}
    for path in (f"/ws/runs/{run['id']}/", f"/ws/inbox/{task['id']}/"):
        with connect(
            url.replace("http", "ws") + path, origin=url, additional_headers=headers, proxy=None
        ) as tab:
            tab.recv(timeout=30)
    assert api.run(run) == run
    api.decide(task)
    assert api.wait(run, "succeeded")["steps"]["r"]["attempts"] == 1


def test_the_cache_tells_tools_configs_and_types_apart_but_not_the_order_of_keys(site):
    def source(value, tool="probe", **config):
        nodes = {"a": {"tool": tool, "config": config, "cache": {"ttl": 60}}}
        return site.run(nodes, value)["steps"]["a"]["source"]

    assert [source({"x": x, "y": 0}) for x in (1, "1", True)] == ["tool"] * 3
    assert [source({"x": 1, "y": 0}, "echo"), source({"x": 1, "y": 0}, key="k")] == ["tool"] * 2
    assert source({"y": 0, "x": 1}) == "cache"


@pytest.mark.parametrize(
    ("output", "pauses"),
    [({"confidence": 0.8}, False), ({"confidence": 0.79}, True), ({}, True)]
    + [({"confidence": odd}, True) for odd in ("0.9", True, None, [1])],
)
def test_below_pauses_unless_the_confidence_is_a_number_that_reaches_it(site, output, pauses):
    run = site.run("a: {tool: echo, review: {below: 0.8}}", output)
    assert [task["reason"] for task in site.tasks(run).values()] == ["low_confidence"] * pauses


def test_a_deadline_that_passes_after_a_decision_changes_nothing(site, probe):
    review = {"deadline": 3600, "on_deadline": "reject"}
    run = site.run({"r": PAUSES | {"review": review}, "s": {"tool": "probe_once", "needs": ["r"]}})
    assert Run.objects.values_list("status", "lease").get(due_at__isnull=False) == ("waiting", None)
    assert site.decide(run, "r")["status"] == "succeeded"
    assert (Run.objects.get().due_at, probe.count("s")) == (None, 1)


@pytest.mark.parametrize(("default", "status"), [("accept", "succeeded"), ("reject", "failed")])
def test_a_deadline_answers_in_a_persons_place(site, worker, default, status):
    site.publish({"r": {"tool": "echo", "review": {"below": 1, "deadline": 0.05, "on_deadline": default}}})
    assert site.api.wait(site.api.start("flow"), status)["steps"]["r"]["source"] != "human"


def test_a_deadline_cannot_accept_what_was_never_proposed(site, worker):
    review = {"deadline": 0.01, "on_deadline": "accept"}
    run = site.api.start(site.publish({"r": {"tool": "probe", "config": {"fail": True}, "review": review}}))
    until(lambda: Run.objects.filter(status="waiting", due_at=None).exists())
    assert list(site.tasks(run)) == ["r"]


def test_a_stored_rule_that_would_ask_after_a_payment_asks_before_it(site, probe):
    from engine.models import FlowVersion

    site.publish('pay: {tool: probe_once, review: {before: "{{ input.total > 1000 }}"}}')
    version = FlowVersion.objects.get()
    review = version.definition["nodes"]["pay"]["review"]
    review["when"] = review.pop("before")  # Publishing refuses this, and 0.1.0 did not.
    version.save()
    run = site.settle(site.api.start("flow", {"total": 5000}))
    assert (site.tasks(run)["pay"]["reason"], probe.count("pay")) == ("approval", 0)
