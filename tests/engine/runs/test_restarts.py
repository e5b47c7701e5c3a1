"""Real processes, killed at the worst moments."""

from tests.support.waiting import until

PAUSING = {
    "s": {"tool": "probe_once"},
    "r": {"tool": "probe", "needs": ["s"], "config": {"pause": True}},
    "b": {"tool": "probe", "needs": ["r"]},
}
FAILING = {
    "a": {"tool": "probe_once", "config": {"output": {"from": "a"}}},
    "b": {"tool": "probe", "needs": ["a"], "config": {"fail": 1}, "review": {}},
}
IN_FLIGHT = {
    "first": {"tool": "probe_once"},
    "again": {"tool": "probe_repeatable", "needs": ["first"], "config": {"gate": "go"}},
    "once": {"tool": "probe_once", "needs": ["first"], "config": {"gate": "go"}, "retry": {"attempts": 3}},
}
BACKING_OFF = {"a": {"tool": "probe", "config": {"fail": 1}, "retry": {"attempts": 2, "backoff": 2}}}


def test_runs_go_on_after_every_process_is_killed(deploy, mode):
    site = deploy(mode, env={"TOOLSNODE_LEASE_SECONDS": 2})
    api, probe = site.api(), site.probe

    def start(name, nodes):
        return api.start(api.publish({"name": name, "nodes": nodes}), {"x": 1})

    def calls(run):
        return sorted(call["key"] for call in probe.calls(run=run["id"]))

    flat, nested = start("flat", PAUSING), start("nested", {"sub": {"flow": "flat"}})
    failing, in_flight = start("failing", FAILING), start("in_flight", IN_FLIGHT)
    for run in (flat, nested, failing):
        api.wait(run, "waiting")
    until(lambda: len(calls(in_flight)) == 3)
    backing_off = start("backing_off", BACKING_OFF)
    until(lambda: api.run(backing_off)["steps"]["a"]["error"])

    site.kill_all()
    probe.open("go")
    site.start()

    for run, prefix in ((flat, ""), (nested, "sub.")):
        api.decide(api.tasks(run)[0], "edit", output={"x": 2})
        assert api.wait(run, "succeeded")["steps"][f"{prefix}b"]["input"] == {"x": 2}
        assert calls(run) == [prefix + name for name in "brs"]

    api.decide(api.tasks(failing)[0], "retry")
    assert api.wait(failing, "succeeded")["output"] == {"b": {"x": 1, "from": "a"}}
    assert calls(failing) == ["a", "b", "b"]

    assert api.wait(backing_off, "succeeded")["steps"]["a"]["attempts"] == 2

    api.wait(in_flight, "waiting")
    (task,) = api.tasks(in_flight)
    assert (task["node"], task["reason"]) == ("once", "unknown_outcome")
    api.decide(task, "edit", output={"sent": True})
    api.wait(in_flight, "succeeded")
    assert calls(in_flight) == ["again", "again", "first", "once"]
    assert len({call["idempotency_key"] for call in probe.calls("again")}) == 1


def test_a_run_whose_worker_is_killed_finishes_on_another(deploy):
    site = deploy("cluster", env={"TOOLSNODE_LEASE_SECONDS": 2})
    api, doomed = site.api(), site.runner
    nodes = {name: IN_FLIGHT[name] for name in ("first", "again")}
    run = api.start(api.publish({"name": "flow", "nodes": nodes}))
    until(lambda: site.probe.count("again"))
    site.start_worker()
    doomed.kill()
    site.probe.open("go")
    api.wait(run, "succeeded")
    lost, made = site.probe.calls("again")
    assert (lost["idempotency_key"], site.probe.count("first")) == (made["idempotency_key"], 1)
    assert lost["pid"] != made["pid"]
