"""Every write to a run or a step goes through this package."""

from engine.transitions.audit_log import record_on_run
from engine.transitions.locked_run import LockedRun, locked_run
from engine.transitions.operating import cancel_run, rerun_step, retry_failed_runs
from engine.transitions.starting import start_bulk, start_run, start_runs

__all__ = [
    "LockedRun",
    "cancel_run",
    "locked_run",
    "record_on_run",
    "rerun_step",
    "retry_failed_runs",
    "start_bulk",
    "start_run",
    "start_runs",
]
