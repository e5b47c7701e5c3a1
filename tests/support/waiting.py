import time


def until(condition, what="", timeout=30):
    """Returns the first true result of `condition()`. The timeout guards against a hang, not slowness."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"Waited {timeout} s for {what or condition}; last saw {result!r}.")
        time.sleep(0.03)
    return result
