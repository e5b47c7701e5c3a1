"""Notices that the database was restored from a backup, and may have forgotten side effects."""
