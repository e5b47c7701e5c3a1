import threading
import time

import pytest

from engine import chores
from tests.engine.runner.sites import sql
from tests.support.waiting import until


def test_a_chore_that_hangs_or_fails_holds_up_no_other_and_is_tried_again(monkeypatch, caplog):
    monkeypatch.setattr(chores, "_chores", {})
    stopping, calls = threading.Event(), []

    def hang():
        calls.append("hang")
        stopping.wait(60)

    def fail():
        calls.append("fail")
        raise ValueError("no good")

    for chore in (hang, fail, lambda: calls.append("sound")):
        chores.every(0.01, chore)
    chores.start(stopping)
    until(lambda: calls.count("fail") >= 3 and calls.count("sound") >= 3)
    assert calls.count("hang") == 1
    stopping.set()
    until(lambda: all(thread.name != "chore" for thread in threading.enumerate()))
    assert "The chore fail failed" in caplog.text


def test_a_period_must_be_positive():
    with pytest.raises(ValueError, match="more than 0 seconds"):
        chores.every(0, print)


def test_a_runner_with_nothing_to_do_removes_expired_cache_entries(deploy, mode):
    site = deploy(mode, start=False)
    rows = f"('old', '{{}}', 1, 2), ('new', '{{}}', 1, {time.time() + 3600})"
    sql(site, f"INSERT INTO engine_cachedoutput (key, output, stored_at, expires_at) VALUES {rows}")
    site.start_worker() if mode == "cluster" else site.start_server()
    until(lambda: sql(site, "SELECT key FROM engine_cachedoutput") == [("new",)])
