import time

import pytest

from engine.runtime import clock


@pytest.fixture
def timer(monkeypatch):
    """A list of one item: the reading of the process's timer."""
    reading = [100.0]
    monkeypatch.setattr(time, "clock_gettime", lambda _: reading[0])
    monkeypatch.setattr(clock, "_offset", None)
    monkeypatch.setattr(clock, "_compare_at", 0.0)
    return reading


def test_it_counts_on_from_the_time_that_the_database_gave(timer):
    clock.synchronize(lambda: 5000.0)
    timer[0] += 0.5
    clock.synchronize(lambda: pytest.fail("It asked twice within a second."))
    assert clock.now() == 5000.5


def test_a_slow_answer_does_not_turn_it_back(timer):
    def slow_answer():
        timer[0] += 30
        return 5002.0

    clock.synchronize(lambda: 5000.0)
    timer[0] += 2
    clock.synchronize(slow_answer)
    assert clock.now() == 5032


@pytest.mark.parametrize("database_time", [4000.0, 6000.0])
def test_it_follows_a_database_whose_clock_is_set(timer, database_time):
    clock.synchronize(lambda: 5000.0)
    timer[0] += 2
    clock.synchronize(lambda: database_time)
    assert clock.now() == database_time
