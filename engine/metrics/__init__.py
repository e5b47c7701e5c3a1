"""Counts and durations of attempts: their totals in the database, and snapshots of them for the last hour."""
