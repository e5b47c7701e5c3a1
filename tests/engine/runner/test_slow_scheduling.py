"""Expressions that are slow to evaluate delay no other flow, and cost no lease."""

import threading
from types import SimpleNamespace

import pytest

from engine import tool
from engine.core.expressions.sandbox import SANDBOX
from engine.models import Run
from engine.runner import advance_queue, renewal
from engine.runner.advance_queue import TURN_SECONDS, AdvanceQueue
from engine.runtime import clock
from tests.support.waiting import until

ITEMS = 3000
SLOW = "{{ input | slow }}"
SLOW_FOR_EACH = "{{ item | slow }}"


@pytest.fixture
def slow(runner, monkeypatch):
    """The filter `slow`, which gives false. By the queue's clock, each use takes longer than a turn."""
    slow = SimpleNamespace(uses=0, now=0.0, go=threading.Event())
    slow.go.set()

    def slow_filter(_):
        slow.uses += 1
        slow.now += 2 * TURN_SECONDS
        slow.go.wait(60)
        runner.over.wait(0.005)
        return False

    real = advance_queue.monotonic
    monkeypatch.setattr(advance_queue, "monotonic", lambda: real() + slow.now)
    monkeypatch.setitem(SANDBOX.filters, "slow", slow_filter)
    yield slow
    slow.go.set()


def echoes(**node):
    return {"each": {"tool": "echo", "map": f"{{{{ range({ITEMS}) }}}}", "concurrency": ITEMS, **node}}


@pytest.mark.parametrize(
    "node", [{"when": SLOW_FOR_EACH}, {"review": {"when": "{{ output | slow }}"}}], ids=str
)
def test_another_flow_and_a_cancel_get_their_turn_during_a_long_pass(runner, slow, node):
    run = runner.start("slow", echoes(**node))
    until(lambda: slow.uses)
    other = runner.start("other", {"a": {"tool": "echo"}, "b": {"tool": "echo", "needs": ["a"]}})
    assert runner.api.wait(other)["status"] == "succeeded"
    assert runner.api.post(f"/runs/{run['id']}/cancel").status_code == 200
    until(lambda: Run.objects.get(id=run["id"]).lease is None)
    assert slow.uses < ITEMS


def test_a_stopping_worker_leaves_the_rest_of_a_pass_to_another(runner, slow):
    runner.start("slow", echoes(when=SLOW_FOR_EACH))
    until(lambda: slow.uses)
    runner.stop()
    assert slow.uses < ITEMS
    assert list(Run.objects.values_list("status", "lease", "due_at")) == [("running", None, 0)]


def test_no_call_begins_before_the_pass_that_may_fail_its_run_has_ended(runner, slow):
    paid = []
    runner.install(tool(name="pay", effect="once")(lambda: paid.append(1) or {}))
    nodes = {
        "pay": {"tool": "pay"},
        "check": {"tool": "echo", "when": SLOW},
        "fail": {"tool": "echo", "input": {"n": "{{ input.absent }}"}},
    }
    assert (runner.api.wait(runner.start("flow", nodes))["status"], paid) == ("failed", [])


def lease_ends():
    return Run.objects.get().due_at


def test_leases_are_renewed_during_one_long_step_but_not_once_the_batch_is_stuck(
    runner, slow, settings, monkeypatch
):
    settings.TOOLSNODE_LEASE_SECONDS = 0.2
    monkeypatch.setattr(renewal, "STUCK_SECONDS", 3600)
    slow.go.clear()
    runner.start("slow", {"work": {"tool": "echo", "when": SLOW}})
    until(lambda: slow.uses)
    first = lease_ends()
    until(lambda: lease_ends() > first + 0.4, "renewals")

    monkeypatch.setattr(renewal, "STUCK_SECONDS", 0)
    until(lambda: lease_ends() < clock.now() - 0.4, "the lease to expire")
    assert slow.uses == 1


class TimedQueue(AdvanceQueue):
    """It has a clock of its own, by which an active run of the flow `slow` takes a second."""

    now = 1000.0

    def add_run(self, flow, number=0, status="running"):
        self.add(SimpleNamespace(record=SimpleNamespace(id=f"{flow}{number}", flow_id=flow, status=status)))

    def take_round(self, field="flow_id"):
        taken = []
        for leased in self.next_round():
            taken.append(getattr(leased.record, field))
            self.now += 1 if (leased.record.flow_id, leased.record.status) == ("slow", "running") else 0.001
        return taken


@pytest.fixture
def queue(monkeypatch):
    queue = TimedQueue()
    monkeypatch.setattr(advance_queue, "monotonic", lambda: queue.now)
    for number in range(1000):
        queue.add_run("slow", number)
    return queue


def test_a_flow_of_many_slow_runs_waits_while_another_wants_the_thread(queue):
    assert [queue.take_round(), queue.seconds_to_wait(), queue.take_round()] == [["slow"], 0, ["slow"]]
    for _ in range(3):
        queue.add_run("quick")
        assert queue.take_round() == ["quick"]
    assert queue.seconds_to_wait() > 0
    rounds = [queue.add_run("quick") or queue.take_round() for _ in range(1100)]
    assert rounds.count(["quick", "slow"]) == 1


def test_a_cancelled_run_does_not_wait_behind_the_slow_runs_of_its_flow(queue):
    assert queue.take_round("id") == ["slow0"]
    queue.add_run("slow", 999, status="cancelled")
    assert [queue.take_round("id"), queue.take_round("id")] == [["slow999"], ["slow1"]]
