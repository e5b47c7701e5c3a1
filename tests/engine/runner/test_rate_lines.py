"""The line of steps that wait at a rate limit shortens when steps leave it."""

import pytest

from engine.middleware.concurrency import _RetrySchedule
from engine.models import Gate, Run, Step
from engine.runner import execute_batch
from engine.transitions import rate_lines

HOUR = 3600


@pytest.fixture
def start(transactional_db, api_as, monkeypatch):
    """Starts a run of so many steps, at one an hour, and executes it until they wait."""
    monkeypatch.setattr(rate_lines, "_lines", {})
    monkeypatch.setattr(rate_lines, "_PAUSE_FACTOR", 0)
    node = {"tool": "echo", "map": "{{ range(input.count) }}", "rate_limit": "1/hour"}
    api = api_as("admin")
    api.publish({"name": "limited", "nodes": {"each": node}})

    def start(count):
        run = api.start("limited", {"count": count})
        execute_batch()
        return run["id"]

    start.cancel = lambda run: api.post(f"/runs/{run}/cancel")
    return start


def hours_to_wait(run):
    times = Step.objects.filter(run=run, status="pending").values_list("wake_at", flat=True)
    return sorted(round((each - Gate.objects.get().last_turn_at) / HOUR) for each in times)


def look_twice():
    rate_lines.shorten_lines()
    rate_lines.shorten_lines()
    execute_batch()


def test_steps_move_up_in_their_order_when_those_before_them_are_cancelled(start):
    big, before = start(50), start(2)
    start.cancel(big)
    after = start(3)
    assert (hours_to_wait(before), hours_to_wait(after)) == ([50, 51], [52, 53, 54])

    look_twice()
    assert (hours_to_wait(before), hours_to_wait(after)) == ([1, 2], [3, 4, 5])
    assert Run.objects.get(id=before).due_at < Gate.objects.get().last_turn_at + 1.5 * HOUR
    assert hours_to_wait(start(1)) == [6]


def test_an_emptied_line_starts_again_at_the_next_free_turn(start):
    start.cancel(start(50))
    look_twice()
    assert hours_to_wait(start(2)) == [1, 2]


def test_a_line_that_nobody_has_left_is_not_written(start):
    run = start(20)
    revision = Run.objects.get().revision
    look_twice()
    assert (Run.objects.get().revision, hours_to_wait(run)) == (revision, list(range(1, 20)))


def test_the_line_for_a_concurrency_slot_starts_again_when_nobody_returns_from_it(monkeypatch):
    schedule, now = _RetrySchedule(), [100.0]
    monkeypatch.setattr("engine.middleware.concurrency.time", type("", (), {"monotonic": lambda: now[0]}))
    assert max(schedule.next_delay() for _ in range(5000)) > 100
    now[0] += 5
    schedule.note_return()
    assert schedule.next_delay() > 90
    now[0] += 5
    assert schedule.next_delay() < 1
