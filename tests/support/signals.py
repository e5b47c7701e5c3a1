from contextlib import suppress

import psutil


def signal_tree(pid, number):
    """Sends a signal to a process and all its descendants. Any of them may have ended."""
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(pid)
        # Stopped first, so that it cannot replace a child meanwhile.
        parent.suspend()
        for process in [*parent.children(recursive=True), parent]:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)
