"""Every write to a run or a step goes through this package."""

from engine.sql.instances import ALWAYS, Condition
from engine.transitions.audit_log import entry_on_run, record_on_run
from engine.transitions.locked_run import BeingCancelled, LockedRun, locked_run
from engine.transitions.operating import UnconfirmedRetry, cancel_run, rerun_step, retry_failed_runs
from engine.transitions.starting import ordered_ids, start_bulk, start_run, start_runs
from engine.transitions.unlocked_run import read_unlocked, store_if_unchanged, unlocked_run_query
from engine.transitions.withdrawing import restore_threshold, withdraw_threshold

__all__ = [
    "ALWAYS",
    "BeingCancelled",
    "Condition",
    "LockedRun",
    "UnconfirmedRetry",
    "cancel_run",
    "entry_on_run",
    "locked_run",
    "ordered_ids",
    "read_unlocked",
    "record_on_run",
    "rerun_step",
    "restore_threshold",
    "retry_failed_runs",
    "start_bulk",
    "start_run",
    "start_runs",
    "store_if_unchanged",
    "unlocked_run_query",
    "withdraw_threshold",
]
