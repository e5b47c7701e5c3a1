"""The statement behind `engine.transitions.lease_upkeep`."""

from collections.abc import Collection

from django.db import connection

from engine.sql.reads import fetch, id_condition


def renew_unlocked_rows(run_ids: Collection[str], token: int, until: float) -> None:
    condition, keys = id_condition("id", run_ids)
    locking = " FOR NO KEY UPDATE SKIP LOCKED" if connection.vendor == "postgresql" else ""
    ours = f"SELECT id FROM engine_run WHERE {condition} AND lease = %s{locking}"
    fetch(f"UPDATE engine_run SET due_at = %s WHERE id IN ({ours}) RETURNING id", [until, keys, token])
