"""Named in `TOOLSNODE_TOOLS`, this makes a process's clock wrong by the seconds in `TEST_CLOCK_ERROR`."""

import datetime
import os
import time

from django.utils import timezone

_ERROR = float(os.environ.get("TEST_CLOCK_ERROR", 0))
_time, _time_ns = time.time, time.time_ns


class _Datetime(datetime.datetime):
    @classmethod
    def now(cls, tz=None):
        return datetime.datetime.fromtimestamp(time.time(), tz)


time.time = lambda: _time() + _ERROR
time.time_ns = lambda: _time_ns() + int(_ERROR * 1e9)
timezone.datetime = _Datetime
