"""Calls that hang take only their share of a worker's threads and connections."""

import pytest

from engine import tool
from engine.middleware.timeout import Timeout
from engine.models import Step
from engine.throttling import hosts
from tests.support.waiting import until


def posts(url, count, **node):
    config = {"method": "POST", "url": url}
    return {"post": {"tool": "http", "config": config, "map": [0] * count, "input": {"json": {}}, **node}}


def stored_as_begun():
    return sum("once" in (step.notes or {}) for step in Step.objects.all())


@pytest.fixture
def hanging(receive):
    def start():
        server = receive()
        server.open.clear()
        return server

    return start


def test_a_hanging_host_gets_only_its_cap_and_the_calls_that_wait_have_not_begun(
    runner, hanging, receive, settings
):
    settings.TOOLSNODE_HOST_CALLS = 3
    stuck, sound = hanging(), receive()
    run = runner.start("stuck", posts(stuck.url, 10))
    until(lambda: len(stuck.requests) == 3)
    assert runner.api.wait(runner.start("sound", posts(sound.url, 10)))["status"] == "succeeded"
    assert (len(stuck.requests), stored_as_begun()) == (3, 3)

    assert runner.api.post(f"/runs/{run['id']}/cancel").status_code == 200
    stuck.open.set()
    until(lambda: not stored_as_begun())
    assert runner.api.wait(runner.start("later", posts(stuck.url, 1)))["status"] == "succeeded"
    assert (len(stuck.requests), runner.api.tasks(run)) == (3 + 1, [])


def test_calls_that_waited_for_a_host_are_each_made_once(runner, hanging, settings):
    settings.TOOLSNODE_HOST_CALLS = 2
    stuck = hanging()
    run = runner.start("stuck", posts(stuck.url, 10))
    until(lambda: len(stuck.requests) == 2)
    stuck.open.set()
    assert runner.api.wait(run)["status"] == "succeeded"
    assert len({headers["idempotency-key"] for _, headers in stuck.requests}) == len(stuck.requests) == 10


def test_waiting_for_a_host_uses_neither_the_timeout_nor_an_attempt(runner, hanging, settings, monkeypatch):
    settings.TOOLSNODE_HOST_CALLS = 1
    started_timers, start_timer = [], Timeout.__call__

    def note_timer(self, node, input_data, context, next_fn):
        started_timers.append(context.node)
        return start_timer(self, node, input_data, context, next_fn)

    monkeypatch.setattr(Timeout, "__call__", note_timer)
    stuck = hanging()
    run = runner.start("stuck", posts(stuck.url, 3))
    until(lambda: stuck.requests and len(runner.context.executor._main.started) == 3)
    assert len(started_timers) == 1
    stuck.open.set()
    steps = runner.api.wait(run, "succeeded")["steps"]
    assert [steps[f"post[{n}]"]["attempts"] for n in range(3)] == [1, 1, 1]


def test_many_hanging_hosts_together_get_only_a_part_of_the_open_files(runner, hanging, receive, monkeypatch):
    monkeypatch.setattr(hosts.resource, "getrlimit", lambda _: (20, 20))
    stuck, sound = [hanging() for _ in range(3)], receive()
    runner.start("stuck", {f"to{n}": posts(each.url, 4)["post"] for n, each in enumerate(stuck)})
    until(lambda: sum(len(each.requests) for each in stuck) == 5)
    assert runner.api.wait(runner.start("sound", posts(sound.url, 3)))["status"] == "succeeded"
    assert (sum(len(each.requests) for each in stuck), stored_as_begun()) == (5, 5)


def test_a_flow_that_hangs_in_every_thread_leaves_another_flow_its_share(runner, settings):
    settings.TOOLSNODE_WORKER_THREADS = 4
    hung = []

    @tool(effect="none")
    def hang(context):
        hung.append(context.node)
        runner.over.wait()
        return {}

    @tool(effect="once")
    def instant():
        return {}

    runner.install(hang), runner.install(instant)
    runner.start("stuck", {"hang": {"tool": "hang", "map": [0] * 20, "input": {}}})
    until(lambda: len(hung) == 4)
    quick = runner.start("sound", {"work": {"tool": "instant", "map": [0] * 5, "input": {}}})
    assert (runner.api.wait(quick)["status"], len(hung)) == ("succeeded", 4)
