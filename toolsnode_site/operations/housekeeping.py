"""Deletes expired sessions and events, old sign-in attempts and, if asked, runs that ended long ago."""

import logging
from datetime import datetime, timedelta

from django.conf import settings
from django.contrib.sessions.backends.db import SessionStore

from engine.attachments.removal import count_unused, remove_unused
from engine.events.expiry import remove_expired_events
from engine.runtime import clock
from engine.transitions.pruning import prunable_runs, prune_runs
from toolsnode_site.accounts.throttle import remove_old_attempts

logger = logging.getLogger(__name__)

LONGEST_DAYS = 36_500


def prune(days: float | None, *, dry_run: bool = False) -> int:
    """Removes what has expired, and counts the runs removed for ending `days` ago."""
    if not dry_run:
        SessionStore.clear_expired()
        remove_old_attempts()
        remove_expired_events()
    if days is None:
        return 0
    return prune_runs(_ago(days), dry_run=dry_run)


def prune_attachments(days: float, *, dry_run: bool) -> int:
    """Call it after `prune`. A dry run also counts the attachments that only the old runs hold."""
    return count_unused(without=prunable_runs(_ago(days))) if dry_run else remove_unused()


def prune_by_settings() -> None:
    if count := prune(settings.TOOLSNODE_KEEP_RUNS_DAYS):
        logger.info("Pruned %d runs (TOOLSNODE_KEEP_RUNS_DAYS).", count)


def _ago(days: float) -> datetime:
    return clock.now_datetime() - timedelta(days=min(days, LONGEST_DAYS))
