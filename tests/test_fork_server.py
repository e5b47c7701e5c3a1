import signal
import sys

import psutil

from tests.support.processes import Process
from tests.support.waiting import until


def test_a_forked_process_is_killed_when_its_test_process_has_gone(fork_server, deploy, tmp_path):
    (script := tmp_path / "script.py").write_text("import signal; signal.pause()")
    env = deploy(seeded=False, start=False).environ()
    process = Process(
        [sys.executable, script], tmp_path / "log", popen=fork_server.popen, env=env, cwd=tmp_path
    )
    assert process.stop() == -signal.SIGTERM

    process.start()
    forked = psutil.Process(process.pid)
    process._popen._connection.close()  # As the system does when a process dies.
    until(lambda: not forked.is_running())
