import threading

import pytest

from engine.runtime.threads import DaemonExecutor


def test_calls_that_hang_block_neither_other_calls_nor_the_exit():
    executor, release = DaemonExecutor(), threading.Event()
    hanging = [executor.submit(release.wait) for _ in range(50)]
    try:
        assert executor.submit(threading.current_thread).result(30).daemon
        with pytest.raises(ValueError, match="invalid literal"):
            executor.submit(int, "x").result(30)
    finally:
        release.set()
    assert all(each.result(30) for each in hanging)
