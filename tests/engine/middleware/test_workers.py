"""The layers' shared state, with real processes."""

import json
import re

import pytest
from redis import Redis

from tests.support.waiting import until


@pytest.fixture
def _database():
    """These tests use no database in this process, so the pass on PostgreSQL need not repeat them."""


def flow(name, **node):
    return {"name": name, "nodes": {"work": {"tool": "probe", **node}}}


def test_a_slot_outlasts_its_lease_and_redis_and_frees_when_its_worker_dies(deploy, mode):
    settings = {"TOOL_CONCURRENCY": "probe=1", "LEASE_SECONDS": 2, "LOG_LEVEL": "debug"}
    site = deploy(mode, env={f"TOOLSNODE_{name}": value for name, value in settings.items()})
    api, holder = site.api(), site.runner
    api.publish(flow("hold", config={"key": "hold", "gate": "go"}))
    api.publish(flow("follow", config={"key": "follow"}))
    api.start("hold")
    until(lambda: site.probe.count("hold"))

    if mode == "cluster":
        site.start_worker()
    follower = site.spawn("run", "follow", "--input", "{}", "--wait")
    if mode == "cluster":
        with Redis.from_url(site.redis.url) as redis:
            redis.flushall()
    until(lambda: sum(process.output.count("step deferred") for process in site.processes) >= 2)
    assert site.probe.count("follow") == 0

    holder.kill()
    site.probe.open("go")
    until(lambda: '"succeeded"' in follower.output)
    assert [call["attempt"] for call in site.probe.calls("follow")] == [1]


def test_processes_share_a_rate_limit_the_cache_and_the_metrics(deploy, mode):
    site = deploy(mode, workers=2)
    api = site.api()
    api.publish(flow("limited", rate_limit="2/hour", cache={"ttl": 600}))

    def run(number):
        result = site.cli("run", "limited", "--input", json.dumps({"n": number}), "--wait")
        return api.run(json.loads(result.stdout))["steps"]["work"]["source"]

    def counts():
        return dict(re.findall(r'_count\{.*outcome="(\w+)".*\} (\d+)', api.get(f"{site.url}/metrics").text))

    assert api.wait(api.start("limited", {"n": 1}))["status"] == "succeeded"
    site.kill_all()
    site.start(workers=2)
    assert [run(1), run(2)] == ["cache", "tool"]
    third = api.start("limited", {"n": 3})
    until(lambda: counts().keys() == {"succeeded", "cached", "deferred"})
    assert (site.probe.count(), api.run(third)["status"]) in [(2, "running"), (2, "queued")]
