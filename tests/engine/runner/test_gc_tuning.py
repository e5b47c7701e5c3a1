import gc
import weakref

from engine.runner.gc_tuning import GarbageMeter


class Request:
    def __init__(self):
        self.itself = self


def test_large_requests_are_freed_long_before_their_number_would_start_a_collection():
    meter, alive, most = GarbageMeter(), weakref.WeakSet(), 0
    gc.disable()
    try:
        for _ in range(8):
            meter.add(6 * 1024 * 1024)
            alive.add(Request())
            most = max(most, len(alive))
    finally:
        gc.enable()
    assert most == 3
