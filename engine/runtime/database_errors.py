"""The temporary database errors, after which the same work may succeed."""

from django.db import InterfaceError, InternalError, OperationalError

DATABASE_OUTAGE = (OperationalError, InterfaceError, InternalError)
"""The database is unreachable or full.

`InternalError` comes from a standby, or a transaction left idle too long.
"""
