"""`BatchWorker` relies on two private parts of RQ's worker. These tests fail if a release changes them."""

import inspect
import signal
from unittest.mock import Mock

from rq import SimpleWorker


def test_a_stop_signal_calls_the_shutdown_method_that_the_worker_overrides(monkeypatch):
    monkeypatch.setattr(signal, "signal", Mock())
    worker = Mock()
    SimpleWorker.request_stop(worker, signal.SIGTERM, None)
    worker._shutdown.assert_called_once_with()


def test_the_work_loop_reads_the_stop_flag_that_the_worker_sets():
    assert "self._stop_requested" in inspect.getsource(SimpleWorker.__init__)
    assert "if self._stop_requested:" in inspect.getsource(SimpleWorker.work)
