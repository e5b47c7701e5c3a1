"""Redis down, emptied and back; and changes that must reach a worker with or without it."""

import httpx
import pytest
from playwright.sync_api import expect

from tests.engine.runner.sites import ENDLESS_LEASE, called, gated, start
from tests.support.waiting import until

ASK = {"tool": "probe", "config": {"pause": 1}}


def test_runs_need_no_redis_and_pages_follow_them_when_it_is_back(deploy, open_page):
    site = deploy("cluster", env=ENDLESS_LEASE)
    api = site.api()
    asked = start(site, "asking", {"ask": ASK, "last": gated(needs=["ask"])})
    api.wait(asked, "waiting")
    page = open_page(site, "viewer", f"/runs/{asked['id']}/")
    page.evaluate("window.sameDocument = true")

    site.redis.stop()
    api.decide(api.tasks(asked)[0])
    fresh = start(site, "plain", {"work": {"tool": "probe"}})
    assert api.wait(fresh)["status"] == "succeeded"
    until(lambda: "Live updates are down" in site.server.output)
    assert "Traceback" not in site.server.output
    site.redis.start()

    expect(page.locator('.graph-node[data-step="last"]')).to_contain_text("Running")
    site.probe.open("go")
    expect(page.locator("#run-status")).to_have_text("Succeeded")
    assert page.evaluate("window.sameDocument")


@pytest.mark.parametrize("fault", ["kill", "freeze"])
def test_processes_start_execute_runs_and_stop_while_redis_is_down_or_hangs(deploy, fault):
    site = deploy("cluster", env=ENDLESS_LEASE, start=False)
    getattr(site.redis.process, fault)()
    site.start()
    api = site.api()
    run = start(site, "asking", {"ask": ASK, "pay": {"tool": "probe_once", "needs": ["ask"]}})
    api.decide(until(lambda: api.tasks(run))[0])
    until(lambda: api.run(run)["status"] == "succeeded")
    assert site.probe.count("pay") == 1
    assert site.runner.stop() == 0
    assert "most recent call first" not in site.runner.output


@pytest.mark.parametrize(("mode", "redis_down"), [("embedded", False), ("cluster", False), ("cluster", True)])
def test_a_decision_a_rerun_and_a_cancel_reach_the_worker_that_holds_the_run(deploy, mode, redis_down):
    site = deploy(mode, env=ENDLESS_LEASE)
    api, probe = site.api(), site.probe
    nodes = {
        "hold": gated(gate="never"),
        "pay": gated("probe_once"),
        "ask": ASK,
        "after": {"tool": "probe", "needs": ["ask"]},
        "unreached": {"tool": "probe", "needs": ["pay"]},
    }
    run = start(site, "held", nodes)
    called(site, run, "hold", "pay")
    (task,) = until(lambda: api.tasks(run))
    if redis_down:
        site.redis.stop()

    def step(name):
        return api.run(run)["steps"][name]

    api.decide(task, "edit", output={"version": 1})
    until(lambda: step("after")["output"] == {"version": 1})
    api.post(f"/runs/{run['id']}/rerun", json={"node": "ask", "output": {"version": 2}}).raise_for_status()
    until(lambda: step("after")["output"] == {"version": 2})
    api.post(f"/runs/{run['id']}/rerun", json={"node": "hold", "input": {"again": True}}).raise_for_status()
    called(site, run, "hold", times=2)
    api.post(f"/runs/{run['id']}/cancel").raise_for_status()
    probe.open("go")
    until(lambda: step("pay")["status"] == "succeeded")

    assert (api.run(run)["status"], step("hold")["status"]) == ("cancelled", "cancelled")
    assert [probe.count(name) for name in nodes] == [2, 1, 1, 2, 0]
    if redis_down:
        site.redis.start()
    assert api.wait(start(site, "plain", {"work": {"tool": "probe"}}))["status"] == "succeeded"


def test_the_dashboard_shows_the_worker_and_no_failed_jobs_even_after_redis_is_emptied(deploy):
    site = deploy("cluster", env=ENDLESS_LEASE)
    api = site.api()
    with httpx.Client(base_url=site.url, cookies=site.cookies("admin"), trust_env=False) as browser:

        def dashboard(path):
            return browser.get(f"/admin/django_rq/dashboard/{path}").raise_for_status()

        def shows(**figures):
            return figures.items() <= dashboard("stats.json").json()["queues"][0].items()

        run = start(site, "slow", {"work": gated()})
        called(site, run, "work")
        until(lambda: shows(workers=1, started_jobs=1, failed_jobs=0))
        site.redis.flush()
        until(lambda: shows(workers=1))
        until(lambda: "busy" in dashboard("workers/0/").text)
        for path in ("", "queues/0/started/"):
            dashboard(path)
        site.probe.open("go")
        assert api.wait(run)["status"] == "succeeded"
        until(lambda: "idle" in dashboard("workers/0/").text)
        site.redis.flush()
        until(lambda: shows(workers=1, failed_jobs=0))
        assert "idle" in dashboard("workers/0/").text
        assert api.wait(api.start("slow"))["status"] == "succeeded"
        assert len({call["pid"] for call in site.probe.calls()}) == 1
        assert site.runner.stop() == 0
        assert shows(workers=0, started_jobs=0, failed_jobs=0)
    assert "Traceback" not in site.runner.output
