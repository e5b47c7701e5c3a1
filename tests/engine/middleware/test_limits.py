import asyncio
import heapq
import random
import threading
from itertools import groupby

import pytest

from engine import Deferred, OutcomeUnknown, ToolError
from engine.middleware import concurrency
from engine.models import Slot, Turn
from engine.runtime import clock
from engine.throttling.rates import Rate, Window, take_turns
from tests.engine.middleware.onions import Recorder, onion
from tests.support.waiting import until


@pytest.fixture(autouse=True)
def _slots_are_given_back(_database):
    yield
    until(lambda: not Slot.objects.exists())


def simulate(monkeypatch, rate, arrivals, late):
    """The times of the calls, and how often steps asked. Time moves in whole seconds."""
    window, due, calls, asked = Window(("rate",), rate, 1.0), sorted(arrivals), [], 0
    while due:
        now, count = due[0] + late(), 0
        while due and due[0] <= now:
            heapq.heappop(due)
            count += 1
        monkeypatch.setattr(clock, "now", lambda now=now: 1e6 + now)
        asked += count
        for verdict in take_turns([window] * count):
            if verdict.granted:
                calls.append(verdict.at - 1e6)
            else:
                heapq.heappush(due, max(now, -(-verdict.at // 1) - 1e6))
    monkeypatch.undo()
    return sorted(calls), asked


@pytest.mark.parametrize("seed", range(3))
def test_no_period_holds_more_than_the_limit_however_late_steps_come_back(monkeypatch, seed):
    chance = random.Random(seed)
    rate = Rate(chance.randint(2, 9), chance.choice([1, 5]))
    arrivals = [chance.randrange(10) for _ in range(80)]
    calls, _ = simulate(monkeypatch, rate, arrivals, lambda: chance.choice([0, 0, 0, 20]))
    assert len(calls) == 80
    assert all(last - first >= rate.seconds for first, last in zip(calls, calls[rate.calls :], strict=False))
    assert Turn.objects.count() == rate.calls


def test_ten_thousand_waiting_steps_ask_twice_each_and_waste_no_time(monkeypatch):
    calls, asked = simulate(monkeypatch, Rate(200, 1), [0] * 10_000, lambda: 0)
    assert asked <= 20_000
    assert calls[-1] <= 51


async def test_a_step_over_the_rate_limit_is_deferred_and_other_nodes_are_not():
    recorder = Recorder()
    call = onion(recorder, rate_limit="2/minute")
    results = await asyncio.gather(*(call() for _ in range(4)), return_exceptions=True)
    assert results[:2] == [{}, {}]
    assert [round(each.seconds / 30) for each in results[2:]] == [2, 3]
    assert await onion(recorder, node="other", rate_limit="2/minute")() == {}


async def test_the_operators_cap_overrides_the_tools_and_holds_over_nodes(settings, monkeypatch):
    monkeypatch.setattr(concurrency, "_LONGEST_WAIT_SECONDS", 60)
    settings.TOOLSNODE_TOOL_CONCURRENCY = {"recorder": 2}
    inside, seen = set(), []

    async def execute(input_data, context):
        inside.add(context.node)
        seen.append(len(inside))
        await asyncio.sleep(0.05)
        inside.remove(context.node)
        raise ToolError("A failure frees the slot too.")

    recorder = Recorder(execute=execute, max_concurrency=5)
    await asyncio.gather(*(onion(recorder, node=str(n))() for n in range(8)), return_exceptions=True)
    assert (len(seen), max(seen)) == (8, 2)


async def test_an_abandoned_thread_keeps_its_slot_past_the_lease_and_waiters_are_spread_out(settings):
    settings.TOOLSNODE_LEASE_SECONDS = 0.6
    release = threading.Event()
    recorder = Recorder(execute=lambda data, context: {"done": release.wait()}, max_concurrency=1)
    with pytest.raises(OutcomeUnknown):
        await onion(recorder, timeout=0.1)()
    call = onion(recorder)
    waiters = await asyncio.gather(*(call() for _ in range(200)), return_exceptions=True)
    release.set()
    assert all(isinstance(each, Deferred) for each in waiters)
    assert max(len(list(same)) for _, same in groupby(sorted(int(w.seconds) for w in waiters))) < 100
    assert await call() == {"done": True}
