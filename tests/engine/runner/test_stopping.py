"""SIGTERM and Ctrl-C."""

import signal

import psutil
import pytest
from redis import Redis

from tests.engine.runner.sites import ENDLESS_LEASE, called, gated, sql, start
from tests.support.waiting import until


def press_control_c(process):
    """A terminal signals every process of the job."""
    parent = psutil.Process(process.pid)
    for each in [*parent.children(), parent]:
        each.send_signal(signal.SIGINT)


def terminate(process):
    psutil.Process(process.pid).terminate()


@pytest.mark.parametrize("ask_to_stop", [terminate, press_control_c])
def test_a_stopping_worker_lets_steps_finish_and_hands_back_the_rest(deploy, mode, ask_to_stop):
    site = deploy(mode, env=ENDLESS_LEASE | {"TOOLSNODE_GRACE_SECONDS": 3})
    api, probe, runner = site.api(), site.probe, site.runner
    brief = start(site, "brief", {"pay": gated("probe_once", "soon"), "next": gated(needs=["pay"])})
    long = start(site, "long", {"save": gated("probe_repeatable"), "send": gated("probe_once")})
    called(site, brief, "pay")
    called(site, long, "save", "send")

    ask_to_stop(runner)
    until(lambda: "Stopping" in runner.output)
    late = api.start("brief") if mode == "cluster" else None
    probe.open("soon")
    assert runner.wait() == 0
    assert "Traceback" not in runner.output
    assert sql(site, "SELECT count(*) FROM engine_run WHERE lease IS NOT NULL OR crashes > 0") == [(0,)]
    assert sql(site, "SELECT status FROM engine_step WHERE name = 'pay'") == [("succeeded",)]
    assert (probe.count("pay"), probe.count("next")) == (1, 0)

    probe.open("go")
    site.start_worker() if mode == "cluster" else site.start_server()
    assert all(api.wait(run)["status"] == "succeeded" for run in (brief, late) if run)
    assert api.wait(long, "waiting")["steps"]["save"]["status"] == "succeeded"
    assert [(task["node"], task["reason"]) for task in api.tasks(long)] == [("send", "unknown_outcome")]
    assert (probe.count("pay", run=brief["id"]), probe.count("save"), probe.count("send")) == (1, 2, 1)


def test_idle_workers_stop_with_or_without_redis(deploy):
    site = deploy("cluster", workers=2)
    with Redis.from_url(site.redis.url) as redis:
        until(lambda: redis.scard("rq:workers") == 2)
    assert site.workers[0].stop() == 0
    site.redis.stop()
    assert site.workers[1].stop() == 0
    assert "Traceback" not in site.workers[0].output + site.workers[1].output


def test_a_process_that_does_not_stop_when_asked_is_ended_and_shows_where_it_was(deploy):
    script = (
        "import threading, time; from engine.runner.watchdog import end_process_after; "
        "end_process_after(stop := threading.Event(), 0.1); stop.set(); time.sleep(600)"
    )
    assert "most recent call first" in deploy(start=False).cli("shell", "-c", script).stderr


def test_a_worker_that_is_being_replaced_while_redis_hangs_stops_too(deploy):
    site = deploy("cluster")
    pool = psutil.Process(site.runner.pid)
    (first,) = until(pool.children)
    site.redis.process.freeze()
    first.kill()
    until(lambda: pool.children() not in ([], [first]))
    pool.terminate()
    assert site.runner.wait() == 0
    assert "most recent call first" not in site.runner.output
