"""Writes to leased runs that leave their revision alone, so that they refuse no commit."""

from collections.abc import Collection

from engine.models import Run
from engine.sql.lease_upkeep import renew_unlocked_rows


def renew_unlocked(run_ids: Collection[str], token: int, *, until: float) -> None:
    """Renews the leases, but passes over rows that are locked, so it cannot deadlock with a commit."""
    renew_unlocked_rows(run_ids, token, until)


def clear_crashes(run_ids: Collection[str], token: int) -> None:
    """Forgets that these runs have lost leases, if they are still leased with the token."""
    Run.objects.filter(id__in=run_ids, lease=token).update(crashes=0)
