"""The report of `flow test`."""

import sys
from pathlib import Path

from django.core.management.base import OutputWrapper

from engine.core.errors import printable
from engine.flows.testing.suite import run_tests

_MOST_FAILURES = 20


def report_tests(folder: Path, out: OutputWrapper) -> None:
    """Exits with the status 1 if a test fails."""
    passed = failed = 0
    for result in run_tests(folder):
        out.write(f"{'FAIL' if result.failures else 'ok  '} {printable(str(result.path))}")
        for each in result.failures[:_MOST_FAILURES]:
            out.write(f"     {each.fault}")
        if (more := len(result.failures) - _MOST_FAILURES) > 0:
            out.write(f"     and {more:,} more")
        passed, failed = passed + (not result.failures), failed + bool(result.failures)
    out.write(f"{passed:,} passed, {failed:,} failed.")
    if failed:
        sys.exit(1)
